package provider

import (
	"maps"

	"evenwire.internal/terraform-provider-evenwire/internal/contract"
)

// An attribute is a field of the API's contract, or one of the provider's own, with its part in a plan.
type attribute struct {
	contract.Field
	traits
	members    attributes // of an object, or of each object in a list
	isOptional bool
	isComputed bool
	isFixed    bool // a change replaces the resource
}

// traits are what only Terraform needs to know of a field.
type traits struct {
	note        string    // follows the contract's description
	spelling    *spelling // a limit beyond the contract's
	needs       string    // the attribute without which this one cannot be set
	isSet       bool      // order does not count
	isReadOnly  bool      // the provider fills in this field of the request
	defersToAPI bool      // unless it is configured, it keeps whatever value the API has
}

type attributes map[string]attribute

var (
	text     = contract.Field{Type: "string"}
	secret   = contract.Field{Type: "string", Format: "password"}
	flag     = contract.Field{Type: "boolean"}
	textList = contract.Field{Type: "array", Items: &text}
	anID     = contract.Request("get", "tenants/{tenant_id}")["tenant_id"]
	aName    = tenants.request()["name"]
)

func input(field contract.Field) attribute {
	a := attribute{Field: field, members: convert(field.Properties, input), isOptional: !field.IsRequired}
	if len(a.members) > 0 {
		return a.or(a.members.defaults())
	}
	return a.or(field.Default)
}

func output(field contract.Field) attribute {
	field.Default, field.IsRequired = nil, false
	members := field.Properties
	if field.Items != nil {
		members = field.Items.Properties
	}
	return attribute{Field: field, members: convert(members, output), isComputed: true}
}

func convert(fields contract.Fields, each func(contract.Field) attribute) attributes {
	all := attributes{}
	for name, field := range fields {
		all[name] = each(field)
	}
	return all
}

// required, optional and computed declare an attribute of the provider's own, with the type and
// limits of a field.

func required(like contract.Field, about string) attribute {
	like.Description, like.IsRequired = about, true
	return input(like)
}

func optional(like contract.Field, about string) attribute {
	like.Description, like.IsRequired = about, false
	return input(like)
}

func computed(like contract.Field, about string) attribute {
	like.Description = about
	return output(like)
}

// or gives an attribute a default, unless that is nil.
func (a attribute) or(fallback any) attribute {
	if fallback != nil {
		a.Default, a.IsRequired, a.isOptional, a.isComputed = fallback, false, true, true
	}
	return a
}

func (a attribute) fixed() attribute { a.isFixed = true; return a }

func (a attribute) with(t traits) attribute {
	if t.isReadOnly {
		a = output(a.Field)
	}
	if t.defersToAPI {
		a.Default, a.isComputed = nil, true
	}
	a.traits = t
	return a
}

func (all attributes) with(each map[string]traits) attributes {
	for name, t := range each {
		all[name] = all.get(name).with(t)
	}
	return all
}

func (all attributes) and(more attributes) attributes {
	maps.Copy(all, more)
	return all
}

func (all attributes) only(names ...string) attributes {
	chosen := attributes{}
	for _, name := range names {
		chosen[name] = all.get(name)
	}
	return chosen
}

// without leaves out a field that changes by itself, which no plan could foresee.
func (all attributes) without(name string) attributes {
	all.get(name)
	delete(all, name)
	return all
}

// get stops the provider as it starts, and so fails `make lint`, if the contract has lost a field.
func (all attributes) get(name string) attribute {
	a, exists := all[name]
	if !exists {
		panic("the contract has no field " + name)
	}
	return a
}

// defaults returns the value of each attribute that has a default.
func (all attributes) defaults() map[string]any {
	values := map[string]any{}
	for name, a := range all {
		if a.Default != nil {
			values[name] = a.Default
		}
	}
	return values
}
