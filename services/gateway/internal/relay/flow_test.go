package relay

import (
	"bytes"
	"net"
	"net/netip"
	"testing"
	"time"

	"evenwire.internal/gateway/internal/budget"
	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/wire"
)

const cellSize = 1232

// A knock that is made here has the public key's ID, which is zeros.
func datagram(kind wire.Kind) []byte {
	made := make([]byte, cellSize)
	if made[0], made[1] = byte(kind), wire.Version; kind == wire.Ack {
		return made[:wire.AckSize]
	}
	return made
}

// A scene is one flow, with the test as its reader and as its two hosts.
type scene struct {
	*testing.T
	flow      *flow
	service   routes.Service
	hosts     map[netip.AddrPort]*net.UDPConn
	delivered chan wire.Kind
	why       *cause
}

func (s *scene) deliver(datagrams [][]byte, _ time.Time) *cause {
	s.delivered <- wire.Kind(datagrams[0][0])
	return nil
}

func (s *scene) close(why *cause) { s.why = why }

func newScene(t *testing.T) *scene {
	key := make(routes.Hex, wire.KeySize)
	public := &routes.Public{KeyID: key[:wire.KeyIDSize], Key: key, StampKey: key, DailyBytes: 1e6}
	s := &scene{T: t, hosts: map[netip.AddrPort]*net.UDPConn{}, delivered: make(chan wire.Kind, 9)}
	s.service = routes.Service{ID: "a", Names: []string{"a"}, CellSize: cellSize, Key: key, Public: public}
	for range 2 {
		host, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { host.Close() })
		host.SetDeadline(time.Now().Add(time.Minute))
		address := host.LocalAddr().(*net.UDPAddr).AddrPort()
		s.hosts[address], s.service.Addresses = host, append(s.service.Addresses, address)
	}
	r := New(Settings{
		Routes:    new(routes.Table),
		Book:      budget.Open(100, budget.Spending{}, time.Now()),
		Addresses: limits.NewAddresses(limits.Settings{Sockets: 9, AddressSockets: 9, AddressKnocks: 99}),
		Idle:      time.Hour,
	})
	r.Routes.Replace([]routes.Service{s.service})
	s.flow = r.newFlow(r.Routes.ByID("a"), netip.MustParseAddr("192.0.2.1"), s)
	s.flow.name = "a"
	s.flow.takeSocket(time.Now())
	t.Cleanup(func() { s.flow.end(readerLeft) })
	return s
}

// send gives the address from which the flow's host got the datagram.
func (s *scene) send(kind wire.Kind, after time.Duration) netip.AddrPort {
	s.flow.fromReader([][]byte{datagram(kind)}, time.Now().Add(after))
	got := make([]byte, cellSize)
	_, from, err := s.hosts[s.flow.link.host].ReadFromUDPAddrPort(got)
	if err != nil || wire.Kind(got[0]) != kind {
		s.Fatalf("the host got kind %d, with %v", got[0], err)
	}
	return from
}

func (s *scene) answer(kind wire.Kind, to netip.AddrPort) {
	s.hosts[s.flow.link.host].WriteToUDPAddrPort(datagram(kind), to)
	<-s.delivered
}

func (s *scene) welcomed() netip.AddrPort {
	from := s.send(wire.Knock, 0)
	s.answer(wire.Welcome, from)
	return from
}

func TestAQuietLinkRestsAndWakesAtTheSamePort(t *testing.T) {
	s := newScene(t)
	before := s.welcomed()
	now := time.Now().Add(restSilence)
	if s.flow.review(now); s.flow.link.socket != nil {
		t.Fatal("the link has kept its socket")
	}
	if ports := &s.flow.relay.ports; !ports.isKept(before.Port(), now) || ports.isKept(before.Port(), now.Add(tunnelIdle)) {
		t.Error("its port is not kept for as long as its tunnel lasts")
	}
	if after := s.send(wire.Cell, 0); after != before {
		t.Fatalf("it went from %v to %v", before, after)
	}
	s.answer(wire.Cell, before)
}

