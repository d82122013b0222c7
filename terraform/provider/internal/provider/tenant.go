package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const tenants collection = "tenants"

var quotas = attributes{
	"requests_per_minute":       optional(number, whole(1, 100_000_000), "Requests to each API process.").or(6000),
	"storage_mb":                optional(number, whole(0, 1<<30), "Room for corpora and what is made from them.").or(10_240),
	"unfinished_jobs":           optional(number, whole(0, 100_000), "Jobs that are queued or running.").or(100),
	"running_jobs":              optional(number, whole(1, 1000), "Jobs that run at once.").or(1),
	"services":                  optional(number, whole(0, 1_000_000), "Services.").or(100),
	"instances":                 optional(number, whole(0, 1_000_000), "Instances.").or(100),
	"cpus":                      optional(number, whole(0, 1e9), "The CPUs of its guests.").or(32),
	"memory_mb":                 optional(number, whole(0, 1e12), "The memory of its guests, and of HyPace's buffers for them.").or(65_536),
	"disk_mb":                   optional(number, whole(0, 1e12), "The disks of its guests.").or(262_144),
	"networked_instances":       optional(number, whole(0, 1_000_000), "Instances that may join the guests' network.").or(0),
	"reserved_cells_per_second": optional(number, whole(0, 1e12), "The sum of its services' shares.").or(1_000_000),
	"keys_per_service":          optional(number, whole(0, 1_000_000), "Client keys that are not revoked.").or(100_000),
	"blur_seconds_per_day":      optional(number, whole(0, 1e9), "For how long its guests may blur clocks in one UTC day.").or(3600),
}

var tenant = kind{
	name:  "tenant",
	about: "A tenant and its quotas. It needs an operator's token. Destroying it revokes its tokens, and keeps its usage.",
	attributes: attributes{
		"id":                  computed(text, "The tenant's ID."),
		"name":                required(text, aName, "Unique among tenants.").fixed(),
		"keystone_project_id": optional(text, anID, "The Keystone project whose members act as this tenant."),
		"domains": optional(textSet, aDomain,
			"Names that are the tenant's, with those under them. Only these reach the repoint hook. Unless set, they are left as they are.").orComputed(),
		"quotas": optional(group, nil, "The tenant's limits.").of(quotas).or(quotas.defaults()),
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return tenants.post(ctx, c, planned.pick("name", "keystone_project_id", "domains", "quotas"))
	},
	read: tenants.read,
	update: func(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
		return tenants.patch(ctx, c, prior.text("id"), planned.changes(prior, "keystone_project_id", "domains", "quotas"))
	},
	delete: tenants.delete,
}
