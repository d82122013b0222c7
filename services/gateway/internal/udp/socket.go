// Package udp moves datagrams in batches, with GSO and GRO. An idle socket holds no buffer.
package udp

import (
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// The kernel grants no more than net.core.rmem_max and wmem_max, and uses only what is queued.
const bufferBytes = 4 << 20

// Socket may have one goroutine that receives, and any number that send.
type Socket struct {
	conn    *net.UDPConn
	raw     syscall.RawConn
	batches *ipv4.PacketConn // its batch calls serve IPv6 too
	noGSO   atomic.Bool
}

// Peer is the other end of a socket that listens. The zero value suits a connected socket.
type Peer struct {
	Address netip.AddrPort
	// Local is the address that the peer wrote to. An answer from any other would be dropped.
	Local netip.Addr
}

// Dial lets the kernel choose the local address, if that is the zero value.
func Dial(local, host netip.AddrPort) (*Socket, error) {
	return prepare(net.DialUDP("udp", net.UDPAddrFromAddrPort(local), net.UDPAddrFromAddrPort(host)))
}

func Listen(endpoint string) (*Socket, error) {
	address, err := net.ResolveUDPAddr("udp", endpoint)
	if err != nil {
		return nil, err
	}
	s, err := prepare(net.ListenUDP("udp", address))
	if err == nil {
		s.enable(unix.SOL_IP, unix.IP_PKTINFO)
		s.enable(unix.SOL_IPV6, unix.IPV6_RECVPKTINFO)
	}
	return s, err
}

func prepare(conn *net.UDPConn, err error) (*Socket, error) {
	if err != nil {
		return nil, err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		conn.Close()
		return nil, err
	}
	s := &Socket{conn: conn, raw: raw, batches: ipv4.NewPacketConn(conn)}
	conn.SetReadBuffer(bufferBytes)
	conn.SetWriteBuffer(bufferBytes)
	s.enable(unix.SOL_UDP, unix.UDP_GRO)
	return s, nil
}

// The socket works without any option that its family or the kernel lacks.
func (s *Socket) enable(level, option int) {
	s.raw.Control(func(fd uintptr) { unix.SetsockoptInt(int(fd), level, option, 1) })
}

func (s *Socket) Addr() netip.AddrPort              { return s.conn.LocalAddr().(*net.UDPAddr).AddrPort() }
func (s *Socket) SetReadDeadline(t time.Time) error { return s.conn.SetReadDeadline(t) }
func (s *Socket) Close() error                      { return s.conn.Close() }
