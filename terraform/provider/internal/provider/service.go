package provider

import (
	"context"
	"fmt"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const services collection = "services"

const endsTunnels = " Changing it ends the service's tunnels."

var serviceSettings = []string{
	"schedule_set_id", "endpoint", "origins", "mode", "cell_size", "request_bytes", "share", "memory_mb", "overrun",
	"sid_deadline_us", "rate", "duration_s",
}

var service = kind{
	name:  "service",
	about: "A shaped endpoint. An update waits until its host has the change in force. Destroying it deletes its client keys.",
	waits: map[string]string{"update": "the check and the rollout"},
	attributes: attributes{
		"id":        computed(text, "The service's ID."),
		"tenant_id": ownerAttribute,
		"name":      required(text, aName, "Unique among the tenant's services.").fixed(),
		"schedule_set_id": optional(text, anID,
			"The active schedule set. Unless set, it is left as it is, for `evenwire deploy` to manage.").orComputed(),
		"force_schedule_set": optional(flag, nil,
			"Skip the check of a new `schedule_set_id` against the set in force and the running guest, as when replacing the site.").or(false),
		"endpoint": optional(text, anEndpoint,
			"What client configs name: a DNS name or address that follows the service. Unless set, it is left as it is.").orComputed(),
		"origins": optional(textList, anOrigin,
			"Where the site believes that it lives. Redirects to these stay in the tunnel, and the server sees the first as its `Host`. Unless set, they are left as they are.").orComputed(),
		"mode":            optional(text, oneOf("exchange", "constant"), "A schedule for each request, or a fixed rate."+endsTunnels).or("exchange"),
		"cell_size":       optional(number, aCellSize, "The bytes of each datagram, as in the schedule set. It cannot change while the service has client keys.").or(1232),
		"request_bytes":   optional(number, whole(256, 1<<20), "Room in each request."+endsTunnels).or(8192),
		"share":           optional(number, whole(1, 10_000_000), "Reserved cells a second.").or(1000),
		"memory_mb":       optional(number, aMemorySize, "The capacity that running schedules may reserve.").or(512),
		"overrun":         optional(text, oneOf("fail", "extend"), "What to do when a response does not fit. `extend` is outside the guarantee.").or("fail"),
		"sid_deadline_us": optional(number, whole(0, 10_000_000), "If not 0, the guest names the schedule within this time.").or(0),
		"rate":            optional(number, whole(1, 10_000_000), "In `constant` mode, cells a second each way."+endsTunnels).or(1000),
		"duration_s":      optional(number, whole(1, 604_800), "In `constant` mode, the length of a session."+endsTunnels).or(3600),

		"version":                  computed(number, "Rises with each change."),
		"previous_schedule_set_id": computed(text, "The set that a rollback would make active."),
	},
	needsTenant: always,
	plan: func(prior, planned object) error {
		if planned.differs(prior, serviceSettings...) {
			planned.forget("version", "previous_schedule_set_id")
		}
		return nil
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		body := planned.pick(serviceSettings...)
		body["name"] = planned["name"]
		return services.post(ctx, c.For(planned.text("tenant_id")), body)
	},
	read:   services.read,
	update: updateService,
	delete: services.delete,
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
	if len(body) == 0 {
		return prior, nil
	}
	if set := body.text("schedule_set_id"); set != "" && !planned.flag("force_schedule_set") {
		if err := checkScheduleSet(ctx, c.For(prior.text("tenant_id")), set, prior.text("id")); err != nil {
			return nil, err
		}
	}
	// With the version, a saved plan fails and does not undo a deploy that came after it.
	body["version"] = prior["version"]
	changed, err := services.patch(ctx, c, prior.text("id"), body)
	if err != nil {
		return nil, err
	}
	return changed, c.RollOut(ctx, prior.text("id"))
}
