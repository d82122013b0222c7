package limits

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

var settings = Settings{Sockets: 20, AddressSockets: 2, AddressConnects: 1, AddressKnocks: 1, AddressMbits: 8}

func network(ip string) netip.Prefix { return NetworkOf(netip.MustParseAddr(ip)) }

func takeAll(q *Quota) (taken int) {
	for q.Take() {
		taken++
	}
	return taken
}

func TestSocketsAreBoundedByAddressBySiteAndInAll(t *testing.T) {
	for pattern, want := range map[string]int{
		"2001:db8::%d": 2, "2001:db8:0:%d::": 8, "2001:db8:%d::": 20, "192.0.2.%d": 20, "::ffff:192.0.2.%d": 20,
	} {
		addresses, taken := NewAddresses(settings), 0
		for n := range 30 {
			taken += takeAll(addresses.Hold(network(fmt.Sprintf(pattern, n))).Sockets)
		}
		if held := addresses.All.Sockets.Held(); taken != want || held != want {
			t.Errorf("%s took %d, and %d are held", pattern, taken, held)
		}
	}
}

func TestAnAddressIsForgottenOnlyOnceItsBucketsHaveFilled(t *testing.T) {
	addresses, now := NewAddresses(settings), time.Now()
	visit := func(ip string, seconds time.Duration) *Address {
		address := addresses.Hold(network(ip))
		addresses.Release(address, now.Add(seconds*time.Second))
		return address
	}
	addresses.Hold(network("192.0.2.9"))
	if visit("2001:db8::", 0) != visit("2001:db8::", 1) {
		t.Error("a reader gets new buckets by coming back")
	}
	if visit("192.0.2.2", 60); len(addresses.known) != 2 {
		t.Errorf("it knows %v", addresses.known)
	}
}

type pipeEnd struct {
	net.Conn
	from string
}

func (p pipeEnd) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(p.from)} }

func connect(addresses *Addresses, from string) net.Conn {
	near, far := net.Pipe()
	go io.Copy(io.Discard, far)
	return &conn{Conn: pipeEnd{near, from}, addresses: addresses, closed: make(chan struct{})}
}

func TestAnAddressesConnectionsShareOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		addresses, began := NewAddresses(settings), time.Now()
		for _, from := range []string{"192.0.2.1", "192.0.2.1", "192.0.2.2"} {
			c := connect(addresses, from)
			c.Write(make([]byte, bytesBurstMin))
			c.Close()
		}
		if took := time.Since(began).Round(time.Microsecond); took != bytesBurstMin*time.Microsecond {
			t.Errorf("at a megabyte a second, two bursts and another's took %v", took)
		}
	})
}

func TestConnectionsAreBoundedInNumberAndInRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		addresses := NewAddresses(settings)
		admitted := func() (count int) {
			for range 10 {
				c := connect(addresses, "192.0.2.1")
				defer c.Close()
				if _, err := c.Write([]byte{1}); err == nil {
					count++
				}
			}
			return count
		}
		atOnce := admitted()
		time.Sleep(2 * time.Second)
		if later := admitted(); atOnce != 4 || later != 2 {
			t.Errorf("it admits %d, and then %d", atOnce, later)
		}
	})
}
