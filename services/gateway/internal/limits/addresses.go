// Package limits keeps one address from taking what other readers need.
package limits

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

const (
	// An IPv6 subscriber has a /64, and can easily get a /48. A /48 counts as this many addresses.
	siteWeight = 4

	// Messages that wait for slow readers, each of up to 64 KiB.
	queuedPerAddress = 256
	queuedInAll      = 8192

	// A reader also has a connection for the client's files, and needs one to be told of a refusal.
	connectionsPerSocket = 2

	// Buckets hold a burst of this length. An address is forgotten when they have filled again.
	burstSeconds = 5
	// A longer burst of bytes would let an address crowd out others for a noticeable time.
	bytesBurstSeconds = 0.02
	bytesBurstMin     = 128 << 10
)

// Settings are the operator's limits.
type Settings struct {
	Sockets         int
	AddressSockets  int
	AddressConnects float64 // in a second
	AddressKnocks   float64 // in a second
	AddressMbits    float64 // in a second, each way
}

// Address holds the allowances of one IPv4 address, or one IPv6 network.
type Address struct {
	Network netip.Prefix
	Weight  int      // how many addresses it counts as
	Wider   *Address // the /48 of a /64

	Connections, Sockets, Queued *Quota
	Connects, Knocks, In, Out    *Rate

	holders  int
	released time.Time
}

// Addresses holds those that are in use, or were a moment ago.
type Addresses struct {
	settings Settings
	All      Address // only its quotas are set

	mu    sync.Mutex
	known map[netip.Prefix]*Address
	swept time.Time
}

func NewAddresses(settings Settings) *Addresses {
	return &Addresses{
		settings: settings,
		All: Address{
			Connections: NewQuota(connectionsPerSocket*settings.Sockets, nil),
			Sockets:     NewQuota(settings.Sockets, nil),
			Queued:      NewQuota(queuedInAll, nil),
		},
		known: map[netip.Prefix]*Address{},
	}
}

// NetworkOf gives what counts as one reader's address: all of an IPv4 address, or an IPv6 /64.
func NetworkOf(ip netip.Addr) netip.Prefix {
	ip = ip.Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64))
	return network
}

// SiteOf gives the /48 of an IPv6 network, and an IPv4 address as it is.
func SiteOf(network netip.Prefix) netip.Prefix {
	site, _ := network.Addr().Prefix(min(network.Bits(), 48))
	return site
}

// Hold gives an address's allowances, until Release. The address must have been proved, as TCP
// does, or a forger could use up another's allowances.
func (t *Addresses) Hold(network netip.Prefix) *Address {
	t.mu.Lock()
	defer t.mu.Unlock()
	if site := SiteOf(network); site != network {
		return t.hold(network, 1, t.hold(site, siteWeight, nil))
	}
	return t.hold(network, 1, nil)
}

func (t *Addresses) Release(address *Address, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; address != nil; address = address.Wider {
		address.holders--
		address.released = now
	}
	if longAgo := now.Add(-burstSeconds * time.Second); t.swept.Before(longAgo) {
		t.swept = now
		maps.DeleteFunc(t.known, func(_ netip.Prefix, each *Address) bool {
			return each.holders == 0 && each.released.Before(longAgo)
		})
	}
}

func (t *Addresses) hold(network netip.Prefix, weight int, wider *Address) *Address {
	address := t.known[network]
	if address == nil {
		address = t.newAddress(network, weight, wider)
		t.known[network] = address
	}
	address.holders++
	return address
}

func (t *Addresses) newAddress(network netip.Prefix, weight int, wider *Address) *Address {
	above := wider
	if above == nil {
		above = &t.All
	}
	events := func(perSecond float64, parent *Rate) *Rate {
		perSecond *= float64(weight)
		return NewRate(perSecond, max(1, int(perSecond*burstSeconds)), parent)
	}
	bytes := func(parent *Rate) *Rate {
		perSecond := t.settings.AddressMbits * 1e6 / 8 * float64(weight)
		return NewRate(perSecond, max(bytesBurstMin, int(perSecond*bytesBurstSeconds)), parent)
	}
	sockets := weight * t.settings.AddressSockets
	return &Address{
		Network:     network,
		Weight:      weight,
		Wider:       wider,
		Connections: NewQuota(connectionsPerSocket*sockets, above.Connections),
		Sockets:     NewQuota(sockets, above.Sockets),
		Queued:      NewQuota(weight*queuedPerAddress, above.Queued),
		Connects:    events(t.settings.AddressConnects, above.Connects),
		Knocks:      events(t.settings.AddressKnocks, above.Knocks),
		In:          bytes(above.In),
		Out:         bytes(above.Out),
	}
}
