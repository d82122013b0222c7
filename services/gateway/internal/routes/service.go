// Package routes says which service a name or a knock is for, and which hosts run it.
package routes

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"evenwire.internal/gateway/internal/wire"
)

// Service is as the control plane describes it. It never changes once it is in a Table.
type Service struct {
	ID       string   `json:"id"`
	Names    []string `json:"names"`
	CellSize int      `json:"cell_size"`
	Key      Hex      `json:"service_key"`
	Hosts    []string `json:"hosts"`
	Public   *Public  `json:"public"`
	// Stateless hosts keep nothing of a reader, such as a login, so any of them will do.
	Stateless bool `json:"stateless"`

	// Addresses are what Hosts resolved to. Cells go nowhere else.
	Addresses []netip.AddrPort `json:"-"`
}

// Public is what lets readers without a key of their own use a service.
type Public struct {
	KeyID      Hex   `json:"key_id"`
	Key        Hex   `json:"key"`
	StampKey   Hex   `json:"stamp_key"`
	DailyBytes int64 `json:"daily_bytes"`
}

// Hex is bytes that JSON holds as hexadecimal digits.
type Hex []byte

func (h Hex) MarshalText() ([]byte, error) {
	return hex.AppendEncode(nil, h), nil
}

func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

func (s *Service) check() error {
	switch p := s.Public; {
	case s.CellSize < wire.CellSizeMin || s.CellSize > wire.CellSizeMax:
		return fmt.Errorf("no cell has %d bytes", s.CellSize)
	case len(s.Key) != wire.KeySize:
		return errors.New("its service key has the wrong length")
	case p == nil:
		return nil
	case len(p.KeyID) != wire.KeyIDSize || len(p.Key) != wire.KeySize || len(p.StampKey) == 0:
		return errors.New("a part of its public key has the wrong length")
	}
	return nil
}

// IsPublicKnock reports whether a knock was made with the key that everyone may know.
func (s *Service) IsPublicKnock(knock []byte) bool {
	return s.Public != nil && bytes.Equal(wire.KeyID(knock), s.Public.KeyID)
}

// HostsFor gives the hosts in the order that a reader tries them. It reads only the reader's address
// and what a knock has in the clear, so the choice can show no secret.
//
// The order is a rendezvous hash. So every gateway sends a reader to the host that has its tunnel
// and its login, and a host that comes or goes moves only its own share of the readers.
func (s *Service) HostsFor(knock []byte, reader netip.Prefix) []netip.AddrPort {
	if len(s.Addresses) == 1 {
		return s.Addresses
	}
	seed := s.seedOf(knock, reader)
	rank := func(host netip.AddrPort) uint64 {
		sum := sha256.Sum256(host.AppendTo(slices.Concat(seed, []byte{' '})))
		return binary.LittleEndian.Uint64(sum[:])
	}
	return slices.SortedFunc(slices.Values(s.Addresses), func(a, b netip.AddrPort) int {
		return cmp.Compare(rank(a), rank(b))
	})
}

// A lot tells apart the readers of one address or key. But a client draws another whenever it
// starts, so a service whose hosts keep logins must go by what lasts.
func (s *Service) seedOf(knock []byte, reader netip.Prefix) []byte {
	switch lot := wire.Lot(knock); {
	case s.Stateless && lot != 0:
		return []byte{lot}
	case s.IsPublicKnock(knock):
		return reader.AppendTo(nil)
	}
	return wire.KeyID(knock)
}
