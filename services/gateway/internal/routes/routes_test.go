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

// The public key's ID is zeros.
func knockOf(key, lot byte) []byte {
	knock := make([]byte, 256)
	knock[12], knock[256-16] = key, lot
	return knock
}

func TestReadersOfOneAddressOrKeySpreadOnlyOverStatelessHosts(t *testing.T) {
	services := []Service{{Hosts: []string{"127.0.0.1:1", "127.0.0.1:2"}, Public: &Public{KeyID: make(Hex, 16)}}}
	service := Resolve(t.Context(), services, nil).Apply(services)[0]
	for name, each := range map[string]struct {
		isStateless, spreads bool
		reader               func(n byte) (key, lot, address byte)
	}{
		"lots at one address":        {true, true, func(n byte) (_, _, _ byte) { return 0, n, 1 }},
		"lots with one key":          {true, true, func(n byte) (_, _, _ byte) { return 1, n, 1 }},
		"a lot that roams":           {true, false, func(n byte) (_, _, _ byte) { return 0, 1, n }},
		"addresses with no lot":      {true, true, func(n byte) (_, _, _ byte) { return 0, 0, n }},
		"a public reader with state": {false, false, func(n byte) (_, _, _ byte) { return 0, n, 1 }},
		"a key with state":           {false, false, func(n byte) (_, _, _ byte) { return 1, n, n }},
		"keys at one address":        {false, true, func(n byte) (_, _, _ byte) { return n, 1, 1 }},
	} {
		service.Stateless = each.isStateless
		first := 0
		for n := range byte(200) {
			key, lot, address := each.reader(n + 1)
			reader := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, address}), 32)
			first += 2 - int(service.HostsFor(knockOf(key, lot), reader)[0].Port())
		}
		if each.spreads && (first < 70 || first > 130) || !each.spreads && first%200 != 0 {
			t.Errorf("%s: the first host has %d of 200", name, first)
		}
	}
}

func TestALostHostMovesOnlyItsOwnReaders(t *testing.T) {
	hosts := []string{"127.0.0.1:1", "127.0.0.1:2", "[::1]:3"}
	services := []Service{{Hosts: hosts}, {Hosts: hosts[1:]}}
	services = Resolve(t.Context(), services, nil).Apply(services)
	readers := map[netip.AddrPort]int{}
	for n := range 255 {
		reader := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}), 32)
		knock := knockOf(byte(n), 0)
		order := services[0].HostsFor(knock, reader)
		want := order[0]
		if readers[want]++; want.Port() == 1 {
			want = order[1]
		}
		if got := services[1].HostsFor(knock, reader)[0]; got != want {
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
