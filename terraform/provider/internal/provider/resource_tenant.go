package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const tenants collection = "tenants"

var tenant = kind{
	name:  "tenant",
	about: "A tenant and its quotas. It needs an operator's token. Destroying it revokes its tokens, and keeps its usage.",
	attributes: tenants.attributes().with(map[string]traits{
		"domains": {note: "Unless set, they are left as they are.", defersToAPI: true, isSet: true, spelling: aDomain},
	}),
	create: tenants.create,
	read:   tenants.read,
	update: func(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
		return tenants.patch(ctx, c, prior.text("id"), planned.changes(prior, tenants.changeable().Names()...))
	},
	delete: tenants.delete,
}
