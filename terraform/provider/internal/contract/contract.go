// Package contract reads the fields of requests and answers from the API's OpenAPI document.
// Its paths are relative to /v1.
package contract

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"evenwire.internal/api"
)

// Field is the JSON Schema of one value, with references followed and null left out.
type Field struct {
	Type, Format, Description string
	Default                   any
	IsRequired                bool `json:"-"`

	Enum                               []any
	Minimum, Maximum                   *float64
	ExclusiveMinimum, ExclusiveMaximum *float64
	MaxLength, MaxItems                *int
	Pattern                            string
	Form                               string `json:"x-form"` // Pattern in words. It completes "It must be ...".

	Items      *Field `json:"-"`
	Properties Fields `json:"-"`
}

// Fields are an object's, by name.
type Fields map[string]Field

// Names returns the fields' names, in order.
func (f Fields) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Request returns what a route takes in its path, its query and its JSON body. It returns no
// fields if there is no such route.
func Request(method, route string) Fields {
	called, fields := document.Paths["/v1/"+route][method], Fields{}
	for _, parameter := range called.Parameters {
		if parameter.In != "header" {
			field := parameter.Schema.resolve()
			field.Description, field.IsRequired = parameter.Description, parameter.Required
			fields[parameter.Name] = field
		}
	}
	maps.Copy(fields, called.RequestBody.fields())
	return fields
}

// Answer returns the fields of a route's JSON answer when it succeeds.
func Answer(method, route string) Fields {
	for status, response := range document.Paths["/v1/"+route][method].Responses {
		if status[0] == '2' {
			return response.fields()
		}
	}
	panic("the contract has no route " + method + " /v1/" + route)
}

type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]schema }
}

type operation struct {
	Parameters []struct {
		Name, In, Description string
		Required              bool
		Schema                schema
	}
	RequestBody message
	Responses   map[string]message
}

type message struct {
	Content map[string]struct{ Schema schema }
}

// A schema is a Field as the document spells it.
type schema struct {
	Field
	Ref        string `json:"$ref"`
	AnyOf      []schema
	Items      *schema
	Properties map[string]schema
	Required   []string
}

var document = func() (parsed openAPI) {
	if err := json.Unmarshal(api.OpenAPI, &parsed); err != nil {
		panic(err)
	}
	return parsed
}()

func (m message) fields() Fields { return m.Content["application/json"].Schema.resolve().Properties }

func (s schema) resolve() Field {
	field := s.Field
	if s.Ref != "" {
		field = document.Components.Schemas[path.Base(s.Ref)].resolve()
	}
	for _, alternative := range s.AnyOf {
		if alternative.Type != "null" {
			choices := field.Enum
			field = alternative.resolve()
			field.Enum = slices.Concat(choices, field.Enum)
		}
	}
	// What stands beside a reference or a union overrides what is inside it.
	field.Description, field.Form = cmp.Or(s.Description, field.Description), cmp.Or(s.Form, field.Form)
	if s.Default != nil {
		field.Default = s.Default
	}
	if s.Items != nil {
		items := s.Items.resolve()
		field.Items = &items
	}
	if s.Properties != nil {
		field.Properties = Fields{}
	}
	for name, property := range s.Properties {
		member := property.resolve()
		member.IsRequired = slices.Contains(s.Required, name)
		field.Properties[name] = member
	}
	return field
}
