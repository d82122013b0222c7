package api

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	pollInterval = time.Second / 2
	// A long poll returns as soon as the job or rollout ends, so this wait delays nothing.
	longPoll       = "?wait=10"
	cancelPatience = 15 * time.Second
)

// Poll calls look until it finds nothing pending. If ctx ends first, the error says what was.
func Poll(ctx context.Context, look func() (pending string, err error)) error {
	last := "the API has not answered"
	for ctx.Err() == nil {
		pending, err := look()
		if err != nil && ctx.Err() != nil {
			break
		}
		if err != nil || pending == "" {
			return err
		}
		last = pending
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("interrupted while %s", last)
	}
	return fmt.Errorf("timed out while %s", last)
}

// Job is long work that the API has accepted.
type Job struct {
	ID         string
	State      string
	ResourceID string `json:"resource_id"`
	Error      *Problem
}

// Finish waits for a job to succeed. If it stops waiting it cancels the job, whose result would
// otherwise turn up later with nothing to manage it.
func (c *Client) Finish(ctx context.Context, job Job) error {
	wait := ""
	err := Poll(ctx, func() (string, error) {
		err := c.Get(ctx, "jobs/"+job.ID+wait, &job)
		wait = longPoll
		if job.State == "succeeded" || job.State == "failed" || job.State == "cancelled" {
			return "", err
		}
		return fmt.Sprintf("job %s was %s", job.ID, job.State), err
	})
	if err != nil {
		return c.abandon(ctx, job, err)
	}
	return job.outcome()
}

func (c *Client) abandon(ctx context.Context, job Job, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelPatience)
	defer cancel()
	err := c.Post(ctx, "jobs/"+job.ID+"/cancel", struct{}{}, nil)
	if err == nil {
		return fmt.Errorf("%w, and cancelled it", cause)
	}
	if Is(err, "conflict") && c.Get(ctx, "jobs/"+job.ID, &job) == nil {
		return job.outcome()
	}
	return fmt.Errorf("%w; job %s may still make %s, as it could not be cancelled: %v",
		cause, job.ID, job.ResourceID, err)
}

func (j Job) outcome() error {
	switch {
	case j.State == "succeeded":
		return nil
	case j.Error != nil:
		return fmt.Errorf("job %s failed: %w", j.ID, j.Error)
	default:
		return fmt.Errorf("job %s was %s", j.ID, j.State)
	}
}

// RollOut waits until a service's host has every change in force, if the service has a host.
func (c *Client) RollOut(ctx context.Context, serviceID string) error {
	wait := ""
	return Poll(ctx, func() (string, error) {
		var rollout struct{ State, Error string }
		err := c.Get(ctx, "services/"+serviceID+"/rollout"+wait, &rollout)
		wait = longPoll
		switch rollout.State {
		case "rolling":
			return fmt.Sprintf("service %s was still rolling out", serviceID), nil
		case "failed":
			return "", fmt.Errorf("the rollout of service %s failed: %s", serviceID, rollout.Error)
		}
		return "", err
	})
}
