package control

import (
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"evenwire.internal/gateway/internal/state"
	"evenwire.internal/gateway/internal/wire"
)

var someRoutes = `{"version": "1", "resolved": {"h:1": ["127.0.0.1:1"]}, "services": [{"id": "a", "names": ["a.example"],
	"cell_size": 1232, "hosts": ["h:1"], "service_key": "` + strings.Repeat("01", 32) + `", "public": null}]}`

func startFrom(t *testing.T, path string, files map[string]string) (*Syncer, error) {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(path, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	folder, err := state.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	return NewSyncer(nil, folder, 10)
}

func TestARestartKeepsTheIDAndTheRoutes(t *testing.T) {
	path := t.TempDir()
	first, _ := startFrom(t, path, nil)
	second, _ := startFrom(t, path, map[string]string{routesFile: someRoutes})
	if first.spending.Gateway != second.spending.Gateway || first.Routes.IsLoaded() {
		t.Error("the ID changed, or routes came from nowhere")
	}
	if got := second.Routes.ByName("a.example").Addresses; len(got) != 1 || got[0].String() != "127.0.0.1:1" {
		t.Errorf("the hosts are %v", got)
	}
}

func TestABrokenFileIsNamed(t *testing.T) {
	_, err := startFrom(t, t.TempDir(), map[string]string{spendingFile: "{"})
	if err == nil || !strings.Contains(err.Error(), spendingFile+"; mend or delete it") {
		t.Errorf("the error is %v", err)
	}
}

// The control plane's answers have the same types as these files.
func FuzzState(f *testing.F) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	f.Add(someRoutes, `{"gateway": "g", "day": "2030-01-02", "spent": {"a": 5}}`)
	f.Add(`{"services": [null, {"cell_size": 256, "service_key": "00", "public": {}}]}`, "null")
	path := f.TempDir()
	f.Fuzz(func(t *testing.T, routes, spending string) {
		s, err := startFrom(t, path, map[string]string{routesFile: routes, spendingFile: spending, elsewhereFile: spending})
		if err != nil {
			return
		}
		for _, service := range s.Routes.All() {
			if s.Routes.ByPin(wire.Pin(service.Key)) == nil || service.CellSize < wire.CellSizeMin {
				t.Fatalf("%v is in force", service)
			}
			if len(service.Addresses) > 0 {
				service.HostsFor(make([]byte, service.CellSize), netip.Prefix{})
			}
			s.Book.Charge(service.ID, 1, nil, 1, time.Now())
		}
	})
}
