package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/VictoriaMetrics/metrics"

	"evenwire.internal/gateway/internal/routes"
)

// Readiness does not depend on the control plane, or its outage would take every gateway away.
func adminHandler(running context.Context, table *routes.Table) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case running.Err() != nil:
			http.Error(w, "The gateway is stopping.", http.StatusServiceUnavailable)
		case !table.IsLoaded():
			http.Error(w, "The gateway has not yet had routes from the control plane.", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	metrics.ExposeMetadata(true)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		metrics.WritePrometheus(w, true)
		metrics.WriteFDMetrics(w)
	})
	return mux
}
