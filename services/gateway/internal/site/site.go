// Package site answers a browser's HTTP requests: the boot page, the client's files, and refusals.
package site

import (
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"evenwire.internal/gateway/internal/routes"
)

const (
	ownPrefix = "/.evenwire/"
	cellsPath = ownPrefix + "cells"
)

var (
	bootPages   = answers("boot-page")
	clientFiles = answers("file")
	refusals    = answers("refusal")
	redirects   = answers("redirect")

	unknownName   = notice("There is no site at this address.")
	closedService = notice("This site is not public. To read it, you need a client config from its owner.")
	foreignOrigin = notice("Only this site's own pages may open its WebSocket.")
)

func answers(kind string) *metrics.Counter {
	return metrics.NewCounter(`evenwire_gateway_http_answers_total{kind="` + kind + `"}`)
}

func notice(text string) *file {
	page := `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">` +
		"<title>Not available</title><p>" + text + "</p></html>\n"
	return &file{header: pageHeader(), forms: []form{{body: []byte(page)}}}
}

// Site is not behind a ServeMux, which would redirect some paths and so answer them differently.
type Site struct {
	Routes *routes.Table
	Client *Client
	Cells  http.HandlerFunc
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	service := s.Routes.ByName(r.Host)
	wantsCells := r.URL.Path == cellsPath && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
	switch {
	case wantsCells && isOwnOrigin(r):
		s.Cells(w, r)
	case wantsCells:
		refuse(w, r, foreignOrigin, http.StatusForbidden)
	case service == nil:
		refuse(w, r, unknownName, http.StatusNotFound)
	case service.Public == nil:
		refuse(w, r, closedService, http.StatusForbidden)
	default:
		s.servePublic(w, r)
	}
}

func (s *Site) servePublic(w http.ResponseWriter, r *http.Request) {
	name, isOwn := strings.CutPrefix(r.URL.Path, ownPrefix)
	f := s.Client.files[name]
	if !isOwn || f == nil || f == s.Client.boot || r.Method != http.MethodGet && r.Method != http.MethodHead {
		bootPages.Inc()
		// The date's compressed length would be the one thing that varies between boot pages.
		w.Header()["Date"] = nil
		send(w, r, s.Client.boot, http.StatusOK)
		return
	}
	clientFiles.Inc()
	status, etag := http.StatusOK, f.formFor(r.Header.Get("Accept-Encoding")).etag
	if w.Header().Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
		status = http.StatusNotModified
	}
	send(w, r, f, status)
}

// Without this check, any page could spend a service's budget from its visitors' addresses.
// A program such as gpace sends no Origin.
func isOwnOrigin(r *http.Request) bool {
	header := r.Header.Get("Origin")
	if header == "" {
		return true
	}
	origin, err := url.Parse(header)
	return err == nil && routes.Name(origin.Host) == routes.Name(r.Host) &&
		(origin.Scheme == "https" || origin.Scheme == "http" && r.TLS == nil)
}

func refuse(w http.ResponseWriter, r *http.Request, page *file, status int) {
	refusals.Inc()
	send(w, r, page, status)
}

func send(w http.ResponseWriter, r *http.Request, f *file, status int) {
	form := f.formFor(r.Header.Get("Accept-Encoding"))
	header := w.Header()
	maps.Copy(header, f.header)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Vary", "Accept-Encoding")
	header.Set("Content-Length", strconv.Itoa(len(form.body)))
	if form.encoding != "" {
		header.Set("Content-Encoding", form.encoding)
	}
	if r.TLS != nil {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
	w.WriteHeader(status)
	w.Write(form.body)
}

// Redirect sends plain HTTP requests for known names to HTTPS. A request that names no port came
// to port 80, through whatever maps ports, so it is sent to port 443 and not to httpsPort.
func Redirect(table *routes.Table, httpsPort int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if table.ByName(r.Host) == nil {
			refuse(w, r, unknownName, http.StatusNotFound)
			return
		}
		target := url.URL{Scheme: "https", Host: routes.Name(r.Host), Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
		if strings.Contains(r.Host, ":") {
			target.Host = net.JoinHostPort(target.Host, strconv.Itoa(httpsPort))
		}
		redirects.Inc()
		w.Header().Set("Location", target.String())
		w.WriteHeader(http.StatusPermanentRedirect)
	}
}
