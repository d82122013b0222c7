package provider

import (
	"strings"
	"testing"
)

func TestRulesAtTheirEdges(t *testing.T) {
	for _, c := range []struct {
		rule              *rule
		accepted, refused []any
	}{
		{anID, []any{"cor_1-A", unknown}, []any{"", "..", "a/b", "a?b", "a\n"}},
		{aLabel, []any{"", strings.Repeat("é", 200)}, []any{strings.Repeat("é", 201), "a\nb"}},
		{anEndpoint, []any{"a.b:1", "[::1]:65535"}, []any{"a", "a:0", "a:65536", "::1:80", ":80"}},
		{anHour, []any{"2030-01-01T05:30:00+05:30"}, []any{"2030-01-01T05:00:00+05:30", "2030-01-01", "1999-01-01T00:00:00Z"}},
		{aDuration, []any{"1h30m"}, []any{"0s", "-1s", "10", "1d"}},
		{aURL, []any{"http://[::1]:1", "https://a/prefix/"}, []any{"a:1", "https://", "https://u:p@a", "https://a?b"}},
		{aCellSize, []any{256.0, 8972.0}, []any{255.0, 8973.0, 300.5, nil}},
	} {
		for _, value := range c.accepted {
			if err := c.rule.check("it", value); err != nil {
				t.Error(err)
			}
		}
		for _, value := range c.refused {
			if c.rule.check("it", value) == nil {
				t.Errorf("%s passes for %s", show(value), c.rule.wanted)
			}
		}
	}
}
