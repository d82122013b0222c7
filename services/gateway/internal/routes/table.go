package routes

import (
	"log/slog"
	"net"
	"strings"
	"sync/atomic"

	"evenwire.internal/gateway/internal/wire"
)

// Table holds the routes in force. Its zero value has none, and reading it takes no lock.
type Table struct {
	current atomic.Pointer[index]
}

type index struct {
	all    []*Service
	byID   map[string]*Service
	byName map[string]*Service
	byPin  map[wire.Pin]*Service
}

// Replace puts new routes in force. One faulty service does not keep the others out.
func (t *Table) Replace(services []Service) {
	next := &index{
		byID:   map[string]*Service{},
		byName: map[string]*Service{},
		byPin:  map[wire.Pin]*Service{},
	}
	for _, service := range services {
		if err := service.check(); err != nil {
			slog.Warn("A service is left out of the routes.", "service", service.ID, "error", err)
			continue
		}
		next.all = append(next.all, &service)
		next.byID[service.ID] = &service
		next.byPin[wire.Pin(service.Key)] = &service
		for _, name := range service.Names {
			next.byName[Name(name)] = &service
		}
	}
	t.current.Store(next)
}

// IsLoaded reports whether there have ever been routes, even an empty list of them.
func (t *Table) IsLoaded() bool { return t.current.Load() != nil }

func (t *Table) All() []*Service             { return t.index().all }
func (t *Table) ByID(id string) *Service     { return t.index().byID[id] }
func (t *Table) ByName(host string) *Service { return t.index().byName[Name(host)] }
func (t *Table) ByPin(pin wire.Pin) *Service { return t.index().byPin[pin] }

func (t *Table) index() *index {
	if current := t.current.Load(); current != nil {
		return current
	}
	return &index{}
}

// Name gives a host without its port, capitals and final dot.
func Name(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
