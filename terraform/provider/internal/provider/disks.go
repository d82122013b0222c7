package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
)

// A diskGuard keeps the end of a resource from deleting guests' disks unasked.
type diskGuard struct {
	// consent names the attribute that lets the disks go.
	consent string
	// otherwise says how else to go on.
	otherwise string
	// atRisk returns the disks that destroying the resource would delete now.
	atRisk func(ctx context.Context, c *api.Client, prior object, consents bool) ([]api.Disk, error)
}

// Terraform plans a replacement in two calls, and only the first sees the old state. The deletion
// then sees the old state, but not the new configuration. Private state under this key gives the
// second call the old IDs, and the deletion the new consent.
const handoverKey = "handover"

type handover struct {
	Replaced object // the old resource's IDs, or nil
	Consents bool   // whether the configuration lets disks go
}

func handoverIn(private []byte) (found handover) {
	if private != nil {
		must(json.Unmarshal(private, &found))
	}
	return found
}

// planDisks refuses a plan that would delete disks without consent, and otherwise names them.
func (m *managed) planDisks(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	prior, planned := objectOf(req.State.Raw), objectOf(req.Plan.Raw)
	old, consents, ending := prior, prior.flag(m.disks.consent), planned == nil
	if planned != nil {
		consents = planned.flag(m.disks.consent)
		if prior == nil {
			private, _ := req.Private.GetKey(ctx, handoverKey)
			old, ending = handoverIn(private).Replaced, true
		}
		next := handover{Consents: consents}
		if prior != nil {
			next.Replaced = prior.pick("id", "host_id", "force_drain")
		}
		private, err := json.Marshal(next)
		must(err)
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, handoverKey, private)...)
	}
	// Terraform drops the warnings of the call that plans a replacement's new half. So while consent
	// is given, every plan warns of the disks.
	if old == nil || m.client == nil || !(ending || consents) {
		return
	}
	err := m.within(ctx, readTimeout, func(ctx context.Context, c *api.Client) error {
		disks, err := m.disks.check(ctx, c, old, consents)
		if len(disks) > 0 && err == nil {
			resp.Diagnostics.AddWarning("Disks may be deleted", fmt.Sprintf(
				"%s is set, so destroying or replacing %s deletes:%s", m.disks.consent, old["id"], listDisks(disks)))
		}
		return err
	})
	report(&resp.Diagnostics, m.cannot("destroy or replace"), err)
}

// check returns the disks at risk, with an error that names them unless the operator consents.
func (g *diskGuard) check(ctx context.Context, c *api.Client, prior object, consents bool) ([]api.Disk, error) {
	disks, err := g.atRisk(ctx, c, prior, consents)
	if err != nil || consents || len(disks) == 0 {
		return disks, err
	}
	return disks, fmt.Errorf("destroying or replacing %s would delete:%s\nSave what you need, and set %s = true. "+
		"A destroy heeds that only once it has been applied. %s", prior["id"], listDisks(disks), g.consent, g.otherwise)
}

func listDisks(disks []api.Disk) string {
	var lines strings.Builder
	for _, disk := range disks {
		what := "any disk"
		if disk.MB != nil {
			what = fmt.Sprintf("the disk of %d MB", *disk.MB)
		}
		fmt.Fprintf(&lines, "\n- %s of instance %s, of tenant %s", what, disk.InstanceID, disk.TenantID)
	}
	return lines.String()
}

var hostDisks = &diskGuard{
	consent:   "discard_disks",
	otherwise: "Or add a host to which they can be copied, or delete those instances first.",
	atRisk: func(ctx context.Context, c *api.Client, prior object, consents bool) ([]api.Disk, error) {
		found, err := findHost(ctx, c, prior.text("id"), prior.text("host_id"))
		if found == nil {
			return nil, err
		}
		return c.DisksOn(ctx, found.text("host_id"), api.DrainOptions{Force: prior.flag("force_drain"), DiscardDisks: consents})
	},
}

var discardDisksAttribute = optional(flag,
	"Let a destroy or a replacement delete guests' disks instead of copying them to another host. "+
		"Otherwise the plan fails if a disk cannot be copied, and names it. Apply it before a destroy.").or(false)

var instanceDisk = &diskGuard{
	consent:   "discard_disk",
	otherwise: "Or run `evenwire instances delete` first.",
	atRisk: func(ctx context.Context, c *api.Client, prior object, _ bool) ([]api.Disk, error) {
		var found struct {
			api.Disk
			State string
		}
		err := c.Get(ctx, instances.at(prior.text("id")), &found)
		if api.Is(err, "not_found") || found.State == "deleting" || (found.MB != nil && *found.MB == 0) {
			return nil, nil
		}
		found.InstanceID = prior.text("id")
		return []api.Disk{found.Disk}, err
	},
}
