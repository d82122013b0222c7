package provider

import (
	"context"
	"maps"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const hosts collection = "hosts"

var hostListing = listing{
	name:    "hosts",
	about:   "The hosts that have enrolled, oldest first. It needs an operator's token.",
	filters: hosts.filters("name", "lagging"),
	into:    "hosts",
	items:   "The hosts.",
	columns: hostFacts().and(convert(hosts.answer(), output).only("name", "cordoned", "generation_lag", "seen_at", "error")),
	list:    listHosts,
}

func listHosts(ctx context.Context, c *api.Client, filters object) ([]object, error) {
	found, err := api.List[object](ctx, c, string(hosts), filters.query("name", "lagging"))
	for _, host := range found {
		flattenHost(host)
	}
	return found, err
}

// hostFacts returns what a host says of itself.
func hostFacts() attributes {
	host := convert(hosts.answer(), output)
	facts := host.get("facts").members
	probe := facts.get("probe").members
	return facts.only(
		"endpoint", "cpus", "memory_mb", "disk_mb", "cells_per_second", "images", "capabilities",
		"replica_endpoint", "min_run_us", "blur_bits", "zone", "rack", "agent_version",
	).and(attributes{
		"host_id":       computed(text, "The host's ID in the API."),
		"online":        host.get("online"),
		"grade":         probe.get("grade"),
		"grade_reasons": probe.get("reasons"),
	})
}

// flattenHost turns the API's answer into the attributes of hostFacts.
func flattenHost(host object) {
	facts := host.nested("facts")
	maps.Copy(host, facts)
	host["grade"], host["grade_reasons"] = facts.nested("probe")["grade"], facts.nested("probe")["reasons"]
	host["host_id"], host["id"] = host["id"], host["name"]
}

// findHost returns the enrolled host that a resource stands for, or nil. A later host of the same
// name is another machine, which must not be drained in its place.
func findHost(ctx context.Context, c *api.Client, name, hostID string) (object, error) {
	found, err := listHosts(ctx, c, object{"name": name})
	if err != nil || len(found) == 0 || (hostID != "" && found[0]["host_id"] != hostID) {
		return nil, err
	}
	return found[0], nil
}

var forceDrainAttribute = optional(flag,
	"When draining, also move guests whose clients cannot follow them. Apply it before the destroy.").or(false)

// drainHost empties the host that a resource stands for. It returns the host's ID, if there is one.
func drainHost(ctx context.Context, c *api.Client, prior object) (string, error) {
	found, err := findHost(ctx, c, prior.text("id"), prior.text("host_id"))
	if found == nil {
		return "", err
	}
	accepted := api.DrainOptions{Force: prior.flag("force_drain"), DiscardDisks: prior.flag("discard_disks")}
	return found.text("host_id"), c.Drain(ctx, found.text("host_id"), accepted)
}
