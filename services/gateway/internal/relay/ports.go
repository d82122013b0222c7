package relay

import (
	"net/netip"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/udp"
)

// After this many tries, a link takes a port that is kept. That costs its owner only a knock.
const dialTries = 16

// A host knows a tunnel by its link's port. So the port of a link that has rested or closed is kept
// from new links, for as long as the host may have its tunnel.
type ports struct {
	mu        sync.Mutex
	keptUntil map[uint16]time.Time
}

func (p *ports) keep(l *link, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.isWelcomed {
		p.keptUntil[l.local.Port()] = now.Add(tunnelIdle)
	}
}

func (p *ports) isKept(port uint16, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Before(p.keptUntil[port])
}

func (p *ports) dial(host netip.AddrPort, now time.Time) (*udp.Socket, error) {
	for try := 1; ; try++ {
		socket, err := udp.Dial(netip.AddrPort{}, host)
		if err != nil || try == dialTries || !p.isKept(socket.Addr().Port(), now) {
			return socket, err
		}
		socket.Close()
	}
}
