package provider

import (
	"context"
	"fmt"
	"math/big"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/defaults"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/float64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/numberdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/objectdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// build gives attributes to the framework. Its packages for resources, data sources and providers
// each name the same interface, so a resource's attribute types serve all three.
func build[A any](all attributes) map[string]A {
	built := map[string]A{}
	for name, a := range all {
		built[name] = a.build(name).(A)
	}
	return built
}

func (a attribute) build(name string) schema.Attribute {
	about := a.description()
	switch {
	case a.Type == "string":
		return schema.StringAttribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			Default: defaultOf(a, stringdefault.StaticString), Validators: a.textLimits(), Sensitive: a.Format == secret.Format,
		}
	case a.Type == "integer":
		static := func(whole float64) defaults.Number { return numberdefault.StaticBigFloat(big.NewFloat(whole)) }
		return schema.NumberAttribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			Default: defaultOf(a, static), Validators: []validator.Number{whole{a.integerLimit()}},
		}
	case a.Type == "number":
		return schema.Float64Attribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			Default: defaultOf(a, float64default.StaticFloat64), Validators: a.numberLimits(),
		}
	case a.Type == "boolean":
		return schema.BoolAttribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			Default: defaultOf(a, booldefault.StaticBool),
		}
	case a.Type == "array" && a.Items.Type == "string" && a.isSet:
		return schema.SetAttribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			ElementType: types.StringType,
			Default:     defaultOf(a, typed(types.SetType{ElemType: types.StringType}, setdefault.StaticValue)),
			Validators:  listLimits(a, setvalidator.ValueStringsAre, setvalidator.SizeAtMost),
		}
	case a.Type == "array" && a.Items.Type == "string":
		return schema.ListAttribute{
			MarkdownDescription: about, Required: a.IsRequired, Optional: a.isOptional, Computed: a.isComputed,
			ElementType: types.StringType,
			Default:     defaultOf(a, typed(types.ListType{ElemType: types.StringType}, listdefault.StaticValue)),
			Validators:  listLimits(a, listvalidator.ValueStringsAre, listvalidator.SizeAtMost),
		}
	case a.Type == "array" && len(a.members) > 0:
		members := schema.NestedAttributeObject{Attributes: build[schema.Attribute](a.members)}
		return schema.ListNestedAttribute{MarkdownDescription: about, Computed: true, NestedObject: members}
	case a.Type == "object" && len(a.members) > 0:
		built := schema.SingleNestedAttribute{
			MarkdownDescription: about, Optional: a.isOptional, Computed: true, Attributes: build[schema.Attribute](a.members),
		}
		built.Default = defaultOf(a, typed(built.GetType(), objectdefault.StaticValue))
		return built
	}
	panic(fmt.Sprintf("the provider has no attribute type for the contract's field %s: add one to schema.go", name))
}

// defaultOf returns the default that a plan fills in, or nil. A data source's filter has none,
// because the API applies its own.
func defaultOf[Value, Default any](a attribute, static func(Value) Default) (none Default) {
	if a.Default == nil || !a.isComputed {
		return none
	}
	return static(a.Default.(Value))
}

// typed lets static take a value in the types that encoding/json uses.
func typed[Value, Default any](kind attr.Type, static func(Value) Default) func(any) Default {
	return func(plain any) Default {
		ctx := context.Background()
		value, err := kind.ValueFromTerraform(ctx, encode(kind.TerraformType(ctx), plain))
		must(err)
		return static(value.(Value))
	}
}

func (a attribute) description() string {
	sentences := []string{a.Description, a.note, a.limitsInWords()}
	if a.Default != nil && a.Type != "object" {
		sentences = append(sentences, fmt.Sprintf("The default is `%s`.", show(a.Default)))
	}
	if a.isFixed {
		sentences = append(sentences, "Changing it replaces the resource.")
	}
	return strings.Join(strings.Fields(strings.Join(sentences, " ")), " ")
}
