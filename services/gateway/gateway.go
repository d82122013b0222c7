package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/certs"
	"evenwire.internal/gateway/internal/control"
	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/relay"
	"evenwire.internal/gateway/internal/site"
	"evenwire.internal/gateway/internal/state"
)

// A gateway that is stopping waits this long to report what it last spent.
const lastSyncPatience = time.Second

type gateway struct {
	options *options
	ports   *ports
	syncer  *control.Syncer
	relay   *relay.Relay
	site    *site.Site
	certs   *certs.Source

	servers  []*http.Server // those that readers use
	failures chan error
}

// run serves until the context ends, and then stops in good order.
func run(ctx context.Context, o *options) error {
	folder, err := state.Open(o.state)
	if err != nil {
		return err
	}
	defer folder.Close()
	g, err := assemble(o, folder)
	if err != nil {
		return err
	}
	defer g.certs.Close()
	checkDescriptors(o.limits.Sockets)
	g.serve(ctx)
	g.certs.Manage()
	g.syncer.Sync(ctx)
	json.NewEncoder(os.Stdout).Encode(g.ports.endpoints())

	// The routes and the budget still matter while busy readers finish.
	working, endWork := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() { g.syncer.Run(working, o.syncInterval) })
	workers.Go(func() { g.relay.Run(working) })
	select {
	case <-ctx.Done():
	case err = <-g.failures:
	}
	g.drain()
	endWork()
	workers.Wait()

	last, cancel := context.WithTimeout(context.Background(), lastSyncPatience)
	defer cancel()
	g.syncer.Sync(last)
	return err
}

func assemble(o *options, folder *state.Folder) (*gateway, error) {
	token, tokenErr := o.token()
	roots, rootsErr := control.Roots(o.caFile)
	client, clientErr := o.loadClient()
	ports, portsErr := openPorts(o)
	if err := errors.Join(tokenErr, rootsErr, clientErr, portsErr); err != nil {
		return nil, err
	}
	api := control.NewClient(o.url, o.token, roots)
	syncer, err := control.NewSyncer(api, folder, o.sharePercent)
	if err != nil {
		return nil, err
	}
	g := &gateway{options: o, ports: ports, syncer: syncer, failures: make(chan error, 1)}

	// Gateways that share a token give a reader one tag, so it gains nothing by using several.
	tagSecret := sha256.Sum256([]byte("evenwire reader tags " + token))
	g.relay = relay.New(relay.Settings{
		Routes:        syncer.Routes,
		Book:          syncer.Book,
		Addresses:     limits.NewAddresses(o.limits),
		TagSecret:     tagSecret[:],
		ClientVersion: client.Version,
		Idle:          o.idle,
		Stall:         o.stall,
	})
	g.site = &site.Site{Routes: syncer.Routes, Client: client, Cells: g.relay.ServeWebSocket}
	syncer.OnRoutes = func() {
		g.relay.Review()
		g.certs.Manage()
	}

	settings := o.certs
	settings.HTTP, settings.HTTPS = addressOf(ports.http), addressOf(ports.https)
	settings.Routes, settings.Control, settings.Folder = syncer.Routes, api, folder.Path
	g.certs, err = certs.New(settings)
	return g, err
}

func (g *gateway) serve(running context.Context) {
	var plain http.Handler = g.site
	if listener := g.ports.https; listener != nil {
		server := g.newReadersServer(g.site)
		server.TLSConfig = g.certs.TLSConfig()
		go g.watch(func() error { return server.ServeTLS(g.forReaders(listener), "", "") })
		plain = g.certs.AnswerChallenges(site.Redirect(g.syncer.Routes, addressOf(listener).Port))
	}
	if listener := g.ports.http; listener != nil {
		server := g.newReadersServer(plain)
		go g.watch(func() error { return server.Serve(g.forReaders(listener)) })
	}
	if listener := g.ports.admin; listener != nil {
		server := newServer(adminHandler(running, g.syncer.Routes))
		go g.watch(func() error { return server.Serve(listener) })
	}
	if g.ports.udp != nil {
		go g.relay.ServeUDP(g.ports.udp)
	}
}

func (g *gateway) newReadersServer(handler http.Handler) *http.Server {
	server := newServer(handler)
	g.servers = append(g.servers, server)
	return server
}

func (g *gateway) forReaders(listener net.Listener) net.Listener {
	return g.relay.Addresses.Listen(g.options.balancers.listen(listener))
}

func (g *gateway) watch(serve func() error) {
	if err := serve(); !errors.Is(err, http.ErrServerClosed) {
		g.failures <- err
	}
}

func (g *gateway) drain() {
	deadline := time.Now().Add(g.options.grace)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var servers sync.WaitGroup
	for _, server := range g.servers {
		servers.Go(func() { server.Shutdown(ctx) })
	}
	g.relay.Stop(deadline)
	servers.Wait()
}
