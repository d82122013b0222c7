package provider

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// A rule is one of the API's limits on a value, checked before anything is planned.
type rule struct {
	wanted string // completes "It must be ..."
	holds  func(value any) bool
}

var (
	anID   = matching(`^[A-Za-z0-9_-]{1,64}$`, "an ID of up to 64 letters, digits, `_` and `-`")
	aName  = matching(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`, "a name of up to 128 letters, digits, `.`, `_` and `-` that starts with a letter or digit")
	aLabel = matching(`^[^\x00-\x1f\x7f]{0,200}$`, "up to 200 characters on one line")

	endpointForm = regexp.MustCompile(`^(?:[A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):([0-9]{1,5})$`)
	anEndpoint   = ruleOf("`HOST:PORT`, with a port from 1 to 65535", func(text string) bool {
		parts := endpointForm.FindStringSubmatch(text)
		if parts == nil {
			return false
		}
		port, err := strconv.ParseUint(parts[1], 10, 16)
		return err == nil && port > 0
	})
	// The API would accept other spellings, but answer with these, and every plan would show a change.
	aDomain    = matching(`^[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$`, "a DNS name in lower-case ASCII")
	originForm = regexp.MustCompile(`^(https?)://(?:[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:[1-9][0-9]{0,4})?$`)
	anOrigin   = ruleOf("an origin like `https://example.org`, in lower-case ASCII, with no path and no default port", func(text string) bool {
		parts := originForm.FindStringSubmatch(text)
		return parts != nil && parts[1]+parts[2] != "http:80" && parts[1]+parts[2] != "https:443"
	})
	aMoment = ruleOf("a time like `2030-01-31T12:00:00Z`", func(text string) bool {
		moment, err := time.Parse(time.RFC3339, text)
		return err == nil && moment.Year() >= 2000 && moment.Year() < 3000
	})
	anHour = ruleOf("a whole hour in UTC, like `2030-01-31T12:00:00Z`", func(text string) bool {
		moment, _ := time.Parse(time.RFC3339, text)
		return aMoment.holds(text) && moment.Equal(moment.Truncate(time.Hour))
	})
	aDuration = ruleOf("a duration like `90s` or `1h30m`", func(text string) bool {
		duration, err := time.ParseDuration(text)
		return err == nil && duration > 0
	})
	aURL = ruleOf("a URL like `https://control.example.com:8470`", func(text string) bool {
		parsed, err := url.Parse(text)
		return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") &&
			parsed.Hostname() != "" && !strings.ContainsAny(text, "@?#")
	})

	aCellSize   = whole(256, 8972)
	aMemorySize = whole(1, 1<<24)
)

func ruleOf[T any](wanted string, holds func(T) bool) *rule {
	return &rule{wanted, func(value any) bool {
		typed, ok := value.(T)
		return ok && holds(typed)
	}}
}

func matching(pattern, wanted string) *rule {
	return ruleOf(wanted, regexp.MustCompile(pattern).MatchString)
}

func oneOf[T string | float64](choices ...T) *rule {
	shown := make([]string, len(choices))
	for i, choice := range choices {
		shown[i] = "`" + show(choice) + "`"
	}
	last := len(shown) - 1
	wanted := strings.Join(shown[:last], ", ") + " or " + shown[last]
	return ruleOf(wanted, func(value T) bool { return slices.Contains(choices, value) })
}

func between(least, most float64) *rule {
	wanted := fmt.Sprintf("from %s to %s", show(least), show(most))
	return ruleOf(wanted, func(number float64) bool { return least <= number && number <= most })
}

func whole(least, most float64) *rule {
	within := between(least, most)
	return ruleOf("a whole number "+within.wanted, func(number float64) bool {
		return within.holds(number) && number == math.Trunc(number)
	})
}

// show spells a value as a configuration would.
func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return strconv.Quote(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// check returns an error that names the value, unless it keeps the rule.
func (r *rule) check(name string, value any) error {
	if r == nil || value == unknown || r.holds(value) {
		return nil
	}
	return fmt.Errorf("%s must be %s, not %s", name, r.wanted, show(value))
}

func (r *rule) validate(ctx context.Context, at path.Path, configured attr.Value) (problems diag.Diagnostics) {
	raw, err := configured.ToTerraformValue(ctx)
	must(err)
	if raw.IsNull() {
		return nil
	}
	name := at.String()
	values, isMany := decode(raw).([]any)
	if isMany {
		name = "each of " + name
	} else {
		values = []any{decode(raw)}
	}
	for _, value := range values {
		if err := r.check(name, value); err != nil {
			problems.AddAttributeError(at, "Invalid value", err.Error()+".")
		}
	}
	return problems
}

func (r *rule) Description(context.Context) string         { return r.wanted }
func (r *rule) MarkdownDescription(context.Context) string { return r.wanted }

func (r *rule) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	resp.Diagnostics.Append(r.validate(ctx, req.Path, req.ConfigValue)...)
}

func (r *rule) ValidateNumber(ctx context.Context, req validator.NumberRequest, resp *validator.NumberResponse) {
	resp.Diagnostics.Append(r.validate(ctx, req.Path, req.ConfigValue)...)
}

func (r *rule) ValidateList(ctx context.Context, req validator.ListRequest, resp *validator.ListResponse) {
	resp.Diagnostics.Append(r.validate(ctx, req.Path, req.ConfigValue)...)
}

func (r *rule) ValidateSet(ctx context.Context, req validator.SetRequest, resp *validator.SetResponse) {
	resp.Diagnostics.Append(r.validate(ctx, req.Path, req.ConfigValue)...)
}
