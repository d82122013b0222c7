package limits

import (
	"hash/maphash"
	"net/netip"
)

// Unproved limits knocks whose source may be forged. Sources share a fixed number of buckets, by a
// secret hash, so a flood costs no memory and leaves the allowances of proved addresses alone.
type Unproved struct {
	seed    maphash.Seed
	buckets [4096]*Rate
}

func (t *Addresses) NewUnproved() *Unproved {
	u := &Unproved{seed: maphash.MakeSeed()}
	perSecond := t.settings.AddressKnocks
	for i := range u.buckets {
		u.buckets[i] = NewRate(perSecond, max(1, int(perSecond*burstSeconds)), nil)
	}
	return u
}

// Knocks gives the bucket of a source.
func (u *Unproved) Knocks(network netip.Prefix) *Rate {
	return u.buckets[maphash.Comparable(u.seed, SiteOf(network))%uint64(len(u.buckets))]
}
