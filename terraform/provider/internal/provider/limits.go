package provider

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/helpers/validatordiag"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// The contract's limits are checked at plan time. At apply time, a replacement would already
// have destroyed the old object when the API refused the new one.

const largestExact = 1<<53 - 1

func (a attribute) textLimits() (all []validator.String) {
	if a.spelling != nil {
		all = append(all, a.spelling)
	}
	if a.Pattern != "" {
		all = append(all, stringvalidator.RegexMatches(regexp.MustCompile(a.Pattern), "must be "+a.wanted()))
	}
	if a.MaxLength != nil {
		all = append(all, stringvalidator.UTF8LengthAtMost(*a.MaxLength))
	}
	if a.Enum != nil {
		all = append(all, stringvalidator.OneOf(choices(a, func(choice string) string { return choice })...))
	}
	if a.needs != "" {
		all = append(all, stringvalidator.AlsoRequires(path.MatchRoot(a.needs)))
	}
	return all
}

func (a attribute) integerLimit() validator.Int64 {
	if a.Enum != nil {
		return int64validator.OneOf(choices(a, func(choice float64) int64 { return int64(choice) })...)
	}
	least, most := a.bounds()
	return int64validator.Between(int64(least), int64(most))
}

// whole applies a limit on integers to a Number attribute. The framework's Int64 attribute is not
// used, because it reports a fraction in a configuration as a bug in the provider.
type whole struct{ validator.Int64 }

func (w whole) ValidateNumber(ctx context.Context, req validator.NumberRequest, resp *validator.NumberResponse) {
	number := req.ConfigValue.ValueBigFloat()
	if number == nil {
		return
	}
	if !number.IsInt() {
		resp.Diagnostics.Append(validatordiag.InvalidAttributeValueDiagnostic(req.Path, "must be a whole number", number.String()))
		return
	}
	integer, _ := number.Int64()
	var checked validator.Int64Response
	w.ValidateInt64(ctx, validator.Int64Request{Path: req.Path, ConfigValue: types.Int64Value(integer)}, &checked)
	resp.Diagnostics.Append(checked.Diagnostics...)
}

func (a attribute) numberLimits() []validator.Float64 {
	all := []validator.Float64{float64validator.Between(a.bounds())}
	for _, excluded := range []*float64{a.ExclusiveMinimum, a.ExclusiveMaximum} {
		if excluded != nil {
			all = append(all, float64validator.NoneOf(*excluded))
		}
	}
	return all
}

func listLimits[V, Size any](a attribute, each func(...validator.String) V, sizeAtMost func(int) Size) []V {
	all := []V{each(a.item().textLimits()...)}
	if a.MaxItems != nil {
		all = append(all, any(sizeAtMost(*a.MaxItems)).(V))
	}
	return all
}

func (a attribute) item() attribute { return attribute{Field: *a.Items, traits: a.traits} }

func choices[From, To any](a attribute, convert func(From) To) (all []To) {
	for _, choice := range a.Enum {
		all = append(all, convert(choice.(From)))
	}
	return all
}

// bounds returns the ends of a number's range. Those of an integer are always inside it.
func (a attribute) bounds() (least, most float64) {
	least, most = -largestExact, largestExact
	least = *cmp.Or(a.Minimum, a.ExclusiveMinimum, &least)
	most = *cmp.Or(a.Maximum, a.ExclusiveMaximum, &most)
	if a.Type == "integer" && a.ExclusiveMinimum != nil {
		least++
	}
	if a.Type == "integer" && a.ExclusiveMaximum != nil {
		most--
	}
	return least, most
}

// wanted completes "It must be ...". It is empty if any value of the type will do.
func (a attribute) wanted() string {
	least, most := a.bounds()
	switch {
	case a.spelling != nil:
		return a.spelling.wanted
	case a.Pattern != "":
		return cmp.Or(a.Form, "text that matches `"+a.Pattern+"`")
	case a.Enum != nil:
		shown := choices(a, func(choice any) string { return "`" + show(choice) + "`" })
		last := len(shown) - 1
		return strings.TrimPrefix(strings.Join(shown[:last], ", ")+" or ", " or ") + shown[last]
	case least == -largestExact && most == largestExact:
		return ""
	case a.Type == "integer":
		return fmt.Sprintf("a whole number from %s to %s", show(least), show(most))
	case a.ExclusiveMinimum != nil:
		return fmt.Sprintf("above %s, and at most %s", show(least), show(most))
	}
	return fmt.Sprintf("from %s to %s", show(least), show(most))
}

func (a attribute) limitsInWords() (words string) {
	switch isInput := a.IsRequired || a.isOptional; {
	case !isInput && a.Enum != nil:
		return "Its value is " + a.wanted() + "."
	case !isInput:
		return ""
	case a.Items == nil && a.wanted() != "":
		return "It must be " + a.wanted() + "."
	case a.Items != nil && a.item().wanted() != "":
		words = "Each must be " + a.item().wanted() + "."
	}
	if a.MaxItems != nil {
		words += fmt.Sprintf(" There may be up to %d.", *a.MaxItems)
	}
	return words
}

// show spells a value as a configuration would.
func show(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}
