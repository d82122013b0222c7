package provider

import (
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/helpers/validatordiag"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
)

// A spelling is a limit on text that JSON Schema cannot state, or that only Terraform has.
type spelling struct {
	wanted string // completes "It must be ..."
	holds  func(text string) bool
}

var (
	// The contract's pattern refuses what is not HOST:PORT, but cannot bound the port.
	anEndpoint = &spelling{"`HOST:PORT`, with a port from 1 to 65535", func(text string) bool {
		port, err := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
		return err != nil || (port >= 1 && port <= 65535)
	}}
	// The API accepts other spellings of a domain or an origin, but answers with these, so every
	// plan would show a change.
	aDomain    = &spelling{"a DNS name in lower-case ASCII", regexp.MustCompile(`^[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$`).MatchString}
	originForm = regexp.MustCompile(`^(https?)://(?:[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:[1-9][0-9]{0,4})?$`)
	anOrigin   = &spelling{"an origin like `https://example.org`, in lower-case ASCII, with no path and no default port", func(text string) bool {
		parts := originForm.FindStringSubmatch(text)
		return parts != nil && parts[1]+parts[2] != "http:80" && parts[1]+parts[2] != "https:443"
	}}
	aMoment = &spelling{"a time like `2030-01-31T12:00:00Z`", func(text string) bool {
		moment, err := time.Parse(time.RFC3339, text)
		return err == nil && moment.Year() >= 2000 && moment.Year() < 3000
	}}
	anHour = &spelling{"a whole hour in UTC, like `2030-01-31T12:00:00Z`", func(text string) bool {
		moment, _ := time.Parse(time.RFC3339, text)
		return aMoment.holds(text) && moment.Equal(moment.Truncate(time.Hour))
	}}
	aDuration = &spelling{"a duration like `90s` or `1h30m`", func(text string) bool {
		duration, err := time.ParseDuration(text)
		return err == nil && duration > 0
	}}
	aURL = &spelling{"a URL like `https://control.example.com:8470`", func(text string) bool {
		parsed, err := url.Parse(text)
		return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") &&
			parsed.Hostname() != "" && !strings.ContainsAny(text, "@?#")
	}}
)

func (s *spelling) Description(context.Context) string         { return "must be " + s.wanted }
func (s *spelling) MarkdownDescription(context.Context) string { return "must be " + s.wanted }

func (s *spelling) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if value := req.ConfigValue; !value.IsNull() && !value.IsUnknown() && !s.holds(value.ValueString()) {
		resp.Diagnostics.Append(validatordiag.InvalidAttributeValueDiagnostic(req.Path, s.Description(ctx), value.String()))
	}
}
