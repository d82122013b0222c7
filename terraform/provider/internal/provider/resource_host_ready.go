package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

var nameList = contract.Field{Type: "array", Items: &aName}

var hostReady = kind{
	name: "host_ready",
	about: "A host in service. Creating it waits until the host has enrolled, is probed and is online. " +
		"Destroying it drains the host. Make it depend on the machine, and guests move away while that still runs.",
	importsBy: &aName,
	waits:     map[string]string{"create": "the host to come online", "delete": "the drain"},
	attributes: hostFacts().and(attributes{
		"id":                   computed(text, "The host's name."),
		"name":                 required(aName, "The `id` of an `evenwire_host`.").fixed(),
		"require_masked":       optional(flag, "Fail, and cordon a new host, unless its grade is `masked`.").or(false),
		"require_capabilities": optional(nameList, "Fail, and cordon a new host, unless it has these.").or([]any{}).with(traits{isSet: true}),
		"cordoned":             input(hosts.changeable()["cordoned"]).or(false),
		"force_drain":          forceDrainAttribute,
		"discard_disks":        discardDisksAttribute,
	}),
	disks:  hostDisks,
	create: awaitHost,
	read: func(ctx context.Context, c *api.Client, prior object) (object, error) {
		return findHost(ctx, c, prior.text("id"), prior.text("host_id"))
	},
	update: updateReadyHost,
	delete: func(ctx context.Context, c *api.Client, prior object) error {
		_, err := drainHost(ctx, c, prior)
		return err
	},
}

func awaitHost(ctx context.Context, c *api.Client, planned object) (object, error) {
	name := planned.text("name")
	var found object
	err := api.Poll(ctx, func() (pending string, err error) {
		found, err = findHost(ctx, c, name, "")
		if found == nil {
			pending = fmt.Sprintf("host %s had not enrolled: see its agent's log", name)
		} else if !found.flag("online") {
			pending = fmt.Sprintf("host %s had enrolled, but was offline: see its agent's log", name)
		}
		return pending, err
	})
	if err != nil {
		return nil, err
	}
	unfit := checkFitness(found, planned)
	if cordoned := unfit != nil || planned.flag("cordoned"); cordoned != found.flag("cordoned") {
		if _, err := hosts.patch(ctx, c, found.text("host_id"), object{"cordoned": cordoned}); err != nil {
			return nil, err
		}
	}
	if unfit != nil {
		return nil, fmt.Errorf("%w; it is now cordoned", unfit)
	}
	return found, nil
}

func updateReadyHost(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
	// Only changed requirements are checked, so that a host that no longer meets them can be cordoned.
	if planned.differs(prior, "require_masked", "require_capabilities") {
		if err := checkFitness(prior, planned); err != nil {
			return nil, err
		}
	}
	return hosts.patch(ctx, c, prior.text("host_id"), planned.pick("cordoned"))
}

func checkFitness(host, wanted object) error {
	if wanted.flag("require_masked") && host["grade"] != "masked" {
		return fmt.Errorf("require_masked is set, but host %s is %s: %s",
			host["name"], host["grade"], strings.Join(host.texts("grade_reasons"), "; "))
	}
	missing := slices.DeleteFunc(wanted.texts("require_capabilities"), func(capability string) bool {
		return slices.Contains(host.texts("capabilities"), capability)
	})
	if len(missing) > 0 {
		return fmt.Errorf("host %s lacks %s, of require_capabilities", host["name"], strings.Join(missing, ", "))
	}
	return nil
}
