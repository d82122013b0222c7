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

// HostAfter gives the host that a reader tries after another, or first if that is not the service's.
//
// The order is a rendezvous hash. So every gateway sends a reader to the host that has its tunnel
// and its login, and a host that comes or goes moves only its own share of the readers.
func (s *Service) HostAfter(tried netip.AddrPort, reader netip.Prefix) netip.AddrPort {
	if len(s.Addresses) == 1 {
		return s.Addresses[0]
	}
	rank := func(host netip.AddrPort) uint64 {
		sum := sha256.Sum256(host.AppendTo(append(reader.AppendTo(nil), ' ')))
		return binary.LittleEndian.Uint64(sum[:])
	}
	hosts := slices.SortedFunc(slices.Values(s.Addresses), func(a, b netip.AddrPort) int {
		return cmp.Compare(rank(a), rank(b))
	})
	return hosts[(slices.Index(hosts, tried)+1)%len(hosts)]
}
