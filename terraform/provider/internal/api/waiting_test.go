package api

import (
	"context"
	"testing"
)

func TestAnInterruptedJobIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, requests := script(t, says(200, `{"state": "running"}`), interrupts(cancel), says(200, "{}"))
	wantError(t, client.Finish(ctx, Job{ID: "j"}), "interrupted while job j was running, and cancelled it")
	if line := requests()[2].line; line != "POST /v1/jobs/j/cancel" {
		t.Error(line)
	}
}

func TestAJobThatSucceedsBeforeItIsCancelledIsKept(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, _ := script(t, interrupts(cancel), says(409, `{"code": "conflict"}`), says(200, `{"state": "succeeded"}`))
	if err := client.Finish(ctx, Job{ID: "j"}); err != nil {
		t.Error(err)
	}
}

func TestAFailedRolloutGivesItsCause(t *testing.T) {
	client, _ := script(t, says(200, `{"state": "rolling"}`), says(200, `{"state": "failed", "error": "No space."}`))
	wantError(t, client.RollOut(t.Context(), "s"), "service s failed: No space.")
}

func TestAnUnfinishedDrainNamesWhatIsLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, requests := script(t, says(200, `{
		"moves": [{"instance_id": "a", "state": "repointing", "error": "The hook failed."}],
		"stuck": [{"instance_id": "b", "reason": "No host fits."}]}`), interrupts(cancel))
	wantError(t, client.Drain(ctx, "h", DrainOptions{Force: true}), "a is repointing. The hook failed.", "b is stuck: No host fits.")
	if first := requests()[0]; first.line != "POST /v1/hosts/h/drain" || first.body != `{"force":true,"discard_disks":false}` {
		t.Error(first)
	}
}
