package limits

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

// CallCost is the least that a read or a write is charged, in bytes, since each takes CPU time.
const CallCost = 1024

var (
	errRefused = errors.New("the address has too many connections")
	refused    = metrics.NewCounter("evenwire_gateway_refused_connections_total")
)

// Listen applies each address's limits below TLS, where they cover handshakes, files and cells.
func (t *Addresses) Listen(inner net.Listener) net.Listener {
	return &listener{inner, t}
}

type listener struct {
	net.Listener
	addresses *Addresses
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: inner, addresses: l.addresses, closed: make(chan struct{})}, nil
}

type conn struct {
	net.Conn
	addresses *Addresses
	address   *Address // nil if the connection was refused
	closed    chan struct{}

	admitting, closing sync.Once
}

// Admission waits for the first use, because behind a balancer the address must first be read, and
// Accept must not wait for that.
func (c *conn) admitted() bool {
	c.admitting.Do(func() {
		address := c.addresses.Hold(NetworkOf(RemoteIP(c)))
		if now := time.Now(); address.Connects.Allow(1, now) && address.Connections.Take() {
			c.address = address
		} else {
			c.addresses.Release(address, now)
			refused.Inc()
		}
	})
	return c.address != nil
}

func (c *conn) Read(buffer []byte) (int, error) {
	if !c.admitted() {
		return 0, c.refusal("read")
	}
	n, err := c.Conn.Read(buffer)
	if n > 0 {
		c.pace(c.address.In, n)
	}
	return n, err
}

func (c *conn) Write(buffer []byte) (int, error) {
	if !c.admitted() {
		return 0, c.refusal("write")
	}
	c.pace(c.address.Out, len(buffer))
	return c.Conn.Write(buffer)
}

func (c *conn) refusal(operation string) error {
	return &net.OpError{Op: operation, Net: "tcp", Err: errRefused}
}

// Waiting, unlike dropping, shows the host a longer round trip, and it slows down with no resends.
func (c *conn) pace(rate *Rate, bytes int) {
	if wait := rate.Reserve(max(bytes, CallCost), time.Now()); wait > 0 {
		select {
		case <-time.After(wait):
		case <-c.closed:
		}
	}
}

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.closing.Do(func() {
		close(c.closed)
		c.admitting.Do(func() {})
		if c.address != nil {
			c.address.Connections.Give()
			c.addresses.Release(c.address, time.Now())
		}
	})
	return err
}

// RemoteIP is invalid if a balancer named something else. All such readers count as one.
func RemoteIP(c net.Conn) netip.Addr {
	address, _ := c.RemoteAddr().(*net.TCPAddr)
	return address.AddrPort().Addr()
}
