package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const mitigationDomains collection = "mitigation-domains"

var mitigationDomain = kind{
	name:  "mitigation_domain",
	about: "The interval and virtual CPU speed that a group of guests shares. It needs an operator's token.",
	attributes: attributes{
		"id":                      computed(text, "The domain's ID."),
		"name":                    required(text, aName, "What instances call it.").fixed(),
		"interval_us":             required(number, whole(1, 60_000_000), "The mitigation interval.").fixed(),
		"instructions_per_second": required(number, whole(1, 1e12), "The virtual CPU speed.").fixed(),
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return mitigationDomains.post(ctx, c, planned.pick("name", "interval_us", "instructions_per_second"))
	},
	read:   mitigationDomains.read,
	delete: mitigationDomains.delete,
}
