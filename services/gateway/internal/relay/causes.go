package relay

import (
	"fmt"

	"github.com/VictoriaMetrics/metrics"
	"github.com/gobwas/ws"
)

// A cause is why a flow ended. A WebSocket's reader is told its code and its reason.
type cause struct {
	code   ws.StatusCode
	reason string
	count  *metrics.Counter
}

func (c *cause) Error() string { return c.reason }

func newCause(label string, code ws.StatusCode, reason string) *cause {
	name := fmt.Sprintf("evenwire_gateway_ended_flows_total{cause=%q}", label)
	return &cause{code, reason, metrics.NewCounter(name)}
}

var (
	readerLeft = newCause("reader-left", 1000, "")
	idle       = newCause("idle", 1000, "The socket was idle.")
	stopping   = newCause("stopping", 1001, "The gateway is stopping.")
	badFrame   = newCause("bad-frame", 1002, "A frame broke the rules of WebSocket.")
	badMessage = newCause("bad-message", 1003, "A message must be binary, and hold whole datagrams.")
	stalled    = newCause("stalled", 1008, "The reader did not keep up.")
	tooLarge   = newCause("too-large", 1009, "A message has more than 65,536 bytes.")
	bug        = newCause("bug", 1011, "The gateway met a bug.")
	changed    = newCause("service-changed", 1012, "The service's keys or cell size have changed.")
	overloaded = newCause("overloaded", 1013, "The gateway has no room for another reader.")

	notPublic    = newCause("not-public", 4001, "The service is not public.")
	budgetSpent  = newCause("budget-spent", 4002, "The service's daily budget is spent.")
	shareSpent   = newCause("share-spent", 4003, "This address has spent its share of the daily budget.")
	addressLimit = newCause("address-limit", 4003, "This address has too many sockets.")
	noHost       = newCause("no-host", 4004, "No host runs the service.")

	neverProved = newCause("never-proved", 0, "The UDP flow made no tunnel.")
)
