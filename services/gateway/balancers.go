package main

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/pires/go-proxyproto"
)

// balancers are the networks that are trusted to say whom a connection is from. They are a flag.
type balancers []netip.Prefix

func (b *balancers) String() string { return "" }
func (b *balancers) Get() any       { return *b }

func (b *balancers) Set(text string) error {
	*b = nil
	for each := range strings.SplitSeq(text, ",") {
		network, err := netip.ParsePrefix(strings.TrimSpace(each))
		if err != nil {
			return errors.New("it must list networks such as 10.0.0.0/8")
		}
		*b = append(*b, network)
	}
	return nil
}

// listen requires the PROXY protocol of a balancer, and never reads it from anyone else.
func (b balancers) listen(inner net.Listener) net.Listener {
	if len(b) == 0 {
		return inner
	}
	return &proxyproto.Listener{
		Listener:          inner,
		ReadHeaderTimeout: headerPatience,
		ConnPolicy: func(conn proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			from := conn.Upstream.(*net.TCPAddr).AddrPort().Addr().Unmap()
			if slices.ContainsFunc(b, func(network netip.Prefix) bool { return network.Contains(from) }) {
				return proxyproto.REQUIRE, nil
			}
			return proxyproto.SKIP, nil
		},
	}
}
