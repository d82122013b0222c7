// Package relay carries datagrams between readers and hosts. It can open none of them.
//
// A reader's WebSocket or UDP address has a flow, which decides what may pass. The flow has a link
// to one host: a connected UDP socket of its own, so the kernel sorts the host's answers by reader
// and drops everyone else's. hosts.go says which host that is.
// Every timer of the package is below.
package relay

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/budget"
	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/wire"
)

const (
	// Flows are checked against the clock and the routes this often, and when the routes change.
	reviewInterval = time.Second
	// Datagrams for a WebSocket are gathered for this long, because each message costs a browser time.
	joinInterval = time.Millisecond
	// When a host has answered no knock for this long, another is asked too.
	hostPatience = time.Second
	// The same, for a host that is answering other readers.
	livePatience = 3 * time.Second
	// A host that has left a service's route keeps its readers' tunnels for this long at most.
	leavePatience = 10 * time.Minute
	// A UDP flow must be welcomed within this time.
	proofPatience = 15 * time.Second
	// A host drops a tunnel that has been idle for this long, so its link is of no more use.
	tunnelIdle = 120 * time.Second
	// A link that a public reader has left is counted until its host has been silent for this long.
	lingerSilence = 5 * time.Second
	// A link rests after this long. A client that awaits an answer knocks much sooner.
	restSilence = 5 * time.Second
	// A WebSocket's reader has this long to answer a close frame.
	closePatience = 2 * time.Second
	// A gateway that is stopping ends each flow when it has been quiet for this long.
	stopQuiet = 500 * time.Millisecond
)

// Settings are what a relay is given.
type Settings struct {
	Routes    *routes.Table
	Book      *budget.Book
	Addresses *limits.Addresses

	TagSecret     []byte
	ClientVersion string
	Idle          time.Duration // ends a flow that has carried nothing
	Stall         time.Duration // ends a WebSocket whose reader does not keep up
}

type Relay struct {
	Settings
	ports  ports
	pulses pulses

	mu         sync.Mutex
	flows      map[*flow]struct{}
	isStopping bool
}

func New(settings Settings) *Relay {
	return &Relay{Settings: settings, ports: ports{keptUntil: map[uint16]time.Time{}}, flows: map[*flow]struct{}{}}
}

// Run keeps the timers until the context ends.
func (r *Relay) Run(ctx context.Context) {
	for ticks := time.Tick(reviewInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.Review()
		}
	}
}

// Review brings every flow into line with the routes and the clock.
func (r *Relay) Review() {
	now := time.Now()
	for _, f := range r.snapshot() {
		f.review(now)
	}
	r.pulses.prune(r.Routes)
}

// Stop refuses new flows, and ends each other one at its next pause or at the deadline.
func (r *Relay) Stop(deadline time.Time) {
	r.mu.Lock()
	r.isStopping = true
	r.mu.Unlock()
	for flows := r.snapshot(); len(flows) > 0 && time.Since(deadline) < closePatience; flows = r.snapshot() {
		for _, f := range flows {
			if now := time.Now(); now.After(deadline) || f.quietFor(now) >= stopQuiet {
				f.end(stopping)
			}
		}
		time.Sleep(stopQuiet / 25)
	}
}

func (r *Relay) add(f *flow) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isStopping {
		r.flows[f] = struct{}{}
	}
	return !r.isStopping
}

// remove is for a flow's reader to call, when it has said its last word.
func (r *Relay) remove(f *flow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.flows, f)
}

func (r *Relay) snapshot() []*flow {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.AppendSeq(make([]*flow, 0, len(r.flows)), maps.Keys(r.flows))
}

// A reader has another tag at each service, so that hosts cannot follow it from one to the next.
func (r *Relay) tag(service *routes.Service, reader netip.Prefix) wire.Tag {
	mac := hmac.New(sha256.New, r.TagSecret)
	mac.Write(reader.AppendTo([]byte(service.ID + " ")))
	return wire.Tag(mac.Sum(nil))
}
