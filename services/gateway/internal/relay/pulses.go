package relay

import (
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"evenwire.internal/gateway/internal/routes"
)

// Pulses count time from here, so that setting the clock does not move them.
var origin = time.Now().Add(-hostPatience)

// A pulse is what all the readers of a service have seen of one of its hosts. Every datagram counts
// alike, real or dummy.
type pulse struct {
	last atomic.Int64 // when the host last spoke, since `origin`
	// A reader has left it for another host, and it has not spoken since. Others need not wait for it.
	hasStopped atomic.Bool
}

func (p *pulse) beat(now time.Time) {
	p.last.Store(int64(now.Sub(origin)))
	p.hasStopped.Store(false)
}

func (p *pulse) isBeating(now time.Time) bool {
	return now.Sub(origin)-time.Duration(p.last.Load()) < hostPatience
}

func (p *pulse) doubt(now time.Time) {
	p.hasStopped.Store(!p.isBeating(now))
}

// A host may have lost one service and still run others, so each pair has a pulse of its own.
type post struct {
	service string
	host    netip.AddrPort
}

type pulses struct {
	byPost sync.Map
}

func (p *pulses) of(service string, host netip.AddrPort) *pulse {
	found, _ := p.byPost.LoadOrStore(post{service, host}, new(pulse))
	return found.(*pulse)
}

// prune forgets the hosts that have left their routes.
func (p *pulses) prune(table *routes.Table) {
	for key := range p.byPost.Range {
		post := key.(post)
		if service := table.ByID(post.service); service == nil || !slices.Contains(service.Addresses, post.host) {
			p.byPost.Delete(key)
		}
	}
}
