package budget

import (
	"net/netip"
	"testing"
	"time"

	"evenwire.internal/gateway/internal/limits"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func at(ip string) *limits.Address {
	return limits.NewAddresses(limits.Settings{}).Hold(limits.NetworkOf(netip.MustParseAddr(ip)))
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, not %v", got, want)
	}
}

func TestAnAddressSpendsOnlyItsShareOfOneService(t *testing.T) {
	b := Open(10, Spending{}, noon)
	expect(t, b.Charge("a", 1000, at("192.0.2.1"), 99, noon), nil)
	expect(t, b.Charge("a", 1000, at("192.0.2.1"), 1, noon), ErrShareSpent)
	expect(t, b.Charge("a", 1000, at("192.0.2.2"), 0, noon), nil)
	expect(t, b.Charge("b", 1000, at("192.0.2.1"), 0, noon), nil)
}

func TestAnIPv6SiteHasFourShares(t *testing.T) {
	b := Open(10, Spending{}, noon)
	for _, network := range []string{"1", "2", "3", "4"} {
		expect(t, b.Charge("a", 1000, at("2001:db8:0:"+network+"::1"), 50, noon), nil)
		expect(t, b.Charge("a", 1000, at("2001:db8:0:"+network+"::2"), 50, noon), ErrShareSpent)
	}
	expect(t, b.Charge("a", 1000, at("2001:db8:0:5::1"), 0, noon), ErrShareSpent)
	expect(t, b.Charge("a", 1000, at("2001:db8:1::1"), 0, noon), nil)
}

func TestOtherGatewaysCountOnTheirOwnDay(t *testing.T) {
	b := Open(100, Spending{"2030-01-02", map[string]int64{"a": 400}}, noon)
	b.SetElsewhere(Spending{"2030-01-01", map[string]int64{"a": 600}})
	expect(t, b.Charge("a", 1000, nil, 0, noon), nil)
	b.SetElsewhere(Spending{"2030-01-02", map[string]int64{"a": 600}})
	expect(t, b.Charge("a", 1000, nil, 0, noon), ErrBudgetSpent)
	if here := b.Here(noon).Spent["a"]; here != 400 {
		t.Errorf("it reports %d as its own", here)
	}
}

func TestMidnightGivesOneNewBudget(t *testing.T) {
	b, reader, midnight := Open(100, Spending{}, noon), at("192.0.2.1"), noon.Add(12*time.Hour)
	expect(t, b.Charge("a", 1000, reader, 1000, noon), ErrBudgetSpent)
	expect(t, b.Charge("a", 1000, reader, 0, midnight.Add(-1)), ErrBudgetSpent)
	expect(t, b.Charge("a", 1000, reader, 0, midnight), nil)
	expect(t, b.Charge("a", 1000, reader, 1000, midnight), ErrBudgetSpent)
	expect(t, b.Charge("a", 1000, reader, 0, noon), ErrBudgetSpent)
	expect(t, Open(100, b.Here(midnight), midnight.AddDate(0, 0, 1)).Charge("a", 1000, reader, 0, noon), nil)
}

func TestManySmallReadersDoNotWipeALargeOnesShare(t *testing.T) {
	b, large := Open(1, Spending{}, noon), at("192.0.2.1")
	b.Charge("a", 1e9, large, 1e7, noon)
	for n := range sharesMax + 1 {
		ip := netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
		b.Charge("a", 1e9, &limits.Address{Network: limits.NetworkOf(ip), Weight: 1}, 1, noon)
	}
	expect(t, b.Charge("a", 1e9, large, 0, noon), ErrShareSpent)
	if len(b.shares) > sharesMax {
		t.Errorf("it holds %d shares", len(b.shares))
	}
}
