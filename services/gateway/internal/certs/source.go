// Package certs finds the certificate for each name, in the operator's file or by ACME.
package certs

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/mholt/acmez/v3"

	"evenwire.internal/gateway/internal/control"
	"evenwire.internal/gateway/internal/routes"
)

var errUnknownName = errors.New("no service has that name")

type Settings struct {
	CertFile, KeyFile        string
	Directory, Email, CAFile string

	HTTP, HTTPS *net.TCPAddr // where the gateway listens; HTTP may be nil
	Routes      *routes.Table
	Control     *control.Client
	Folder      string
}

// Source prefers the file where it fits. So a wildcard can cover the operator's domain, which keeps
// services' names out of the public logs of certificates, while ACME covers tenants' own domains.
type Source struct {
	routes *routes.Table
	file   *filePair // either may be nil
	acme   *manager
}

func New(settings Settings) (s *Source, err error) {
	s = &Source{routes: settings.Routes}
	if settings.CertFile != "" {
		s.file, err = openFilePair(settings.CertFile, settings.KeyFile)
	}
	if err == nil && settings.Directory != "" {
		s.acme, err = newManager(settings)
	}
	return s, err
}

func (s *Source) TLSConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: s.certificateFor,
		NextProtos:     []string{"http/1.1", acmez.ACMETLS1Protocol},
		// A message is of no use until it is whole, so small first records would only add writes.
		DynamicRecordSizingDisabled: true,
	}
}

func (s *Source) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := routes.Name(hello.ServerName)
	switch {
	case s.acme == nil || s.file.covers(name):
		return s.file.current(), nil
	case s.routes.ByName(name) == nil:
		return nil, errUnknownName
	}
	return s.acme.certificateFor(name, hello)
}

// Manage follows a change of routes. A public service's certificate is ordered at once. Another's
// waits for a first handshake, because few are ever needed and a CA limits how many it issues.
func (s *Source) Manage() {
	if s.acme == nil {
		return
	}
	s.acme.dropUnless(func(name string) bool { return s.routes.ByName(name) != nil })
	for _, service := range s.routes.All() {
		for _, name := range service.Names {
			if name = routes.Name(name); service.Public != nil && !s.file.covers(name) {
				s.acme.want(name)
			}
		}
	}
}

// AnswerChallenges answers ACME's HTTP challenges, whichever gateway placed the order.
func (s *Source) AnswerChallenges(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.acme == nil || s.routes.ByName(r.Host) == nil || !s.acme.issuer.HandleHTTPChallenge(w, r) {
			next.ServeHTTP(w, r)
		}
	}
}

// Close abandons any orders, and gives up their locks.
func (s *Source) Close() {
	if s.acme != nil {
		s.acme.close()
	}
}
