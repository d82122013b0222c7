package provider

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

// refusals returns what the framework says of a resource's configuration.
func refusals(t *testing.T, k kind, config object) (said string) {
	t.Helper()
	server, ctx, name := providerserver.NewProtocol6(New())(), context.Background(), "evenwire_"+k.name
	schemas, err := server.GetProviderSchema(ctx, &tfprotov6.GetProviderSchemaRequest{})
	if err != nil || len(schemas.Diagnostics) > 0 {
		t.Fatal(err, schemas.Diagnostics[0])
	}
	shape := schemas.ResourceSchemas[name].ValueType()
	value, err := tfprotov6.NewDynamicValue(shape, encode(shape, map[string]any(config)))
	must(err)
	answer, err := server.ValidateResourceConfig(ctx, &tfprotov6.ValidateResourceConfigRequest{TypeName: name, Config: &value})
	must(err)
	for _, diagnostic := range answer.Diagnostics {
		said += diagnostic.Detail
	}
	return said
}

func TestTheContractsLimitsAtTheirEdges(t *testing.T) {
	origins := func(count int) (all []any) {
		for range count {
			all = append(all, "https://a.test")
		}
		return all
	}
	named, clustered := object{"name": "a"}, object{"corpus_id": "c", "min_size": 8}
	for _, c := range []struct {
		kind              kind
		rest              object
		name              string
		accepted, refused []any
	}{
		{service, named, "schedule_set_id", []any{"cor_1-A", unknown, nil}, []any{"", "..", "a/b", "a?b", "a\n"}},
		{service, named, "endpoint", []any{"a.b:1", "[::1]:65535"}, []any{"a", "1", "a:0", "a:65536", "::1:80", ":80"}},
		{service, named, "cell_size", []any{256, 8972, unknown}, []any{255, 8973, 300.5, 1e30}},
		{service, named, "mode", []any{"constant"}, []any{"Constant"}},
		{service, named, "origins", []any{origins(16)}, []any{origins(17), []any{"https://a.test:443"}}},
		{service, named, "domains", []any{[]any{"www.a.test"}}, []any{[]any{"WWW.a.test"}, []any{"https://a.test"}}},
		{service, named, "daily_budget_mb", []any{1, 1 << 30}, []any{0, 1<<30 + 1}},
		{token, object{}, "name", []any{"", strings.Repeat("é", 200)}, []any{strings.Repeat("é", 201), "a\nb"}},
		{clustering, clustered, "seed", []any{0, 1<<32 - 1}, []any{-1, 1 << 32}},
		{clustering, clustered, "effort", []any{0.001, 20}, []any{0, 20.001}},
	} {
		check := func(value any) string {
			config := c.rest.pick("name", "corpus_id", "min_size")
			config[c.name] = value
			return refusals(t, c.kind, config)
		}
		for _, value := range c.accepted {
			if said := check(value); said != "" {
				t.Errorf("%s = %s: %s", c.name, show(value), said)
			}
		}
		for _, value := range c.refused {
			if check(value) == "" {
				t.Errorf("%s = %s passes", c.name, show(value))
			}
		}
	}
}

func TestSpellingsAtTheirEdges(t *testing.T) {
	for _, c := range []struct {
		spelling          *spelling
		accepted, refused []string
	}{
		{anHour, []string{"2030-01-01T05:30:00+05:30"}, []string{"2030-01-01T05:00:00+05:30", "2030-01-01", "1999-01-01T00:00:00Z"}},
		{aDuration, []string{"1h30m"}, []string{"0s", "-1s", "10", "1d"}},
		{aURL, []string{"http://[::1]:1", "https://a/prefix/"}, []string{"a:1", "https://", "https://u:p@a", "https://a?b"}},
	} {
		for _, value := range c.accepted {
			if !c.spelling.holds(value) {
				t.Errorf("%q is not %s", value, c.spelling.wanted)
			}
		}
		for _, value := range c.refused {
			if c.spelling.holds(value) {
				t.Errorf("%q passes for %s", value, c.spelling.wanted)
			}
		}
	}
}

// A field that the contract stops offering for an update would make Terraform destroy the service.
func TestOnlyItsNameAndOwnerReplaceAService(t *testing.T) {
	for name, a := range service.attributes {
		if a.isFixed != (name == "name" || name == "tenant_id") {
			t.Errorf("%s: replaces is %v", name, a.isFixed)
		}
	}
}

func TestTheContractDescribesEveryAttribute(t *testing.T) {
	var check func(where string, all attributes)
	check = func(where string, all attributes) {
		for name, a := range all {
			if a.Description == "" {
				t.Errorf("%s.%s has no description: give its field a docstring in the server's model", where, name)
			}
			check(where+"."+name, a.members)
		}
	}
	for _, k := range kinds {
		check(k.name, k.attributes)
	}
	for _, l := range listings {
		check(l.name, l.filters)
		check(l.name+"."+l.into, l.columns)
	}
}

func TestAUnionOfChoicesHasThemAll(t *testing.T) {
	state := contract.Answer("get", "instances/{instance_id}")["state"]
	said := output(state).description()
	if !strings.Contains(said, `"running"`) || !strings.Contains(said, `"pending"`) {
		t.Error(said)
	}
}
