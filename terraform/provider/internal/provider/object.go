package provider

import (
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// An object is a configuration, a plan, a state or an answer of the API, in the types that
// encoding/json uses. Attributes have the names of the API's fields, so one form serves all four.
// The API keeps every number exact in a float64.
type object map[string]any

// unknown stands for a value that is known only after apply.
var unknown any = struct{}{}

func (o object) text(name string) string {
	value, _ := o[name].(string)
	return value
}

func (o object) flag(name string) bool { return o[name] == true }

func (o object) nested(name string) object {
	value, _ := o[name].(map[string]any)
	return value
}

func (o object) texts(name string) []string {
	items, _ := o[name].([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	return texts
}

// pick returns those of the named attributes that have a value, as the body of a request.
func (o object) pick(names ...string) object {
	picked := object{}
	for _, name := range names {
		if o[name] != nil && o[name] != unknown {
			picked[name] = o[name]
		}
	}
	return picked
}

// query is like pick, for a query string.
func (o object) query(names ...string) url.Values {
	query := url.Values{}
	for name, value := range o.pick(names...) {
		query.Set(name, fmt.Sprint(value))
	}
	return query
}

// changes returns those of the named attributes that differ from prior's, or may turn out to.
func (o object) changes(prior object, names ...string) object {
	changed := object{}
	for _, name := range names {
		if !reflect.DeepEqual(o[name], prior[name]) {
			changed[name] = o[name]
		}
	}
	return changed
}

func (o object) differs(prior object, names ...string) bool {
	return len(o.changes(prior, names...)) > 0
}

// forget plans that the named attributes get new values.
func (o object) forget(names ...string) {
	for _, name := range names {
		o[name] = unknown
	}
}

func objectOf(value tftypes.Value) object {
	decoded, _ := decode(value).(map[string]any)
	return decoded
}

// overlay returns base with the attributes that o has. One that is equal stays as it is, because
// Terraform holds numbers more exactly than the API does, and would see a change.
func overlay(base tftypes.Value, o object) tftypes.Value {
	var attributes map[string]tftypes.Value
	must(base.As(&attributes))
	attributes = maps.Clone(attributes)
	for name, old := range attributes {
		if value, given := o[name]; given {
			if fresh := encode(old.Type(), value); !reflect.DeepEqual(decode(fresh), decode(old)) {
				attributes[name] = fresh
			}
		}
	}
	return tftypes.NewValue(base.Type(), attributes)
}

func decode(value tftypes.Value) any {
	switch {
	case !value.IsKnown():
		return unknown
	case value.IsNull():
		return nil
	case value.Type().Is(tftypes.String):
		return as[string](value)
	case value.Type().Is(tftypes.Bool):
		return as[bool](value)
	case value.Type().Is(tftypes.Number):
		exact := as[big.Float](value)
		number, _ := exact.Float64()
		return number
	case value.Type().Is(tftypes.Object{}):
		fields := map[string]any{}
		for name, field := range as[map[string]tftypes.Value](value) {
			fields[name] = decode(field)
		}
		return fields
	}
	items := []any{}
	for _, item := range as[[]tftypes.Value](value) {
		items = append(items, decode(item))
	}
	if value.Type().Is(tftypes.Set{}) {
		slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return items
}

func encode(kind tftypes.Type, value any) tftypes.Value {
	switch value := value.(type) {
	case struct{}:
		return tftypes.NewValue(kind, tftypes.UnknownValue)
	case map[string]any:
		fields := map[string]tftypes.Value{}
		for name, field := range kind.(tftypes.Object).AttributeTypes {
			fields[name] = encode(field, value[name])
		}
		return tftypes.NewValue(kind, fields)
	case []any:
		items := make([]tftypes.Value, len(value))
		for i, item := range value {
			items[i] = encode(elementOf(kind), item)
		}
		return tftypes.NewValue(kind, items)
	}
	return tftypes.NewValue(kind, value)
}

func elementOf(kind tftypes.Type) tftypes.Type {
	if set, ok := kind.(tftypes.Set); ok {
		return set.ElementType
	}
	return kind.(tftypes.List).ElementType
}

func as[T any](value tftypes.Value) (converted T) {
	must(value.As(&converted))
	return converted
}

// must is for conversions whose types the schema has settled.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
