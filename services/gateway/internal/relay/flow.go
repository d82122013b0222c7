package relay

import (
	"bytes"
	"log/slog"
	"net/netip"
	"runtime/debug"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/budget"
	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/wire"
)

// A reader is a flow's outer end. Its methods run under the flow's lock, and must not wait.
type reader interface {
	// deliver must copy what it keeps.
	deliver(datagrams [][]byte, now time.Time) *cause
	close(why *cause)
}

// A flow holds the rules between one reader and one service:
//
//   - Only knocks reach a host until it has welcomed one. So a reader that has sent no public knock
//     has shown a key of its own, or gets nothing.
//   - From its first public knock, all that the flow carries is charged to the service's budget.
type flow struct {
	relay   *Relay
	reader  reader
	network netip.Prefix
	knocks  *limits.Rate
	name    string // that a WebSocket was opened at

	mu       sync.Mutex
	service  *routes.Service // nil only in a flow that was refused
	address  *limits.Address // nil until the reader has proved its address and taken a socket
	link     *link           // nil until a knock needs one
	spare    *link           // to another host, while the link's is in doubt
	public   *routes.Public  // the terms that the flow is charged under, if it is
	began    time.Time
	active   time.Time
	hasEnded bool
}

func (r *Relay) newFlow(service *routes.Service, from netip.Addr, reader reader) *flow {
	now := time.Now()
	return &flow{relay: r, reader: reader, network: limits.NetworkOf(from), service: service, began: now, active: now}
}

// takeSocket counts the flow against its reader's address, until it ends.
func (f *flow) takeSocket(now time.Time) *cause {
	addresses := f.relay.Addresses
	address := addresses.Hold(f.network)
	if address.Sockets.Take() {
		f.address, f.knocks = address, address.Knocks
		return nil
	}
	addresses.Release(address, now)
	if addresses.All.Sockets.IsUsedUp() {
		return overloaded
	}
	return addressLimit
}

// fromReader sends the host those datagrams that may pass. It may change them, and their list.
func (f *flow) fromReader(datagrams [][]byte, now time.Time) {
	defer f.containBug()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fromReaderLocked(datagrams, now)
}

func (f *flow) fromReaderLocked(datagrams [][]byte, now time.Time) {
	if f.hasEnded {
		return
	}
	if f.link != nil && f.link.wake(f) != nil {
		f.leaveHost(now)
	}
	passed := datagrams[:0]
	for _, datagram := range datagrams {
		kind := wire.KindOf(datagram, f.service.CellSize)
		// A knock may change the host, and what came before it is for the present one.
		if kind == wire.Knock {
			f.toHost(passed, now)
			passed = passed[:0]
		}
		if !f.hasEnded && f.admit(kind, datagram, now) {
			passed = append(passed, datagram)
		}
	}
	f.toHost(passed, now)
}

func (f *flow) toHost(passed [][]byte, now time.Time) {
	if f.hasEnded || len(passed) == 0 {
		return
	}
	f.active = now
	f.link.send(passed)
	size := sizeOf(passed) + f.knockAtSpare(passed, now)
	bytesToHosts.Add(size)
	f.chargeOrEnd(size, now)
}

func (f *flow) admit(kind wire.Kind, datagram []byte, now time.Time) bool {
	switch kind {
	case wire.Knock:
		return f.admitKnock(datagram, now)
	case wire.Cell, wire.Ack:
		if f.isWelcomed() {
			return true
		}
		droppedEarly.Inc()
	default:
		droppedMalformed.Inc()
	}
	return false
}

func (f *flow) isWelcomed() bool { return f.link != nil && f.link.isWelcomed }

