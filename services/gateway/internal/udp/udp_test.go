package udp

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func receive(t *testing.T, s *Socket, count int) (last Peer, all [][]byte) {
	s.SetReadDeadline(time.Now().Add(time.Minute))
	for len(all) < count {
		err := s.Receive(func(from Peer, datagrams [][]byte) {
			for _, datagram := range datagrams {
				last, all = from, append(all, bytes.Clone(datagram))
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return last, all
}

func TestDatagramsKeepTheirBoundsAndOrderBothWays(t *testing.T) {
	var sent [][]byte
	for n, size := range slices.Concat([]int{128, 128, 256}, slices.Repeat([]int{1232}, 70), []int{128, 8972}) {
		sent = append(sent, bytes.Repeat([]byte{byte(n)}, size))
	}
	for _, noGSO := range []bool{false, true} {
		server, err := Listen("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		client, err := Dial(netip.AddrPort{}, server.Addr())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		client.noGSO.Store(noGSO)
		client.Send(Peer{}, sent)
		peer, there := receive(t, server, len(sent))
		server.Send(peer, there)
		if _, back := receive(t, client, len(sent)); !slices.EqualFunc(back, sent, bytes.Equal) {
			t.Error("the datagrams came back changed")
		}
		if peer != (Peer{client.Addr(), server.Addr().Addr()}) {
			t.Errorf("they came from %v", peer)
		}
	}
}

func FuzzControl(f *testing.F) {
	f.Add(sourceControl(netip.MustParseAddr("127.0.0.1")))
	f.Add(sourceControl(netip.MustParseAddr("::1")))
	f.Add(bytes.Replace(appendSegmentControl(nil, 9), []byte{unix.UDP_SEGMENT}, []byte{unix.UDP_GRO}, 1))
	f.Fuzz(func(t *testing.T, control []byte) {
		local, _ := parseControl(bytes.Clone(control))
		if again, _ := parseControl(sourceControl(local)); again != local {
			t.Fatalf("an answer to %v would come from %v", local, again)
		}
	})
}
