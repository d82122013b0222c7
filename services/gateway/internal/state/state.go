// Package state keeps what a gateway needs in order to start again without the control plane.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Folder is a state folder that this process alone uses.
type Folder struct {
	Path string
	lock *os.File
}

// Open makes the folder if it must. Two gateways with one folder would report their spending under
// one ID, and each would hide the other's, so the second is refused.
func Open(path string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state folder: %w", err)
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state folder: %w", err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		lock.Close()
		return nil, fmt.Errorf("another gateway is using %s; give each its own --state", path)
	}
	return &Folder{Path: path, lock: lock}, nil
}

func (f *Folder) Close() error { return f.lock.Close() }

// Load leaves the value alone if there is no such file.
func (f *Folder) Load(name string, value any) error {
	path := filepath.Join(f.Path, name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(text, value)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s; mend or delete it: %w", path, err)
	}
	return nil
}

// Save replaces a file whole, so that a crash leaves the old one or the new one.
func (f *Folder) Save(name string, value any) error {
	path := filepath.Join(f.Path, name)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
