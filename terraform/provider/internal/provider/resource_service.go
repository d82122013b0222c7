package provider

import (
	"context"
	"fmt"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const services collection = "services"

var serviceSettings = services.changeable().Names()

var service = kind{
	name:  "service",
	about: "A shaped endpoint. An update waits until its host has the change in force. Destroying it deletes its client keys.",
	waits: map[string]string{"update": "the check and the rollout"},
	attributes: services.attributes().without("readers").with(map[string]traits{
		"schedule_set_id": {note: "Unless set, it is left as it is, for deploys to manage.", defersToAPI: true},
		"endpoint":        {note: "Unless set, it is left as it is.", defersToAPI: true, spelling: anEndpoint},
		"origins":         {note: "Unless set, they are left as they are.", defersToAPI: true, spelling: anOrigin},
		"domains":         {spelling: aDomain},
	}).and(attributes{
		"force_schedule_set": optional(flag,
			"Skip the check of a new `schedule_set_id` against the set in force and the running guest, as when replacing the site.").or(false),
		"discard_deploys": optional(flag,
			"Let a destroy also delete the corpora, clusterings and schedule sets that the service's deploys used, unless something "+
				"else uses them. A tenant cannot be destroyed while it has corpora. Apply it before a destroy."),
	}),
	needsTenant: always,
	plan: func(prior, planned object) error {
		if planned.differs(prior, serviceSettings...) {
			planned.forget("version", "previous_schedule_set_id")
		}
		return nil
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return services.create(ctx, c.For(planned.text("tenant_id")), planned)
	},
	read:   services.read,
	update: updateService,
	delete: func(ctx context.Context, c *api.Client, prior object) error {
		if prior.flag("discard_deploys") {
			return deleteWithDeploys(ctx, c, prior)
		}
		return services.delete(ctx, c, prior)
	},
}

func checkScheduleSet(ctx context.Context, c *api.Client, setID, serviceID string) error {
	var job api.Job
	if err := c.Post(ctx, "schedule-sets/"+setID+"/check", object{"service_id": serviceID}, &job); err != nil {
		return err
	}
	err := c.Finish(ctx, job)
	if api.Is(err, "mismatch") {
		return fmt.Errorf("%w. The service has not changed. If you mean it, set force_schedule_set", err)
	}
	return err
}

func updateService(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
	body := planned.changes(prior, serviceSettings...)
	delete(body, "version")
	if len(body) == 0 {
		return prior, nil
	}
	if set := body.text("schedule_set_id"); set != "" && !planned.flag("force_schedule_set") {
		if err := checkScheduleSet(ctx, c.For(prior.text("tenant_id")), set, prior.text("id")); err != nil {
			return nil, err
		}
	}
	// The API refuses a stale version, so a saved plan cannot undo a deploy that came after it.
	body["version"] = prior["version"]
	changed, err := services.patch(ctx, c, prior.text("id"), body)
	if err != nil {
		return nil, err
	}
	return changed, c.RollOut(ctx, prior.text("id"))
}
