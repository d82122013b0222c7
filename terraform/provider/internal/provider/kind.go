package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"evenwire.internal/terraform-provider-evenwire/internal/api"
	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

const defaultTimeout = "30m"

// A kind is a type of resource: its attributes, and the calls that manage it.
//
// create and update return the values of what the plan left unknown. They return those along with
// an error if the API has made the change, so that the state records it.
type kind struct {
	name       string
	about      string
	attributes attributes
	waits      map[string]string // what each operation that has a timeout waits for
	importsBy  *contract.Field   // anID unless given
	imported   object            // what an import starts from, beside the defaults

	validators []resource.ConfigValidator
	// validate refuses a combination of values that no validator of the framework can. It may be nil.
	validate func(config object) error
	// needsTenant reports whether an operator must set tenant_id. It may be nil.
	needsTenant func(config object) bool
	// plan adjusts a plan in which nothing computed changes. prior is nil for a creation. It may be nil.
	plan func(prior, planned object) error
	// isStale reports whether a plan needs a new object, with a new id, in place. It may be nil.
	isStale func(prior, planned object) (bool, error)
	// foreseen names the computed attributes that a stale plan knows all the same.
	foreseen []string
	// review asks the API what an update would cost. It returns a warning, or an error that refuses
	// the update. Terraform plans each change again just before it applies it. It may be nil.
	review func(ctx context.Context, c *api.Client, prior, planned object) (string, error)
	// disks is nil unless destroying the resource can delete guests' disks.
	disks *diskGuard

	create func(ctx context.Context, c *api.Client, planned object) (object, error)
	// read returns nil, or the API's not_found, for an object that is gone.
	read func(ctx context.Context, c *api.Client, prior object) (object, error)
	// update may be nil, if no attribute that the API knows can change in place.
	update func(ctx context.Context, c *api.Client, prior, planned object) (object, error)
	delete func(ctx context.Context, c *api.Client, prior object) error
}

// managed is a kind as the framework sees it.
type managed struct {
	kind
	connection
}

var (
	_ resource.ResourceWithConfigure        = (*managed)(nil)
	_ resource.ResourceWithConfigValidators = (*managed)(nil)
	_ resource.ResourceWithValidateConfig   = (*managed)(nil)
	_ resource.ResourceWithModifyPlan       = (*managed)(nil)
	_ resource.ResourceWithImportState      = (*managed)(nil)
)

func (m *managed) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + m.name
}

func (m *managed) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{MarkdownDescription: m.about, Attributes: build[schema.Attribute](m.attributes)}
	if len(m.waits) == 0 {
		return
	}
	timeouts := attributes{}
	for operation, what := range m.waits {
		about := fmt.Sprintf("How long to wait for %s: `%s` unless set.", what, defaultTimeout)
		timeouts[operation] = optional(text, about).with(traits{spelling: aDuration})
	}
	resp.Schema.Blocks = map[string]schema.Block{"timeouts": schema.SingleNestedBlock{Attributes: build[schema.Attribute](timeouts)}}
}

func (m *managed) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	m.client, _ = req.ProviderData.(*api.Client)
}

func (m *managed) ConfigValidators(context.Context) []resource.ConfigValidator { return m.validators }

func (m *managed) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	if m.validate != nil {
		report(&resp.Diagnostics, m.cannot("plan"), m.validate(objectOf(req.Config.Raw)))
	}
}

func (m *managed) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	config, prior, planned := objectOf(req.Config.Raw), objectOf(req.State.Raw), objectOf(req.Plan.Raw)
	if m.disks != nil {
		m.planDisks(ctx, req, resp)
	}
	if planned == nil {
		return
	}
	if prior == nil {
		report(&resp.Diagnostics, m.cannot("plan"), m.checkTenant(ctx, config))
	}
	// On any change, the framework marks every computed attribute unknown. They get their values
	// back, or each resource that refers to one would be planned as changed too.
	for name := range prior {
		if planned[name] == unknown && config[name] == nil {
			planned[name] = prior[name]
		}
	}
	if m.plan != nil {
		report(&resp.Diagnostics, m.cannot("plan"), m.plan(prior, planned))
	}
	isStale := false
	if m.isStale != nil {
		var err error
		isStale, err = m.isStale(prior, planned)
		report(&resp.Diagnostics, m.cannot("plan"), err)
	}
	for name, a := range m.attributes {
		if isStale && !a.IsRequired && !a.isOptional && !slices.Contains(m.foreseen, name) {
			planned.forget(name)
		}
		// A state from before an attribute existed has no value for it, which means its default.
		unchanged := prior[name] == nil && reflect.DeepEqual(planned[name], a.Default)
		if prior != nil && a.isFixed && planned.differs(prior, name) && !unchanged {
			resp.RequiresReplace.Append(path.Root(name))
		}
	}
	resp.Plan.Raw = overlay(req.Plan.Raw, planned)
	if prior != nil && m.client != nil && len(resp.RequiresReplace) == 0 {
		m.reviewUpdate(ctx, prior, planned, &resp.Diagnostics)
	}
}

