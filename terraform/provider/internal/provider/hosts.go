package provider

import (
	"context"
	"maps"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const hosts collection = "hosts"

var hostListing = listing{
	name:  "hosts",
	about: "The hosts that have enrolled, oldest first. It needs an operator's token.",
	into:  "hosts",
	attributes: attributes{
		"name":    optional(text, aName, "Only the host of this name."),
		"lagging": optional(flag, nil, "Only the hosts that have, or have not, a change yet to put in force."),
		"hosts": computed(groupList, "The hosts.").of(withFacts(attributes{
			"name":           computed(text, "The name that it enrolled with."),
			"cordoned":       computed(flag, "Whether it is closed to new instances."),
			"generation_lag": computed(number, "How many changes it has yet to put in force."),
			"seen_at":        computed(text, "When it was last heard from."),
			"error":          computed(text, "What its agent reports to be wrong, or null."),
		})),
	},
	list: func(ctx context.Context, c *api.Client, config object) ([]object, error) {
		found, err := api.List[object](ctx, c, string(hosts), config.query("name", "lagging"))
		for _, host := range found {
			flattenHost(host)
		}
		return found, err
	},
}

// withFacts adds what a host says of itself.
func withFacts(own attributes) attributes {
	maps.Copy(own, attributes{
		"host_id":          computed(text, "The host's ID in the API."),
		"online":           computed(flag, "Whether its agent is connected, and sends heartbeats."),
		"endpoint":         computed(text, "Where clients reach its HyPace."),
		"grade":            computed(text, "What its probe found: `masked` or `best-effort`."),
		"grade_reasons":    computed(textList, "Why it is not `masked`."),
		"cpus":             computed(number, "The CPUs that guests may have."),
		"memory_mb":        computed(number, "The memory that guests and services may have."),
		"disk_mb":          computed(number, "The room for guests' disks."),
		"cells_per_second": computed(number, "What services may reserve."),
		"images":           computed(textList, "The images that it can run with no timing defence."),
		"capabilities":     computed(textList, "What it has probed and can enforce."),
		"replica_endpoint": computed(text, "Where other hosts' replicas reach it, or null."),
		"min_run_us":       computed(number, "The minimum run time in force, or 0."),
		"blur_bits":        computed(number, "The most low bits of the clock that a guest may have zeroed."),
		"zone":             computed(text, "Its label for placement."),
		"rack":             computed(text, "Its label for placement, within the zone."),
		"agent_version":    computed(text, "The version of its agent."),
	})
	return own
}

// flattenHost turns the API's answer into those attributes.
func flattenHost(host object) {
	facts := host.nested("facts")
	maps.Copy(host, facts)
	host["grade"], host["grade_reasons"] = facts.nested("probe")["grade"], facts.nested("probe")["reasons"]
	host["host_id"], host["id"] = host["id"], host["name"]
}

// findHost returns the enrolled host that a resource stands for, or nil. A later host of the same
// name is another machine, which must not be drained in its place.
func findHost(ctx context.Context, c *api.Client, name, hostID string) (object, error) {
	found, err := hostListing.list(ctx, c, object{"name": name})
	if err != nil || len(found) == 0 || (hostID != "" && found[0]["host_id"] != hostID) {
		return nil, err
	}
	return found[0], nil
}

var forceDrainAttribute = optional(flag, nil,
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