func (f *flow) admitKnock(knock []byte, now time.Time) bool {
	if !f.knocks.Allow(1, now) {
		droppedOverRate.Inc()
		return false
	}
	hosts := f.service.HostsFor(knock, f.network)
	wire.SetTag(knock, f.relay.tag(f.service, f.network))
	if f.service.IsPublicKnock(knock) {
		f.public = f.service.Public
		if f.chargeOrEnd(0, now); f.hasEnded {
			return false
		}
		wire.Stamp(knock, f.public.StampKey)
		stampedKnocks.Inc()
	}
	if err := f.chooseHost(hosts, wire.Index(knock) == 0, now); err != nil {
		f.endLocked(overloaded)
		return false
	}
	f.link.noteKnock(now)
	return true
}

func (f *flow) fromHost(l *link, datagrams [][]byte, now time.Time) {
	defer f.containBug()
	f.mu.Lock()
	defer f.mu.Unlock()
	size := sizeOf(datagrams)
	l.pulse.beat(now)
	if f.chargeOrEnd(size, now); l != f.link && l != f.spare {
		if f.public != nil {
			l.closeAt(now.Add(lingerSilence))
		}
		return
	}
	datagrams = l.hear(datagrams, f.service.CellSize)
	if len(datagrams) == 0 {
		return
	}
	f.settleOn(l, now)
	f.active = now
	if why := f.reader.deliver(datagrams, now); why != nil {
		f.endLocked(why)
	}
}

// charge counts a public reader's bytes, and says why no more may follow.
func (f *flow) charge(bytes int, now time.Time) *cause {
	if f.public == nil {
		return nil
	}
	switch f.relay.Book.Charge(f.service.ID, f.public.DailyBytes, f.address, bytes, now) {
	case budget.ErrBudgetSpent:
		return budgetSpent
	case budget.ErrShareSpent:
		return shareSpent
	}
	return nil
}

func (f *flow) chargeOrEnd(bytes int, now time.Time) {
	if why := f.charge(bytes, now); why != nil {
		f.endLocked(why)
	}
}

func (f *flow) review(now time.Time) {
	defer f.containBug()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hasEnded {
		return
	}
	switch why := f.follow(now); {
	case why != nil:
		f.endLocked(why)
	case f.address == nil && !f.isWelcomed() && now.Sub(f.began) >= proofPatience:
		f.endLocked(neverProved)
	case now.Sub(f.active) >= f.relay.Idle:
		f.endLocked(idle)
	case now.Sub(f.active) >= tunnelIdle:
		f.leaveHost(now)
	case now.Sub(f.active) >= restSilence && f.link != nil:
		f.dropSpare(now)
		f.link.rest(f, now)
	}
	f.urgeMove(now)
}

// follow takes up the service's present routes, or says why the flow cannot go on under them.
func (f *flow) follow(now time.Time) *cause {
	table := f.relay.Routes
	old, next := f.service, table.ByID(f.service.ID)
	switch {
	case next == old:
		return nil
	case next == nil || len(next.Addresses) == 0 || f.name != "" && table.ByName(f.name) != next:
		return noHost
	case f.public != nil && next.Public == nil:
		return notPublic
	case next.CellSize != old.CellSize || !bytes.Equal(next.Key, old.Key):
		return changed
	case f.public != nil && !bytes.Equal(next.Public.Key, f.public.Key):
		return changed
	}
	if f.service = next; f.public != nil {
		f.public = next.Public
	}
	f.followHosts(now)
	return nil
}

func (f *flow) quietFor(now time.Time) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return now.Sub(f.active)
}

// containBug ends the flow that has met a panic, which would otherwise end every tenant's readers.
// It takes the flow's lock, so it is deferred before the unlocking is.
func (f *flow) containBug() {
	if recover() != nil {
		slog.Error("A flow met a bug.", "stack", string(debug.Stack()))
		bugsMet.Inc()
		f.end(bug)
	}
}

func (f *flow) end(why *cause) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endLocked(why)
}

func (f *flow) endLocked(why *cause) {
	if f.hasEnded {
		return
	}
	f.hasEnded = true
	why.count.Inc()
	now := time.Now()
	f.leaveHost(now)
	if f.address != nil {
		f.address.Sockets.Give()
		f.relay.Addresses.Release(f.address, now)
	}
	f.reader.close(why)
}
