package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

const instances collection = "instances"

const mostRequired = 16

var instanceOptions = []string{
	"service_id", "image", "cpus", "memory_mb", "require_masked", "mitigation_domain", "replicas", "spread", "requires", "network",
	"median_timing", "time_blurring", "min_run_us", "cleansing",
}

var instance = kind{
	name: "instance",
	about: "The guest that runs a service. Each change waits until the host has it in force. A service has one " +
		"instance, so it is down while that is replaced, and `create_before_destroy` cannot work. " +
		"A guest's disk goes with its instance, and only if `discard_disk` is set.",
	waits: map[string]string{"create": "the guest to run", "update": "the guest to start or stop", "delete": "the host to destroy the guest"},
	attributes: attributes{
		"id":             computed(text, "The instance's ID."),
		"tenant_id":      ownerAttribute,
		"service_id":     required(text, anID, "The service.").fixed(),
		"image":          required(text, aName, "An image that the tenant has been granted.").fixed(),
		"cpus":           optional(number, whole(1, 4096), "The guest's CPUs.").or(1).fixed(),
		"memory_mb":      optional(number, aMemorySize, "The guest's memory.").or(256).fixed(),
		"require_masked": optional(flag, nil, "Accept only a host whose grade is `masked`.").or(false).fixed(),
		"replicas":       optional(number, oneOf[float64](1, 3, 5), "How many hosts it holds. One serves; under median timing, all run.").or(1).fixed(),
		"spread":         optional(text, oneOf("rack", "zone"), "What no two replicas may share.").fixed(),
		"requires":       optional(textSet, aName, "Capabilities that its hosts must have, such as `kvm`. `qemu` asks for software emulation.").or([]any{}).fixed(),
		"network":        optional(flag, nil, "Give the guest a network of its own, within the quota `networked_instances`. What leaves that way is not shaped.").or(false).fixed(),
		"power":          optional(text, oneOf("running", "stopped"), "Whether the guest should run.").or("running"),
		"discard_disk":   optional(flag, nil, "Let a destroy or a replacement delete the guest's disk. Otherwise the plan fails if it may have one. Apply it before a destroy.").or(false),

		"mitigation_domain": optional(text, aName, "The mitigation domain to run in. It needs one CPU, and excludes the other defences.").fixed(),
		"median_timing": optional(flag, nil, "Run every replica, on their median time, under emulation. It needs one CPU, and excludes the other defences. "+
			"Unless set, a new instance does not have it, and one that exists stays as it is.").orComputed().fixed(),
		"time_blurring": optional(flag, nil, "Let the guest ask its host to blur the clock, within the tenant's daily budget.").or(false).fixed(),
		"min_run_us":    optional(number, whole(100, 500_000), "Accept only a host whose minimum run time is at least this.").fixed(),
		"cleansing":     optional(text, oneOf("delayed", "optimistic"), "How a core is cleansed between tenants. It needs `min_run_us`.").fixed(),

		"leak_bound_bits_per_second": computed(number, "In a mitigation domain, the most that the timing of its output can carry."),
		"live_replicas":              computed(number, "With median timing, how many replicas are in the set that serves."),

		"state":             computed(text, "What the guest is doing: `pending`, `starting`, `running`, `stopped`, `paused`, `unresponsive`, `unreachable` or `failed`."),
		"error":             computed(text, "What is wrong with it, or was lately; otherwise null."),
		"endpoint":          computed(text, "Where clients reach it now."),
		"protection":        computed(text, "What its host enforces now: `shaped`, `best-effort`, `partial`, `inactive` or `unprotected`."),
		"protection_limits": computed(textList, "Each reason why that is less than `shaped`."),
		"disk_mb":           computed(number, "The size of its disk: 0 if it has none, and null if its host has not said."),
		"emulated":          computed(flag, "Whether it runs under software emulation, which is no security boundary."),
		"timing_defences":   computed(textList, "The timing defences that are in force."),
		"managed_by":        computed(text, "`evenwire` or `openstack`."),
	},
	validate:    validateInstance,
	needsTenant: always,
	disks:       instanceDisk,
	plan: func(prior, planned object) error {
		if planned.differs(prior, "power") {
			planned.forget("state", "error", "protection", "protection_limits", "timing_defences", "live_replicas")
		}
		if prior == nil {
			return checkEmulation(planned)
		}
		return nil
	},
	create: createInstance,
	read: func(ctx context.Context, c *api.Client, prior object) (object, error) {
		found, err := instances.read(ctx, c, prior)
		if found["state"] == "deleting" {
			return nil, nil
		}
		return found, err
	},
	update: updateInstance,
	delete: deleteInstance,
}

