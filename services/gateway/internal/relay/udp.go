package relay

import (
	"container/list"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/udp"
	"evenwire.internal/gateway/internal/wire"
)

// Past this many unproved flows, a new one pushes out the oldest. A real reader is proved by
// its first response, so a flood must bring this many knocks before that to keep it out.
const unprovedMax = 4096

// A udpPort relays for readers that have keys of their own. Public knocks are dropped here, since
// a forged source could spend another address's share of the budget.
type udpPort struct {
	relay  *Relay
	socket *udp.Socket
	limit  *limits.Unproved

	mu       sync.Mutex
	readers  map[udp.Peer]*udpReader
	unproved list.List // of *udpReader, oldest first
}

// A udpReader is proved when its host sends a cell, which a host does only to an address that it has
// validated. An acknowledgement proves nothing, because it may be the challenge to a forged address.
type udpReader struct {
	port    *udpPort
	peer    udp.Peer
	flow    *flow
	waiting *list.Element // its place among the unproved
	credit  int           // bytes that it has sent while unproved, less those that it was sent
}

// ServeUDP relays until the socket is closed.
func (r *Relay) ServeUDP(socket *udp.Socket) {
	port := &udpPort{relay: r, socket: socket, limit: r.Addresses.NewUnproved(), readers: map[udp.Peer]*udpReader{}}
	for !errors.Is(socket.Receive(port.receive), net.ErrClosed) {
	}
}

func (p *udpPort) receive(from udp.Peer, datagrams [][]byte) {
	now := time.Now()
	p.mu.Lock()
	reader := p.readers[from]
	p.mu.Unlock()
	for ; reader == nil && len(datagrams) > 0; datagrams = datagrams[1:] {
		if reader = p.open(from, datagrams[0], now); reader != nil {
			break
		}
	}
	if reader != nil {
		reader.receive(datagrams, now)
	}
}

// open makes a flow only for a well-formed knock that names a service with a host.
func (p *udpPort) open(from udp.Peer, knock []byte, now time.Time) *udpReader {
	pin, isKnock := wire.PinOf(knock)
	service := p.relay.Routes.ByPin(pin)
	knocks := p.limit.Knocks(limits.NetworkOf(from.Address.Addr()))
	switch {
	case !isKnock || service == nil || len(service.Addresses) == 0:
		droppedUnrouted.Inc()
	case wire.KindOf(knock, service.CellSize) != wire.Knock:
		droppedMalformed.Inc()
	case service.IsPublicKnock(knock):
		droppedPublic.Inc()
	case !knocks.Has(1, now):
		droppedOverRate.Inc()
	default:
		reader := &udpReader{port: p, peer: from}
		reader.flow = p.relay.newFlow(service, from.Address.Addr(), reader)
		reader.flow.knocks = knocks
		return p.add(reader)
	}
	return nil
}

func (p *udpPort) add(reader *udpReader) *udpReader {
	var oldest *udpReader
	p.mu.Lock()
	p.readers[reader.peer] = reader
	reader.waiting = p.unproved.PushBack(reader)
	if p.unproved.Len() > unprovedMax {
		oldest = p.unproved.Front().Value.(*udpReader)
	}
	p.mu.Unlock()
	openUDPFlows.Inc()
	if oldest != nil {
		oldest.flow.end(neverProved)
	}
	if !p.relay.add(reader.flow) {
		reader.flow.end(stopping)
	}
	return reader
}

func (u *udpReader) receive(datagrams [][]byte, now time.Time) {
	f := u.flow
	defer f.containBug()
	f.mu.Lock()
	defer f.mu.Unlock()
	count := len(datagrams)
	datagrams = slices.DeleteFunc(datagrams, func(datagram []byte) bool {
		return wire.KindOf(datagram, f.service.CellSize) == wire.Knock && f.service.IsPublicKnock(datagram)
	})
	droppedPublic.Add(count - len(datagrams))
	if size := sizeOf(datagrams); f.address == nil {
		u.credit += size
	} else if !f.address.In.Allow(size, now) {
		droppedOverRate.Add(len(datagrams))
		return
	}
	f.fromReaderLocked(datagrams, now)
}

func (u *udpReader) deliver(datagrams [][]byte, now time.Time) *cause {
	if u.flow.address == nil {
		if !slices.ContainsFunc(datagrams, isCell) {
			datagrams = u.withinCredit(datagrams)
		} else if why := u.prove(now); why != nil {
			return why
		}
	}
	bytesToReaders.Add(sizeOf(datagrams))
	u.port.socket.Send(u.peer, datagrams)
	return nil
}

func (u *udpReader) withinCredit(datagrams [][]byte) [][]byte {
	for i, datagram := range datagrams {
		if len(datagram) > u.credit {
			droppedOverRate.Add(len(datagrams) - i)
			return datagrams[:i]
		}
		u.credit -= len(datagram)
	}
	return datagrams
}

func isCell(datagram []byte) bool { return wire.Kind(datagram[0]) == wire.Cell }

func (u *udpReader) prove(now time.Time) *cause {
	u.port.mu.Lock()
	u.port.unproved.Remove(u.waiting)
	u.port.mu.Unlock()
	return u.flow.takeSocket(now)
}

func (u *udpReader) close(*cause) {
	u.port.mu.Lock()
	delete(u.port.readers, u.peer)
	u.port.unproved.Remove(u.waiting)
	u.port.mu.Unlock()
	openUDPFlows.Dec()
	u.port.relay.remove(u.flow)
}