func TestAReaderWhosePortWasTakenCanKnockAgain(t *testing.T) {
	s := newScene(t)
	before := s.welcomed()
	s.flow.review(time.Now().Add(restSilence))
	taken, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(before))
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	s.flow.fromReader([][]byte{datagram(wire.Cell)}, time.Now())
	if s.welcomed() == before || s.why != nil {
		t.Errorf("the flow ended with %v", s.why)
	}
}

func TestWhatAHostSendsAfterItsReaderHasLeftIsCharged(t *testing.T) {
	s := newScene(t)
	s.welcomed()
	left := s.flow.link
	s.flow.end(readerLeft)
	s.flow.fromHost(left, [][]byte{datagram(wire.Cell)}, time.Now())
	if spent := s.flow.relay.Book.Here(time.Now()).Spent["a"]; spent != 3*cellSize || len(s.delivered) > 0 {
		t.Errorf("%d bytes were charged", spent)
	}
}

func TestAFlowFollowsItsService(t *testing.T) {
	other := routes.Hex(bytes.Repeat([]byte{1}, wire.KeySize))
	for name, each := range map[string]struct {
		change func(*routes.Service)
		want   *cause
	}{
		"nothing":     {func(*routes.Service) {}, nil},
		"host":        {func(s *routes.Service) { s.Addresses = s.Addresses[:1] }, nil},
		"deleted":     {func(s *routes.Service) { s.ID = "b" }, noHost},
		"name":        {func(s *routes.Service) { s.Names = nil }, noHost},
		"no host":     {func(s *routes.Service) { s.Addresses = nil }, noHost},
		"closed":      {func(s *routes.Service) { s.Public = nil }, notPublic},
		"cell size":   {func(s *routes.Service) { s.CellSize++ }, changed},
		"service key": {func(s *routes.Service) { s.Key = other }, changed},
		"public key":  {func(s *routes.Service) { s.Public = &routes.Public{KeyID: other[:16], Key: other, StampKey: other} }, changed},
	} {
		s := newScene(t)
		s.welcomed()
		each.change(&s.service)
		s.flow.relay.Routes.Replace([]routes.Service{s.service})
		if s.flow.review(time.Now()); s.why != each.want {
			t.Errorf("%s: the flow ends with %v", name, s.why)
		}
	}
}

func TestAnIdleFlowEndsAndGivesUpItsSocket(t *testing.T) {
	s := newScene(t)
	s.welcomed()
	if s.flow.review(time.Now().Add(tunnelIdle)); s.flow.link != nil || s.why != nil {
		t.Fatal("the link outlasts its tunnel, or the flow does not")
	}
	if s.flow.review(time.Now().Add(time.Hour)); s.why != idle || s.flow.relay.Addresses.All.Sockets.Held() != 0 {
		t.Errorf("the flow ends with %v", s.why)
	}
}

type buggyReader struct{ *scene }

func (buggyReader) deliver([][]byte, time.Time) *cause { panic("planted") }

func TestABugEndsItsFlowAndNotTheGateway(t *testing.T) {
	lose := func(f *flow) { f.service = nil }
	for name, meet := range map[string]func(*scene){
		"from a WebSocket": func(s *scene) {
			lose(s.flow)
			s.flow.fromReader([][]byte{datagram(wire.Cell)}, time.Now())
		},
		"from UDP": func(s *scene) {
			lose(s.flow)
			(&udpReader{flow: s.flow}).receive([][]byte{datagram(wire.Cell)}, time.Now())
		},
		"in a review": func(s *scene) {
			lose(s.flow)
			s.flow.review(time.Now())
		},
		"from a host": func(s *scene) {
			s.flow.reader = buggyReader{s}
			s.flow.fromHost(s.flow.link, [][]byte{datagram(wire.Cell)}, time.Now())
		},
	} {
		s := newScene(t)
		s.welcomed()
		if meet(s); s.why != bug || s.flow.link != nil {
			t.Errorf("%s: the flow ended with %v, and has the link %v", name, s.why, s.flow.link)
		}
	}
}
