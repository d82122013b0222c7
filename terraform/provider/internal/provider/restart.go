package provider

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// checkRestart looks at a change that a host is to get in place. It returns a warning that names
// the guests that the change would end, or an error that does unless restart_guests is set.
func checkRestart(ctx context.Context, c *api.Client, prior, planned object) (string, error) {
	reboots := prior["boot_settings"] != nil && planned["boot_settings"] != nil && planned.differs(prior, "boot_settings")
	restarts := planned["agent_settings"] != nil && planned.differs(prior, "agent_settings")
	if !reboots && !restarts {
		return "", nil
	}
	found, err := findHost(ctx, c, prior.text("id"), prior.text("host_id"))
	if found == nil {
		return "", err
	}
	guests, err := guestsOn(ctx, c, found.text("host_id"))
	var lines strings.Builder
	for _, guest := range guests {
		if reboots || !outlivesAgent(guest, found) {
			fmt.Fprintf(&lines, "\n- instance %s, of tenant %s", guest["id"], guest["tenant_id"])
		}
	}
	if err != nil || lines.Len() == 0 {
		return "", err
	}
	event := "restarts the agent of"
	if reboots {
		event = "reboots"
	}
	loss := fmt.Sprintf("this change %s host %s. These guests end, and start again without what they held in memory:%s",
		event, prior["id"], &lines)
	if !planned.flag("restart_guests") {
		return "", fmt.Errorf("%s\nSet restart_guests = true, or drain the host first", loss)
	}
	return "restart_guests is set, and " + loss, nil
}

// guestsOn returns the instances that have a running guest on a host, and do not only hold room there.
func guestsOn(ctx context.Context, c *api.Client, hostID string) ([]object, error) {
	replicas, err := api.List[object](ctx, c, "replicas", url.Values{"host_id": {hostID}})
	if err != nil {
		return nil, err
	}
	runs := map[any]bool{}
	for _, replica := range replicas {
		runs[replica["instance_id"]] = replica["duty"] != "standby" && replica["duty"] != "leaving"
	}
	placed, err := api.List[object](ctx, c, hosts.at(hostID)+"/instances", nil)
	return slices.DeleteFunc(placed, func(instance object) bool {
		return !runs[instance["id"]] || instance["power"] != "running"
	}), err
}

// The agent runs gated guests itself. It also keeps the turns of others, except on Xen.
func outlivesAgent(instance, host object) bool {
	gated := instance["mitigation_domain"] != nil || instance.flag("median_timing")
	takesTurns := instance["min_run_us"] != nil && !slices.Contains(host.texts("capabilities"), "xen")
	return !gated && !takesTurns
}
