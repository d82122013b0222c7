package relay

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/wire"
)

// The bits of a number that says how a socket finds its gateway.
const (
	atUnknownName = 1 << iota
	withNoHost
	whileClosed
	withBudgetSpent
	withNoRoom
	whileStopping
	asBrowser
	circumstances
)

func (s *scene) arrange(how uint8) {
	r := s.flow.relay
	room := limits.Settings{Sockets: 9, AddressSockets: 9, AddressKnocks: 99, AddressMbits: 1e6}
	if how&withNoHost != 0 {
		s.service.Addresses = nil
	}
	if how&withBudgetSpent != 0 {
		s.service.Public.DailyBytes = 0
	}
	if how&whileClosed != 0 {
		s.service.Public = nil
	}
	if how&atUnknownName != 0 {
		s.service.Names = []string{"b"}
	}
	if how&withNoRoom != 0 {
		room.Sockets = 0
	}
	s.flow.end(readerLeft)
	r.Routes.Replace([]routes.Service{s.service})
	r.Addresses, r.Stall, r.isStopping = limits.NewAddresses(room), time.Minute, how&whileStopping != 0
}

// A socket is read after it has been refused too, so each refusal meets every stream.
func FuzzSocket(f *testing.F) {
	var parcel []byte
	for _, kind := range []wire.Kind{wire.Knock, wire.Cell, wire.Ack} {
		parcel = wire.Join(parcel, datagram(kind))
	}
	for how := range uint8(circumstances) {
		f.Add(how, append(frame(ws.OpPing, true, nil), frame(ws.OpBinary, true, parcel)...))
	}
	f.Fuzz(func(t *testing.T, how uint8, stream []byte) {
		scene := newScene(t)
		scene.arrange(how)
		near, far := net.Pipe()
		go io.Copy(io.Discard, far)
		r, s, before := scene.flow.relay, &webSocket{conn: near}, bugsMet.Get()
		s.flow = r.newFlow(r.Routes.ByName("a"), netip.MustParseAddr("192.0.2.1"), s)
		s.serve(bytes.NewReader(stream), how&asBrowser != 0)
		if bugsMet.Get() != before || len(r.snapshot()) != 0 {
			t.Fatal("the socket met a bug, or left its flow behind")
		}
	})
}
