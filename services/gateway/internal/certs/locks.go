package certs

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/control"
)

const (
	// The lock of a gateway that has died is free after this long.
	lease = time.Minute
	// A lock is asked for again after a wait that doubles between these two.
	firstPoll, lastPoll = 250 * time.Millisecond, 30 * time.Second
)

// locks are leases from the control plane, which are renewed for as long as they are held.
type locks struct {
	api  *control.Client
	held sync.Map // a name's func() error, which releases it
}

func (l *locks) Lock(ctx context.Context, name string) error {
	holder := rand.Text()
	for wait := firstPoll; ; wait = min(2*wait, lastPoll) {
		isHeld, err := l.ask(ctx, name, holder, lease)
		if err != nil {
			return err
		}
		if isHeld {
			l.held.Store(name, l.keep(name, holder))
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

func (l *locks) Unlock(_ context.Context, name string) error {
	if release, isHeld := l.held.LoadAndDelete(name); isHeld {
		return release.(func() error)()
	}
	return nil
}

func (l *locks) keep(name, holder string) (release func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	released := make(chan error)
	go func() {
		for ticks := time.Tick(lease / 3); ; {
			select {
			case <-ticks:
				l.ask(ctx, name, holder, lease)
			case <-ctx.Done():
				_, err := l.ask(context.Background(), name, holder, 0)
				released <- err
				return
			}
		}
	}()
	return func() error {
		cancel()
		return <-released
	}
}

func (l *locks) ask(ctx context.Context, name, holder string, duration time.Duration) (bool, error) {
	var answer struct{ Held bool }
	question := map[string]any{"name": name, "holder": holder, "seconds": int(duration.Seconds())}
	err := l.api.Call(ctx, http.MethodPost, "/v1/gateway/locks", question, &answer)
	return answer.Held, err
}