func (m *managed) reviewUpdate(ctx context.Context, prior, planned object, diagnostics *diag.Diagnostics) {
	if m.review == nil {
		return
	}
	err := m.within(ctx, readTimeout, func(ctx context.Context, c *api.Client) error {
		warning, err := m.review(ctx, c, prior, planned)
		if warning != "" {
			diagnostics.AddWarning("Guests will be interrupted", warning)
		}
		return err
	})
	report(diagnostics, m.cannot("update"), err)
}

func (m *managed) checkTenant(ctx context.Context, config object) error {
	if m.client == nil || m.needsTenant == nil || config["tenant_id"] != nil || !m.needsTenant(config) {
		return nil
	}
	role, err := m.client.Role(ctx)
	if role == "operator" {
		return errors.New("tenant_id is required, because the provider's token is an operator's")
	}
	return err
}

func (m *managed) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	planned := objectOf(req.Plan.Raw)
	err := m.within(ctx, timeout(planned, "create"), func(ctx context.Context, c *api.Client) error {
		made, err := m.create(ctx, c, planned)
		if made != nil {
			resp.State.Raw = settle(req.Plan.Raw, made)
		}
		return err
	})
	report(&resp.Diagnostics, m.cannot("create"), err)
}

func (m *managed) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	err := m.within(ctx, readTimeout, func(ctx context.Context, c *api.Client) error {
		found, err := m.read(ctx, c, objectOf(req.State.Raw))
		if api.Is(err, "not_found") {
			// Under a wrong url every route is a 404. Role tells that from a deletion, so the state is kept.
			found = nil
			_, err = c.Role(ctx)
		}
		if err != nil {
			return err
		}
		if found == nil {
			resp.State.RemoveResource(ctx)
			return nil
		}
		// A state from before an attribute existed has no value for it, which means its default.
		prior, refreshed := objectOf(req.State.Raw), object(m.attributes.defaults())
		maps.DeleteFunc(refreshed, func(name string, _ any) bool { return prior[name] != nil })
		maps.Copy(refreshed, found)
		resp.State.Raw = overlay(req.State.Raw, refreshed)
		return nil
	})
	report(&resp.Diagnostics, m.cannot("read"), err)
}

func (m *managed) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	if m.update == nil {
		resp.State.Raw = req.Plan.Raw
		return
	}
	planned := objectOf(req.Plan.Raw)
	err := m.within(ctx, timeout(planned, "update"), func(ctx context.Context, c *api.Client) error {
		changed, err := m.update(ctx, c, objectOf(req.State.Raw), planned)
		if changed != nil {
			resp.State.Raw = settle(req.Plan.Raw, changed)
		}
		return err
	})
	report(&resp.Diagnostics, m.cannot("update"), err)
}

func (m *managed) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	prior := objectOf(req.State.Raw)
	err := m.within(ctx, timeout(prior, "delete"), func(ctx context.Context, c *api.Client) error {
		if m.disks != nil {
			private, _ := req.Private.GetKey(ctx, handoverKey)
			consents := prior.flag(m.disks.consent) || handoverIn(private).Consents
			if _, err := m.disks.check(ctx, c, prior, consents); err != nil {
				return err
			}
			prior[m.disks.consent] = consents
		}
		return m.delete(ctx, c, prior)
	})
	report(&resp.Diagnostics, m.cannot("destroy"), err)
}

// ImportState starts from the defaults. The refresh that follows replaces all but those of the
// provider's own attributes.
func (m *managed) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	// The ID becomes part of a path, so it is checked as a configured one is.
	given, checked := validator.StringRequest{Path: path.Root("id"), ConfigValue: types.StringValue(req.ID)}, validator.StringResponse{}
	stringvalidator.All(input(*cmp.Or(m.importsBy, &anID)).textLimits()...).ValidateString(ctx, given, &checked)
	resp.Diagnostics.Append(checked.Diagnostics...)
	imported := m.attributes.defaults()
	maps.Copy(imported, m.imported)
	imported["id"] = req.ID
	resp.State.Raw = encode(resp.State.Raw.Type(), imported)
}

func (m *managed) cannot(verb string) string {
	return fmt.Sprintf("Cannot %s the %s", verb, strings.ReplaceAll(strings.TrimSuffix(m.name, "_ready"), "_", " "))
}

// settle fills in what a plan left unknown. Whatever else has changed shows at the next refresh.
func settle(plan tftypes.Value, answer object) tftypes.Value {
	learnt := object{}
	for name, value := range objectOf(plan) {
		if value == unknown {
			learnt[name] = answer[name]
		}
	}
	return overlay(plan, learnt)
}

func timeout(o object, operation string) time.Duration {
	given := o.nested("timeouts").text(operation)
	if given == "" {
		given = defaultTimeout
	}
	duration, err := time.ParseDuration(given)
	must(err)
	return duration
}
