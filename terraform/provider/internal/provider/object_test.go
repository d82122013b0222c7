package provider

import (
	"math/big"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func TestAnEqualAnswerLeavesTheStateAsItIs(t *testing.T) {
	names := tftypes.Set{ElementType: tftypes.String}
	kind := tftypes.Object{AttributeTypes: map[string]tftypes.Type{"growth": tftypes.Number, "requires": names}}
	third := new(big.Float).SetPrec(512).Quo(big.NewFloat(1), big.NewFloat(3))
	state := tftypes.NewValue(kind, map[string]tftypes.Value{
		"growth": tftypes.NewValue(tftypes.Number, third), "requires": encode(names, []any{"a", "b"}),
	})

	answer := object{"growth": 1.0 / 3, "requires": []any{"b", "a"}, "of_a_newer_api": true}
	if got := overlay(state, answer); !got.Equal(state) {
		t.Errorf("got %v", got)
	}
	if got := objectOf(overlay(state, object{"growth": 0.33})); got["growth"] != 0.33 || len(got.texts("requires")) != 2 {
		t.Errorf("got %v", got)
	}
}
