package relay

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"evenwire.internal/gateway/internal/udp"
	"evenwire.internal/gateway/internal/wire"
)

// Fewer unanswered knocks than this may all have been lost by chance.
const unansweredMin = 3

// A link is a flow's socket to one host. The flow's lock guards it.
//
// An idle tunnel sends nothing, so a quiet link rests: it closes its socket, and later opens one
// with the same port. An idle reader thus costs one descriptor and one goroutine, not two of each.
type link struct {
	local, host netip.AddrPort
	socket      *udp.Socket // nil while the link rests

	pulse *pulse

	isWelcomed  bool
	index       uint32      // of the tunnel that the host last spoke in, or 0
	knocks      int         // since the host last spoke
	knocked     time.Time   // the first of those
	isUnreached atomic.Bool // the network has refused a datagram since the host last spoke

	unlisted time.Time // when the host left the service's route, if it has
	notices  int       // that the reader has been sent since
}

func dial(f *flow, host netip.AddrPort, now time.Time) (*link, error) {
	socket, err := f.relay.ports.dial(host, now)
	if err != nil {
		return nil, err
	}
	l := &link{local: socket.Addr(), host: host, pulse: f.relay.pulses.of(f.service.ID, host)}
	l.use(f, socket)
	return l, nil
}

func (l *link) use(f *flow, socket *udp.Socket) {
	l.socket = socket
	openLinks.Inc()
	go l.listen(f, socket)
}

func (l *link) rest(f *flow, now time.Time) {
	if l.socket != nil {
		f.relay.ports.keep(l, now)
		l.socket.Close()
		l.socket = nil
	}
}

// wake fails if something else has taken the port. The reader must then knock again.
func (l *link) wake(f *flow) error {
	if l.socket != nil {
		return nil
	}
	socket, err := udp.Dial(l.local, l.host)
	if err == nil {
		l.use(f, socket)
	}
	return err
}

// listen never waits for the reader. So the kernel has no cause to drop what the host sent, and
// all of it is counted.
func (l *link) listen(f *flow, socket *udp.Socket) {
	defer openLinks.Dec()
	defer socket.Close()
	take := func(_ udp.Peer, datagrams [][]byte) { f.fromHost(l, datagrams, time.Now()) }
	for {
		err := socket.Receive(take)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.isUnreached.Store(true)
		}
	}
}

func (l *link) send(datagrams [][]byte) {
	if err := l.socket.Send(udp.Peer{}, datagrams); errors.Is(err, syscall.ECONNREFUSED) {
		l.isUnreached.Store(true)
	}
}

// hear notes what the host sent, and keeps those datagrams that a reader may be given.
func (l *link) hear(datagrams [][]byte, cellSize int) [][]byte {
	l.knocks = 0
	l.isUnreached.Store(false)
	kept := datagrams[:0]
	for _, datagram := range datagrams {
		switch kind := wire.KindOf(datagram, cellSize); {
		case kind == wire.Malformed || kind == wire.Knock:
			droppedMalformed.Inc()
		case kind != wire.Welcome && !l.isWelcomed:
			droppedEarly.Inc()
		default:
			l.isWelcomed = true
			l.index = cmp.Or(wire.Index(datagram), l.index)
			kept = append(kept, datagram)
		}
	}
	return kept
}

func (l *link) noteKnock(now time.Time) {
	if l.knocks++; l.knocks == 1 {
		l.knocked = now
	}
}

// Only the way from the gateway to the host is judged. What a reader's own path loses or delays
// never counts against a host.
func (l *link) isInDoubt(now time.Time) bool {
	if l.isUnreached.Load() || l.pulse.hasStopped.Load() {
		return true
	}
	patience := hostPatience
	if l.pulse.isBeating(now) {
		patience = livePatience
	}
	return l.knocks >= unansweredMin && now.Sub(l.knocked) >= patience
}

func (l *link) isUnlisted() bool { return !l.unlisted.IsZero() }

func (l *link) closeAt(deadline time.Time) {
	if l.socket != nil {
		l.socket.SetReadDeadline(deadline)
	}
}
