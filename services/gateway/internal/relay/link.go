package relay

import (
	"errors"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"evenwire.internal/gateway/internal/udp"
	"evenwire.internal/gateway/internal/wire"
)

// A link is a flow's socket to one host. The flow's lock guards it.
type link struct {
	host   netip.AddrPort
	socket *udp.Socket

	isWelcomed  bool
	knocked     time.Time   // the first knock since the host last spoke
	isUnreached atomic.Bool // the network has refused a datagram since the host last spoke
}

func dial(f *flow, host netip.AddrPort) (*link, error) {
	socket, err := udp.Dial(host)
	if err != nil {
		return nil, err
	}
	l := &link{host: host, socket: socket}
	openLinks.Inc()
	go l.listen(f)
	return l, nil
}

// listen never waits for the reader. So the kernel has no cause to drop what the host sent, and
// all of it is counted.
func (l *link) listen(f *flow) {
	defer openLinks.Dec()
	defer l.socket.Close()
	take := func(_ udp.Peer, datagrams [][]byte) { f.fromHost(l, datagrams, time.Now()) }
	for {
		err := l.socket.Receive(take)
		if errors.Is(err, os.ErrDeadlineExceeded) {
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
	l.knocked = time.Time{}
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
			kept = append(kept, datagram)
		}
	}
	return kept
}

func (l *link) noteKnock(now time.Time) {
	if l.knocked.IsZero() {
		l.knocked = now
	}
}

func (l *link) hasFailed(now time.Time) bool {
	return l.isUnreached.Load() || !l.knocked.IsZero() && now.Sub(l.knocked) >= hostPatience
}

func (l *link) closeAt(deadline time.Time) {
	l.socket.SetReadDeadline(deadline)
}
