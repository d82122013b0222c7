package control

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"evenwire.internal/gateway/internal/budget"
	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/state"
)

const (
	routesFile    = "routes.json"
	spendingFile  = "spending.json"
	elsewhereFile = "elsewhere.json"

	resolveInterval = 30 * time.Second
)

var (
	lastSync     = metrics.NewGauge("evenwire_gateway_last_sync_timestamp_seconds", nil)
	syncs        = metrics.NewCounter("evenwire_gateway_syncs_total")
	failedSyncs  = metrics.NewCounter("evenwire_gateway_failed_syncs_total")
	failedSaves  = metrics.NewCounter("evenwire_gateway_failed_saves_total")
	serviceCount = metrics.NewGauge("evenwire_gateway_services", nil)
)

type savedRoutes struct {
	Version  string           `json:"version"`
	Services []routes.Service `json:"services"`
	Resolved routes.Resolved  `json:"resolved"`
}

// The ID is saved with the counts, because counts that start again need a new ID.
type savedSpending struct {
	Gateway string `json:"gateway"`
	budget.Spending
}

type syncQuestion struct {
	savedSpending
	Version string `json:"version"`
}

type syncAnswer struct {
	Version        string           `json:"version"`
	Services       []routes.Service `json:"services"` // nil if they are unchanged
	Day            string           `json:"day"`
	SpentElsewhere map[string]int64 `json:"spent_elsewhere"`
}

// Syncer trades spending for routes, and keeps both in the state folder.
type Syncer struct {
	Routes *routes.Table
	Book   *budget.Book
	// OnRoutes is called when new routes are in force.
	OnRoutes func()

	client     *Client
	folder     *state.Folder
	routes     savedRoutes
	spending   savedSpending
	elsewhere  budget.Spending
	resolvedAt time.Time
	onDisk     map[string]any
	isFailing  map[string]bool
}

// NewSyncer puts the last run's routes and spending in force.
func NewSyncer(client *Client, folder *state.Folder, sharePercent float64) (*Syncer, error) {
	s := &Syncer{Routes: new(routes.Table), client: client, folder: folder, onDisk: map[string]any{}, isFailing: map[string]bool{}}
	err := errors.Join(
		folder.Load(routesFile, &s.routes),
		folder.Load(spendingFile, &s.spending),
		folder.Load(elsewhereFile, &s.elsewhere),
	)
	if err != nil {
		return nil, err
	}
	if s.spending.Gateway == "" {
		id := make([]byte, 16)
		rand.Read(id)
		s.spending.Gateway = hex.EncodeToString(id)
	}
	s.Book = budget.Open(sharePercent, s.spending.Spending, time.Now())
	s.Book.SetElsewhere(s.elsewhere)
	if s.routes.Services != nil {
		s.install()
	}
	if err := folder.Save(spendingFile, s.spending); err != nil {
		return nil, fmt.Errorf("cannot write to the state folder: %w", err)
	}
	return s, nil
}

// Run syncs at an interval until the context ends.
func (s *Syncer) Run(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			s.Sync(ctx)
		}
	}
}

// Sync makes one call. If that fails, the routes in force stay in force.
func (s *Syncer) Sync(ctx context.Context) {
	s.spending.Spending = s.Book.Here(time.Now())
	s.save(spendingFile, s.spending)

	var answer syncAnswer
	question := syncQuestion{s.spending, s.routes.Version}
	err := s.client.Call(ctx, http.MethodPost, "/v1/gateway/sync", question, &answer)
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	if s.report("Syncing with the control plane", err, failedSyncs); err == nil {
		// It counts when its routes are in force.
		defer syncs.Inc()
		lastSync.Set(float64(time.Now().Unix()))
		s.elsewhere = budget.Spending{Day: answer.Day, Spent: answer.SpentElsewhere}
		s.Book.SetElsewhere(s.elsewhere)
		s.save(elsewhereFile, s.elsewhere)
	}
	if err == nil && answer.Services != nil {
		s.update(ctx, answer.Version, answer.Services)
	} else if s.routes.Services != nil && time.Since(s.resolvedAt) >= resolveInterval {
		s.update(ctx, s.routes.Version, s.routes.Services)
	}
	if s.routes.Services != nil {
		s.save(routesFile, s.routes)
	}
}

func (s *Syncer) update(ctx context.Context, version string, services []routes.Service) {
	next := savedRoutes{version, services, routes.Resolve(ctx, services, s.routes.Resolved)}
	s.resolvedAt = time.Now()
	if !reflect.DeepEqual(next, s.routes) {
		s.routes = next
		s.install()
		s.OnRoutes()
	}
}

func (s *Syncer) install() {
	s.Routes.Replace(s.routes.Resolved.Apply(s.routes.Services))
	serviceCount.Set(float64(len(s.Routes.All())))
}

func (s *Syncer) save(name string, value any) {
	if reflect.DeepEqual(value, s.onDisk[name]) {
		return
	}
	err := s.folder.Save(name, value)
	if s.report("Saving "+name, err, failedSaves); err == nil {
		s.onDisk[name] = value
	}
}

// report logs when a task begins to fail and when it works again, and not at each attempt.
func (s *Syncer) report(task string, err error, failures *metrics.Counter) {
	wasFailing := s.isFailing[task]
	s.isFailing[task] = err != nil
	switch {
	case err != nil && !wasFailing:
		slog.Warn(task+" failed. The gateway carries on, and will try again.", "error", err)
	case err == nil && wasFailing:
		slog.Info(task + " works again.")
	}
	if err != nil {
		failures.Inc()
	}
}