func validateInstance(config object) error {
	if count := len(config.texts("requires")); count > mostRequired {
		return fmt.Errorf("requires may name %d capabilities, not %d", mostRequired, count)
	}
	if config.text("cleansing") != "" && config["min_run_us"] == nil {
		return errors.New("cleansing needs min_run_us")
	}
	if config.flag("median_timing") && (config["replicas"] == nil || config["replicas"] == 1.0) {
		return errors.New("median_timing needs 3 or 5 replicas")
	}
	chosen := chosenDefences(config)
	if len(chosen) == 0 || (chosen[0] != "mitigation_domain" && chosen[0] != "median_timing") {
		return nil
	}
	if len(chosen) > 1 {
		return fmt.Errorf("%s excludes other defences, so drop %s", chosen[0], chosen[1])
	}
	if cpus, known := config["cpus"].(float64); known && cpus != 1 {
		return fmt.Errorf("%s runs a guest on one virtual CPU, so cpus must be 1", chosen[0])
	}
	return nil
}

// checkEmulation is for new instances only. One that exists could not be mended without replacing it.
func checkEmulation(planned object) error {
	chosen := chosenDefences(planned)
	for _, hypervisor := range []string{"kvm", "xen"} {
		if len(chosen) > 0 && chosen[0] != "min_run_us" && slices.Contains(planned.texts("requires"), hypervisor) {
			return fmt.Errorf("%s runs a guest under emulation, not on %s", chosen[0], hypervisor)
		}
	}
	return nil
}

// chosenDefences lists the attributes that are known to choose a defence, the exclusive ones first.
func chosenDefences(config object) (chosen []string) {
	for _, name := range []string{"mitigation_domain", "median_timing", "time_blurring", "min_run_us"} {
		if value := config[name]; value != nil && value != unknown && value != false {
			chosen = append(chosen, name)
		}
	}
	return chosen
}

func createInstance(ctx context.Context, c *api.Client, planned object) (object, error) {
	made, err := instances.post(ctx, c.For(planned.text("tenant_id")), planned.pick(instanceOptions...))
	if err != nil {
		return nil, err
	}
	if planned.differs(made, "power") {
		if _, err := instances.patch(ctx, c, made.text("id"), planned.pick("power")); err != nil {
			return made, err
		}
	}
	return awaitGuest(ctx, c, made)
}

func updateInstance(ctx context.Context, c *api.Client, prior, planned object) (object, error) {
	if !planned.differs(prior, "power") {
		return prior, nil
	}
	changed, err := instances.patch(ctx, c, prior.text("id"), planned.pick("power"))
	if err != nil {
		return nil, err
	}
	return awaitGuest(ctx, c, changed)
}

// awaitGuest returns the instance once its host has it in force, or else as it was.
func awaitGuest(ctx context.Context, c *api.Client, instance object) (object, error) {
	if err := c.RollOut(ctx, instance.text("service_id")); err != nil {
		return instance, err
	}
	settled, err := instances.read(ctx, c, instance)
	if err != nil {
		return instance, err
	}
	return settled, nil
}

func deleteInstance(ctx context.Context, c *api.Client, prior object) error {
	if err := instances.delete(ctx, c, prior); err != nil {
		return err
	}
	return api.Poll(ctx, func() (string, error) {
		_, err := instances.read(ctx, c, prior)
		if api.Is(err, "not_found") {
			return "", nil
		}
		return fmt.Sprintf("instance %s was deleted, but its host had not destroyed it: run again to go on without waiting", prior["id"]), err
	})
}
