package provider

import (
	"context"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

var usageListing = listing{
	name:  "usage",
	about: "What shaping has cost. A tenant's token reads its own usage, and an operator's reads everyone's.",
	into:  "rows",
	attributes: attributes{
		"period":              optional(text, oneOf("hour", "day", "month"), "The time that a row covers: an hour, unless set."),
		"by":                  optional(text, oneOf("service", "tenant"), "What a row covers: a service, unless set."),
		"start":               optional(text, anHour, "The first hour."),
		"end":                 optional(text, anHour, "The first hour that is left out."),
		"tenant_id":           optional(text, anID, "Only this tenant."),
		"keystone_project_id": optional(text, anID, "Only this Keystone project's tenant."),
		"service_id":          optional(text, anID, "Only this service."),
		"rows": computed(groupList,
			"The report. Each way, wire = payload + padding + held back + resent + protocol.").of(usageColumns()),
	},
	list: func(ctx context.Context, c *api.Client, config object) ([]object, error) {
		filters := config.query("period", "by", "start", "end", "keystone_project_id", "service_id")
		return api.List[object](ctx, c.For(config.text("tenant_id")), "usage", filters)
	},
}

func usageColumns() attributes {
	columns := attributes{
		"tenant_id":          computed(text, "The tenant."),
		"service_id":         computed(text, "The service, or null in a report by tenant."),
		"service_name":       computed(text, "Its name."),
		"period_start":       computed(text, "When the row's period began."),
		"corrects":           computed(text, "For late usage, the closed month in which the traffic ran."),
		"exchanges":          computed(number, "How many requests were answered."),
		"payload_held_back":  computed(flag, "Some or all of the row's payload is not shown yet."),
		"overhead_ratio":     computed(number, "(wire - payload) / payload, over the traffic whose payload is shown."),
		"predicted_overhead": computed(number, "The mean overhead of the active clustering."),
		"gated_ms":           computed(number, "Time in a mitigation domain."),
		"replica_ms":         computed(number, "Time under median timing, summed over the replicas."),
		"blurred_ms":         computed(number, "Time for which a guest's requests blurred its host's clock."),
		"min_run_ms":         computed(number, "Time under a minimum run time."),
	}
	for part, about := range map[string]string{
		"wire":      "All bytes",
		"payload":   "The tenant's own bytes",
		"padding":   "Padding",
		"held_back": "Payload and padding that are not told apart yet",
		"resent":    "Cells sent again",
		"protocol":  "The tunnel's own bytes",
	} {
		columns[part+"_bytes_out"] = computed(number, about+", from the host.")
		columns[part+"_bytes_in"] = computed(number, about+", towards the host.")
	}
	return columns
}
