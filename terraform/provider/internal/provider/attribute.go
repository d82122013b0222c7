package provider

import (
	"context"
	"fmt"
	"math/big"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	data "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/numberdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/objectdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type shape int

const (
	text shape = iota
	number
	flag
	textSet
	textList
	group     // an object of members
	groupList // only in data sources
)

// An attribute is declared once. Its schema, its checks, its part in a plan and its
// documentation all follow from that.
type attribute struct {
	shape    shape
	about    string
	rule     *rule
	members  attributes
	fallback any

	isRequired, isOptional, isComputed bool
	isFixed, isSecret                  bool
}

type attributes map[string]attribute

func required(shape shape, rule *rule, about string) attribute {
	return attribute{shape: shape, rule: rule, about: about, isRequired: true}
}

func optional(shape shape, rule *rule, about string) attribute {
	return attribute{shape: shape, rule: rule, about: about, isOptional: true}
}

func computed(shape shape, about string) attribute {
	return attribute{shape: shape, about: about, isComputed: true}
}

// or gives an optional attribute a default.
func (a attribute) or(fallback any) attribute {
	if whole, ok := fallback.(int); ok {
		fallback = float64(whole)
	}
	a.fallback, a.isComputed = fallback, true
	return a
}

// orComputed leaves an optional attribute to the API if the configuration does not set it.
func (a attribute) orComputed() attribute { a.isComputed = true; return a }

// fixed makes a change of the attribute replace its resource.
func (a attribute) fixed() attribute { a.isFixed = true; return a }

func (a attribute) secret() attribute { a.isSecret = true; return a }

func (a attribute) of(members attributes) attribute { a.members = members; return a }

// defaults returns the value of each attribute that has a default.
func (all attributes) defaults() map[string]any {
	values := map[string]any{}
	for name, a := range all {
		if a.fallback != nil {
			values[name] = a.fallback
		}
	}
	return values
}

func (a attribute) description() string {
	description := a.about
	if a.rule != nil && (a.shape == textSet || a.shape == textList) {
		description += fmt.Sprintf(" Each must be %s.", a.rule.wanted)
	} else if a.rule != nil {
		description += fmt.Sprintf(" It must be %s.", a.rule.wanted)
	}
	if a.fallback != nil && a.shape != group {
		description += fmt.Sprintf(" The default is `%s`.", show(a.fallback))
	}
	if a.isFixed {
		description += " Changing it replaces the resource."
	}
	return description
}

func validators[V any](r *rule) []V {
	if r == nil {
		return nil
	}
	return []V{any(r).(V)}
}

func (all attributes) ofResource() map[string]schema.Attribute {
	built := map[string]schema.Attribute{}
	for name, a := range all {
		built[name] = a.ofResource()
	}
	return built
}

func (a attribute) ofResource() schema.Attribute {
	about := a.description()
	switch a.shape {
	case text:
		built := schema.StringAttribute{
			MarkdownDescription: about, Required: a.isRequired, Optional: a.isOptional, Computed: a.isComputed,
			Sensitive: a.isSecret, Validators: validators[validator.String](a.rule),
		}
		if a.fallback != nil {
			built.Default = stringdefault.StaticString(a.fallback.(string))
		}
		return built
	case number:
		built := schema.NumberAttribute{
			MarkdownDescription: about, Required: a.isRequired, Optional: a.isOptional, Computed: a.isComputed,
			Validators: validators[validator.Number](a.rule),
		}
		if a.fallback != nil {
			built.Default = numberdefault.StaticBigFloat(big.NewFloat(a.fallback.(float64)))
		}
		return built
	case flag:
		built := schema.BoolAttribute{MarkdownDescription: about, Optional: a.isOptional, Computed: a.isComputed}
		if a.fallback != nil {
			built.Default = booldefault.StaticBool(a.fallback.(bool))
		}
		return built
	case textSet:
		built := schema.SetAttribute{
			MarkdownDescription: about, Optional: a.isOptional, Computed: a.isComputed,
			ElementType: types.StringType, Validators: validators[validator.Set](a.rule),
		}
		if a.fallback != nil {
			built.Default = setdefault.StaticValue(a.fallbackAs(built.GetType()).(types.Set))
		}
		return built
	case textList:
		return schema.ListAttribute{
			MarkdownDescription: about, Optional: a.isOptional, Computed: a.isComputed,
			ElementType: types.StringType, Validators: validators[validator.List](a.rule),
		}
	case group:
		built := schema.SingleNestedAttribute{
			MarkdownDescription: about, Optional: true, Computed: true, Attributes: a.members.ofResource(),
		}
		built.Default = objectdefault.StaticValue(a.fallbackAs(built.GetType()).(types.Object))
		return built
	}
	panic("no resource has an attribute of this shape: " + about)
}

func (a attribute) fallbackAs(kind attr.Type) attr.Value {
	ctx := context.Background()
	value, err := kind.ValueFromTerraform(ctx, encode(kind.TerraformType(ctx), a.fallback))
	must(err)
	return value
}

func (all attributes) ofDataSource() map[string]data.Attribute {
	built := map[string]data.Attribute{}
	for name, a := range all {
		built[name] = a.ofDataSource()
	}
	return built
}

func (a attribute) ofDataSource() data.Attribute {
	about := a.description()
	switch a.shape {
	case text:
		return data.StringAttribute{
			MarkdownDescription: about, Optional: a.isOptional, Computed: a.isComputed,
			Validators: validators[validator.String](a.rule),
		}
	case number:
		return data.NumberAttribute{MarkdownDescription: about, Computed: true}
	case flag:
		return data.BoolAttribute{MarkdownDescription: about, Optional: a.isOptional, Computed: a.isComputed}
	case textList:
		return data.ListAttribute{MarkdownDescription: about, Computed: true, ElementType: types.StringType}
	case groupList:
		members := data.NestedAttributeObject{Attributes: a.members.ofDataSource()}
		return data.ListNestedAttribute{MarkdownDescription: about, Computed: true, NestedObject: members}
	}
	panic("no data source has an attribute of this shape: " + about)
}
