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
		"interval_us":             required(number, whole(1, 60_000_000), "The mitigation interval. An instance can use one from 250 to 1000000.").fixed(),
		"instructions_per_second": required(number, whole(1, 1e12), "The virtual CPU speed. An instance needs at least 1000000.").fixed(),

		"enforced_instructions_per_second": computed(number, "What hosts round that speed down to: 10^9 / 2^k."),
		"leak_bound_bits_per_second":       computed(number, "The most that can leave the domain through timing: one bit an interval."),
	},
	create: func(ctx context.Context, c *api.Client, planned object) (object, error) {
		return mitigationDomains.post(ctx, c, planned.pick("name", "interval_us", "instructions_per_second"))
	},
	read:   mitigationDomains.read,
	delete: mitigationDomains.delete,
}
