package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"

	"evenwire.internal/gateway/internal/control"
)

const (
	// A handshake waits this long for a certificate that is on its way.
	handshakePatience = 8 * time.Second
	// CertMagic spaces out its own calls to the CA. This is for failures of the store.
	retryInterval = 10 * time.Second
	renewalCheck  = time.Minute
	cleanInterval = time.Hour
)

var (
	failures = metrics.NewCounter("evenwire_gateway_certificate_failures_total")
	awaited  = metrics.NewGauge("evenwire_gateway_certificates_awaited", nil)
)

// A manager has CertMagic get and renew certificates. A name gets one series of attempts, with
// growing waits, so no number of handshakes can use up the CA's allowance.
type manager struct {
	cache  *certmagic.Cache
	shared *certmagic.Config // works from the control plane's store
	local  *certmagic.Config // only loads the state folder's copies
	issuer *certmagic.ACMEIssuer

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	orders map[string]*order
}

type order struct {
	done   chan struct{}
	cancel context.CancelFunc
}

func newManager(settings Settings) (*manager, error) {
	roots, err := control.Roots(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--acme-ca-file: %w", err)
	}
	m := &manager{orders: map[string]*order{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert:   func(certmagic.Certificate) (*certmagic.Config, error) { return m.shared, nil },
		RenewCheckInterval: renewalCheck,
		Logger:             logger,
	})
	copies := &certmagic.FileStorage{Path: filepath.Join(settings.Folder, "acme")}
	m.shared, m.local = m.newConfig(newStore(settings.Control, copies)), m.newConfig(copies)

	// CertMagic finds these ports taken, and so leaves the challenges to the gateway's own servers.
	template := certmagic.ACMEIssuer{
		CA:                   settings.Directory,
		TestCA:               settings.Directory,
		TrustedRoots:         roots,
		Email:                settings.Email,
		Agreed:               true,
		ListenHost:           settings.HTTPS.IP.String(),
		AltTLSALPNPort:       settings.HTTPS.Port,
		DisableHTTPChallenge: settings.HTTP == nil,
		Logger:               logger,
	}
	if settings.HTTP != nil {
		template.AltHTTPPort = settings.HTTP.Port
	}
	m.issuer = certmagic.NewACMEIssuer(m.shared, template)
	m.shared.Issuers = []certmagic.Issuer{m.issuer}
	m.local.Issuers = m.shared.Issuers
	m.workers.Go(m.clean)
	return m, nil
}

func (m *manager) newConfig(storage certmagic.Storage) *certmagic.Config {
	return certmagic.New(m.cache, certmagic.Config{
		Storage:             storage,
		DisableStorageCheck: true,
		OCSP:                certmagic.OCSPConfig{DisableStapling: true},
		Logger:              logger,
		OnEvent: func(_ context.Context, event string, data map[string]any) error {
			switch event {
			case "cert_obtained":
				slog.Info("A certificate was issued.", "name", data["identifier"])
			case "cert_failed":
				failures.Inc()
			}
			return nil
		},
	})
}

func (m *manager) certificateFor(name string, hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if !slices.Contains(hello.SupportedProtos, acmez.ACMETLS1Protocol) {
		select {
		case <-m.want(name).done:
		case <-time.After(handshakePatience):
		}
	}
	return m.shared.GetCertificateWithContext(hello.Context(), hello)
}

func (m *manager) want(name string) *order {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.orders[name] == nil {
		ctx, cancel := context.WithCancel(m.ctx)
		o := &order{make(chan struct{}), cancel}
		m.orders[name] = o
		m.workers.Go(func() {
			defer close(o.done)
			m.obtain(ctx, name)
		})
	}
	return m.orders[name]
}

// obtain ends when the certificate is in the cache, which renews it from then on.
func (m *manager) obtain(ctx context.Context, name string) {
	if _, err := m.local.CacheManagedCertificate(ctx, name); err == nil {
		return
	}
	awaited.Inc()
	defer awaited.Dec()
	for {
		err := m.shared.ObtainCertAsync(ctx, name)
		if err == nil {
			_, err = m.shared.CacheManagedCertificate(ctx, name)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		failures.Inc()
		slog.Warn("A name has no certificate yet.", "name", name, "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

func (m *manager) dropUnless(isWanted func(name string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, o := range m.orders {
		if !isWanted(name) {
			o.cancel()
			delete(m.orders, name)
			m.cache.RemoveManaged([]certmagic.SubjectIssuer{{Subject: name}})
		}
	}
}

// clean deletes the certificates and keys of names that have gone, once they have expired.
func (m *manager) clean() {
	options := certmagic.CleanStorageOptions{Logger: logger, Interval: 24 * time.Hour, ExpiredCerts: true}
	for ticks := time.Tick(cleanInterval); ; {
		select {
		case <-m.ctx.Done():
			return
		case <-ticks:
			certmagic.CleanStorage(m.ctx, m.shared.Storage, options)
			certmagic.CleanStorage(m.ctx, m.local.Storage, options)
		}
	}
}

func (m *manager) close() {
	m.cancel()
	m.cache.Stop()
	m.workers.Wait()
}
