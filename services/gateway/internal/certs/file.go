package certs

import (
	"crypto/tls"
	"fmt"
	"sync"
	"time"
)

const rereadInterval = time.Second

// A filePair is a certificate and its key, which something else renews.
type filePair struct {
	certFile, keyFile string

	mu          sync.Mutex
	certificate *tls.Certificate
	readAt      time.Time
}

func openFilePair(certFile, keyFile string) (*filePair, error) {
	f := &filePair{certFile: certFile, keyFile: keyFile}
	if err := f.read(); err != nil {
		return nil, fmt.Errorf("cannot use --cert-file with --key-file: %w", err)
	}
	return f, nil
}

func (f *filePair) read() error {
	f.readAt = time.Now()
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err == nil {
		f.certificate = &certificate
	}
	return err
}

// current keeps the old pair while the files are unreadable, or only one has been replaced.
func (f *filePair) current() *tls.Certificate {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) >= rereadInterval && f.read() != nil {
		failures.Inc()
	}
	return f.certificate
}

func (f *filePair) covers(name string) bool {
	return f != nil && f.current().Leaf.VerifyHostname(name) == nil
}
