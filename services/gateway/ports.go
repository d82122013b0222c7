package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"evenwire.internal/gateway/internal/udp"
)

// The kernel holds little that is unsent, so a slow reader's backlog stays in its bounded queue.
const unsentBytesMax = 128 << 10

// ports are where the gateway listens. Any may be nil.
type ports struct {
	http, https, admin net.Listener
	udp                *udp.Socket
}

func openPorts(o *options) (*ports, error) {
	p := new(ports)
	return p, errors.Join(
		open("http", o.http, listenTCP, &p.http),
		open("https", o.https, listenTCP, &p.https),
		open("admin", o.admin, listenTCP, &p.admin),
		open("udp", o.udp, udp.Listen, &p.udp),
	)
}

// open takes an endpoint with no host to mean loopback, where Go would listen on every address.
func open[Port any](flag, endpoint string, listen func(string) (Port, error), port *Port) (err error) {
	if endpoint == "" {
		return nil
	}
	if strings.HasPrefix(endpoint, ":") {
		endpoint = "127.0.0.1" + endpoint
	}
	if *port, err = listen(endpoint); err != nil {
		return fmt.Errorf("cannot listen at --%s %s: %w", flag, endpoint, err)
	}
	return nil
}

func listenTCP(endpoint string) (net.Listener, error) {
	// Every connection has a time limit for being idle, so it needs no keep-alive probes.
	config := net.ListenConfig{KeepAlive: -1, Control: limitUnsent}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", endpoint)
}

func limitUnsent(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, unsentBytesMax)
	})
}

// Go has already raised the soft limit to the hard one. A busy reader needs two descriptors.
func checkDescriptors(readers int) {
	var limit unix.Rlimit
	if needed := 2 * uint64(readers); unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Cur < needed {
		slog.Warn("The limit on open files is too low for --sockets busy readers. Raise it, or lower --sockets.",
			"limit", limit.Cur, "needed", needed)
	}
}

func (p *ports) endpoints() map[string]any {
	endpoints := map[string]any{"udp": nil}
	if p.udp != nil {
		endpoints["udp"] = p.udp.Addr().String()
	}
	for name, listener := range map[string]net.Listener{"http": p.http, "https": p.https, "admin": p.admin} {
		if endpoints[name] = nil; listener != nil {
			endpoints[name] = listener.Addr().String()
		}
	}
	return endpoints
}

func addressOf(listener net.Listener) *net.TCPAddr {
	if listener == nil {
		return nil
	}
	return listener.Addr().(*net.TCPAddr)
}
