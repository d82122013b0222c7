// Package budget counts the bytes that public readers cost each service in a UTC day.
package budget

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"evenwire.internal/gateway/internal/limits"
)

// Past this many shares, the half that have spent least are forgotten.
const sharesMax = 1 << 18

var (
	ErrBudgetSpent = errors.New("the service's daily budget is spent")
	ErrShareSpent  = errors.New("this address has spent its share of the service's daily budget")
)

// Spending is bytes by service ID.
type Spending struct {
	Day   string           `json:"day"`
	Spent map[string]int64 `json:"spent"`
}

// Book holds today's counts. Those of addresses are never saved or reported.
type Book struct {
	sharePercent float64

	mu        sync.Mutex
	day       time.Time
	here      map[string]int64
	elsewhere map[string]int64
	shares    map[share]int64
}

type share struct {
	service string
	network netip.Prefix
}

// Open carries on from what an earlier run saved, if that was today.
func Open(sharePercent float64, saved Spending, now time.Time) *Book {
	b := &Book{sharePercent: sharePercent}
	if b.turnTo(now); saved.Day == b.today() {
		maps.Copy(b.here, saved.Spent)
	}
	return b
}

// Charge counts bytes that have crossed the wire, and says whether more may follow.
// A charge of 0 only asks.
func (b *Book) Charge(service string, budget int64, reader *limits.Address, bytes int, now time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turnTo(now)

	var err error
	for address := reader; address != nil; address = address.Wider {
		key := share{service, address.Network}
		if bytes > 0 {
			b.shares[key] += int64(bytes)
		}
		if float64(b.shares[key]) >= float64(budget)*b.sharePercent/100*float64(address.Weight) {
			err = ErrShareSpent
		}
	}
	if len(b.shares) > sharesMax {
		b.forgetSmallShares()
	}
	if bytes > 0 {
		b.here[service] += int64(bytes)
	}
	if b.here[service]+b.elsewhere[service] >= budget {
		return ErrBudgetSpent
	}
	return err
}

// Here gives what this gateway has relayed today.
func (b *Book) Here(now time.Time) Spending {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turnTo(now)
	return Spending{b.today(), maps.Clone(b.here)}
}

// SetElsewhere takes what the other gateways have relayed. Another day's figures are ignored.
func (b *Book) SetElsewhere(others Spending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if others.Day == b.today() {
		b.elsewhere = others.Spent
	}
}

func (b *Book) today() string { return b.day.Format(time.DateOnly) }

// The day only moves forward, so a clock that is set back across midnight gives no second budget.
func (b *Book) turnTo(now time.Time) {
	if day := now.UTC().Truncate(24 * time.Hour); day.After(b.day) {
		b.day, b.here, b.elsewhere, b.shares = day, map[string]int64{}, nil, map[share]int64{}
	}
}

func (b *Book) forgetSmallShares() {
	median := slices.Sorted(maps.Values(b.shares))[len(b.shares)/2]
	maps.DeleteFunc(b.shares, func(_ share, spent int64) bool { return spent <= median })
}
