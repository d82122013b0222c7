package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const usage collection = "usage"

var usageFilters = []string{"period", "by", "start", "end", "keystone_project_id", "service_id"}

var usageListing = listing{
	name:  "usage",
	about: "What shaping has cost. A tenant's token reads its own usage, and an operator's reads everyone's.",
	filters: usage.filters(usageFilters...).with(map[string]traits{
		"start": {spelling: anHour},
		"end":   {spelling: anHour},
	}).and(attributes{"tenant_id": optional(anID, "Only this tenant.")}),
	into:    "rows",
	items:   "The report. Each way, wire = payload + padding + held back + resent + protocol.",
	columns: convert(usage.answer(), output),
	list: func(ctx context.Context, c *api.Client, config object) ([]object, error) {
		return api.List[object](ctx, c.For(config.text("tenant_id")), string(usage), config.query(usageFilters...))
	},
}
