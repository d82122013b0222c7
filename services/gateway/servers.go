package main

import (
	"log"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

const (
	headerPatience = 10 * time.Second
	// A slow link has this long for one of the client's files.
	answerPatience = 2 * time.Minute
	keepAlive      = time.Minute
	headerBytesMax = 32 << 10
)

var serverErrors = metrics.NewCounter("evenwire_gateway_http_errors_total")

func newServer(handler http.Handler) *http.Server {
	// A browser holds a WebSocket back while it learns whether a server's HTTP/2 could carry it.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Server{
		Handler:                      reportPanics(handler),
		DisableGeneralOptionsHandler: true,
		ReadTimeout:                  headerPatience,
		WriteTimeout:                 answerPatience,
		IdleTimeout:                  keepAlive,
		MaxHeaderBytes:               headerBytesMax,
		ErrorLog:                     log.New(errorCounter{}, "", 0),
		Protocols:                    &protocols,
	}
}

// net/http's own messages name readers' addresses, so they are counted and not kept.
type errorCounter struct{}

func (errorCounter) Write(message []byte) (int, error) {
	serverErrors.Inc()
	return len(message), nil
}

// reportPanics keeps a bug from vanishing with net/http's messages.
func reportPanics(handler http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				slog.Error("A request met a bug.", "stack", string(debug.Stack()))
				panic(http.ErrAbortHandler)
			}
		}()
		handler.ServeHTTP(w, r)
	}
}
