package udp

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

const (
	readsPerCall = 16
	readSize     = 65536 // whatever GRO merges fits, and so does any oversized datagram
	controlSize  = 128
)

type inbox struct {
	reads     [readsPerCall]ipv4.Message
	datagrams [][]byte
}

var inboxes = sync.Pool{New: func() any {
	in := new(inbox)
	for i := range in.reads {
		in.reads[i].Buffers = [][]byte{make([]byte, readSize)}
		in.reads[i].OOB = make([]byte, controlSize)
	}
	return in
}}

// Receive waits for datagrams, and calls take with each run that one peer sent.
// The memory is used again when take returns.
func (s *Socket) Receive(take func(from Peer, datagrams [][]byte)) error {
	if err := s.awaitDatagram(); err != nil {
		return err
	}
	in := inboxes.Get().(*inbox)
	defer inboxes.Put(in)
	count, err := s.batches.ReadBatch(in.reads[:], unix.MSG_DONTWAIT)
	if errors.Is(err, unix.EAGAIN) {
		return nil
	}
	if err != nil {
		return err
	}
	in.unpack(count, take)
	return nil
}

// Waiting apart from reading is what lets all sockets share a few inboxes.
func (s *Socket) awaitDatagram() error {
	var pending error
	hasWaited := false
	err := s.raw.Read(func(fd uintptr) bool {
		if hasWaited {
			pending = nil
			return true
		}
		_, _, pending = unix.Recvfrom(int(fd), nil, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		hasWaited = pending == unix.EAGAIN
		return !hasWaited
	})
	if err != nil {
		return err
	}
	return pending
}

func (in *inbox) unpack(count int, take func(Peer, [][]byte)) {
	var from Peer
	run := in.datagrams[:0]
	for _, read := range in.reads[:count] {
		local, size := parseControl(read.OOB[:read.NN])
		peer := Peer{read.Addr.(*net.UDPAddr).AddrPort(), local}
		if peer != from && len(run) > 0 {
			take(from, run)
			run = run[:0]
		}
		if size <= 0 {
			size = readSize
		}
		from, run = peer, slices.AppendSeq(run, slices.Chunk(read.Buffers[0][:read.N], size))
	}
	if len(run) > 0 {
		take(from, run)
	}
	in.datagrams = run
}

// parseControl finds where a read was sent to, and the size of the datagrams that GRO merged in it.
func parseControl(control []byte) (local netip.Addr, size int) {
	for len(control) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		switch kind := [2]int32{header.Level, header.Type}; {
		case kind == [2]int32{unix.SOL_UDP, unix.UDP_GRO} && len(data) >= 4:
			size = int(binary.NativeEndian.Uint32(data))
		case kind == [2]int32{unix.SOL_IP, unix.IP_PKTINFO} && len(data) >= unix.SizeofInet4Pktinfo:
			local = netip.AddrFrom4([4]byte(data[4:]))
		case kind == [2]int32{unix.SOL_IPV6, unix.IPV6_PKTINFO} && len(data) >= unix.SizeofInet6Pktinfo:
			local = netip.AddrFrom16([16]byte(data)).Unmap()
		}
		control = rest
	}
	return local, size
}
