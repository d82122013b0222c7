package routes

import (
	"net/netip"
	"slices"
	"testing"
)

func TestAFaultyServiceDoesNotKeepOthersOut(t *testing.T) {
	var table Table
	key := make(Hex, 32)
	table.Replace([]Service{
		{ID: "no key", CellSize: 1232},
		{ID: "no size", Key: key},
		{ID: "no stamp", CellSize: 1232, Key: key, Public: &Public{KeyID: key[:16], Key: key}},
		{ID: "good", CellSize: 1232, Key: key, Names: []string{"a.example"}},
	})
	if all := table.All(); len(all) != 1 || all[0] != table.ByID("good") || all[0] != table.ByName("A.Example.:443") {
		t.Errorf("it holds %v", all)
	}
	if table.ByName("b.a.example") != nil || table.ByName("") != nil {
		t.Error("another name is served")
	}
}

func TestALostHostMovesOnlyItsOwnReaders(t *testing.T) {
	hosts := []string{"127.0.0.1:1", "127.0.0.1:2", "[::1]:3"}
	services := []Service{{Hosts: hosts}, {Hosts: hosts[1:]}}
	services = Resolve(t.Context(), services, nil).Apply(services)
	readers := map[netip.AddrPort]int{}
	for n := range 255 {
		reader := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}), 32)
		want := services[0].HostAfter(netip.AddrPort{}, reader)
		if readers[want]++; want.Port() == 1 {
			want = services[0].HostAfter(want, reader)
		}
		if got := services[1].HostAfter(netip.AddrPort{}, reader); got != want {
			t.Fatalf("%v goes to %v, not %v", reader, got, want)
		}
	}
	for _, host := range services[0].Addresses {
		if readers[host] < 60 {
			t.Errorf("the readers are spread as %v", readers)
		}
	}
}

func TestAHostWhoseLookupFailsKeepsItsAddresses(t *testing.T) {
	before := Resolved{"no port": {netip.MustParseAddrPort("127.0.0.1:1")}}
	after := Resolve(t.Context(), []Service{{Hosts: []string{"no port"}}}, before)
	if !slices.Equal(after["no port"], before["no port"]) {
		t.Errorf("it has %v", after)
	}
}
