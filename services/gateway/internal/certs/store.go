package certs

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/certmagic"

	"evenwire.internal/gateway/internal/control"
)

const (
	storePath = "/v1/gateway/store"
	// Accounts and challenges are of no use without the control plane, so only these are copied.
	copiedPrefix = "certificates/"
)

// A store is CertMagic's storage, in the control plane. Through it, gateways order each certificate
// once and answer each other's challenges. Each keeps copies, to start again without it.
type store struct {
	*locks
	api    *control.Client
	copies certmagic.Storage
}

type entry struct {
	Value    []byte    `json:"value"`
	Modified time.Time `json:"modified,omitzero"`
}

func newStore(api *control.Client, copies certmagic.Storage) *store {
	return &store{&locks{api: api}, api, copies}
}

func (s *store) call(ctx context.Context, method, key string, question, answer any) error {
	err := s.api.Call(ctx, method, storePath+"?key="+url.QueryEscape(key), question, answer)
	if errors.Is(err, control.ErrNotFound) {
		return fs.ErrNotExist
	}
	return err
}

func (s *store) Store(ctx context.Context, key string, value []byte) error {
	return s.call(ctx, http.MethodPut, key, entry{Value: value}, nil)
}

func (s *store) Load(ctx context.Context, key string) ([]byte, error) {
	var found entry
	err := s.call(ctx, http.MethodGet, key, nil, &found)
	switch {
	case !strings.HasPrefix(key, copiedPrefix):
	case err == nil && s.copies.Store(ctx, key, found.Value) != nil:
		failures.Inc()
	case errors.Is(err, fs.ErrNotExist):
		// A control plane that was restored from a backup may lack what a renewal starts from.
		return s.copies.Load(ctx, key)
	}
	return found.Value, err
}

func (s *store) Delete(ctx context.Context, key string) error {
	return s.call(ctx, http.MethodDelete, key, nil, nil)
}

func (s *store) Exists(ctx context.Context, key string) bool {
	_, err := s.Stat(ctx, key)
	return err == nil
}

func (s *store) Stat(ctx context.Context, key string) (certmagic.KeyInfo, error) {
	var found entry
	err := s.call(ctx, http.MethodGet, key, nil, &found)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = s.List(ctx, key, false)
		return certmagic.KeyInfo{Key: key}, err
	}
	return certmagic.KeyInfo{Key: key, Modified: found.Modified, Size: int64(len(found.Value)), IsTerminal: true}, err
}

// List treats keys as paths, as CertMagic does. The control plane knows only whole keys.
func (s *store) List(ctx context.Context, folder string, recursive bool) ([]string, error) {
	var found struct{ Keys []string }
	err := s.api.Call(ctx, http.MethodGet, storePath+"/keys?prefix="+url.QueryEscape(folder+"/"), nil, &found)
	if err == nil && len(found.Keys) == 0 {
		return nil, fs.ErrNotExist
	}
	if !recursive {
		for i, key := range found.Keys {
			child, _, _ := strings.Cut(strings.TrimPrefix(key, folder+"/"), "/")
			found.Keys[i] = path.Join(folder, child)
		}
	}
	slices.Sort(found.Keys)
	return slices.Compact(found.Keys), err
}
