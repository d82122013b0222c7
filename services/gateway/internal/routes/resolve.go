package routes

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

const lookupTimeout = 2 * time.Second

// Resolved maps each host's endpoint to its addresses. Names are looked up when routes arrive, so
// that no reader waits for DNS and no stranger can cause a query.
type Resolved map[string][]netip.AddrPort

// Resolve looks up every host at once. One whose lookup fails keeps the addresses that it had.
func Resolve(ctx context.Context, services []Service, before Resolved) Resolved {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var endpoints []string
	for _, service := range services {
		endpoints = append(endpoints, service.Hosts...)
	}
	slices.Sort(endpoints)

	var mu sync.Mutex
	var lookups sync.WaitGroup
	resolved := Resolved{}
	for _, endpoint := range slices.Compact(endpoints) {
		lookups.Go(func() {
			addresses, err := lookUp(ctx, endpoint)
			if err != nil {
				slog.Warn("A host's name does not resolve.", "host", endpoint, "error", err)
				addresses = before[endpoint]
			}
			mu.Lock()
			defer mu.Unlock()
			resolved[endpoint] = addresses
		})
	}
	lookups.Wait()
	return resolved
}

// Apply gives copies of the services, with their addresses.
func (r Resolved) Apply(services []Service) []Service {
	services = slices.Clone(services)
	for i := range services {
		var addresses []netip.AddrPort
		for _, endpoint := range services[i].Hosts {
			addresses = append(addresses, r[endpoint]...)
		}
		slices.SortFunc(addresses, netip.AddrPort.Compare)
		services[i].Addresses = slices.Compact(addresses)
	}
	return services
}

func lookUp(ctx context.Context, endpoint string) ([]netip.AddrPort, error) {
	host, digits, err := net.SplitHostPort(endpoint)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, err
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	addresses := make([]netip.AddrPort, len(found))
	for i, address := range found {
		addresses[i] = netip.AddrPortFrom(address.Unmap(), uint16(port))
	}
	return addresses, err
}
