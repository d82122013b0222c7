package udp

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// The most that every kernel with GSO takes in one write.
const (
	segmentsMax     = 64
	segmentBytesMax = 65000
)

// Send never waits. A datagram that finds no room is lost, as it might have been on the wire.
func (s *Socket) Send(to Peer, datagrams [][]byte) error {
	writes := s.pack(to, datagrams)
	for len(writes) > 0 {
		sent, err := s.batches.WriteBatch(writes, unix.MSG_DONTWAIT)
		if err == nil {
			writes = writes[sent:]
			continue
		}
		if len(writes[0].Buffers) == 1 || !refusesGSO(err) {
			return err
		}
		// A device that cannot segment never will. A small MTU may be one path's alone.
		if errors.Is(err, unix.EIO) {
			s.noGSO.Store(true)
		}
		writes = append(singly(to, writes[0].Buffers), writes[1:]...)
	}
	return nil
}

func refusesGSO(err error) bool {
	return errors.Is(err, unix.EIO) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EMSGSIZE)
}

// pack makes one write of each run of datagrams that have one size.
func (s *Socket) pack(to Peer, datagrams [][]byte) (writes []ipv4.Message) {
	if s.noGSO.Load() {
		return singly(to, datagrams)
	}
	for len(datagrams) > 0 {
		size, count := len(datagrams[0]), 1
		most := min(len(datagrams), segmentsMax, segmentBytesMax/size)
		for count < most && len(datagrams[count]) == size {
			count++
		}
		writes, datagrams = append(writes, newWrite(to, datagrams[:count])), datagrams[count:]
	}
	return writes
}

func singly(to Peer, datagrams [][]byte) (writes []ipv4.Message) {
	for one := range slices.Chunk(datagrams, 1) {
		writes = append(writes, newWrite(to, one))
	}
	return writes
}

func newWrite(to Peer, run [][]byte) ipv4.Message {
	write := ipv4.Message{Buffers: run, OOB: sourceControl(to.Local)}
	if to.Address.IsValid() {
		write.Addr = net.UDPAddrFromAddrPort(to.Address)
	}
	if len(run) > 1 {
		write.OOB = appendSegmentControl(write.OOB, len(run[0]))
	}
	return write
}

func sourceControl(local netip.Addr) []byte {
	switch {
	case local.Is4():
		return unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: local.As4()})
	case local.Is6():
		return unix.PktInfo6(&unix.Inet6Pktinfo{Addr: local.As16()})
	}
	return nil
}

var segmentHeader = func() []byte {
	header := unix.Cmsghdr{Level: unix.SOL_UDP, Type: unix.UDP_SEGMENT}
	header.SetLen(unix.CmsgLen(2))
	encoded, _ := binary.Append(nil, binary.NativeEndian, header)
	return encoded
}()

// The kernel needs no padding after the last control message, so this one must come last.
func appendSegmentControl(control []byte, size int) []byte {
	return binary.NativeEndian.AppendUint16(append(control, segmentHeader...), uint16(size))
}
