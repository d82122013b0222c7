package relay

import "github.com/VictoriaMetrics/metrics"

// No label holds anything that a reader chose.
var (
	openWebSockets = metrics.NewGauge(`evenwire_gateway_flows{transport="websocket"}`, nil)
	openUDPFlows   = metrics.NewGauge(`evenwire_gateway_flows{transport="udp"}`, nil)
	openLinks      = metrics.NewGauge("evenwire_gateway_host_sockets", nil)

	bytesToHosts   = metrics.NewCounter(`evenwire_gateway_relayed_bytes_total{to="host"}`)
	bytesToReaders = metrics.NewCounter(`evenwire_gateway_relayed_bytes_total{to="reader"}`)
	stampedKnocks  = metrics.NewCounter("evenwire_gateway_stamped_knocks_total")
	failovers      = metrics.NewCounter("evenwire_gateway_failovers_total")
	moves          = metrics.NewCounter("evenwire_gateway_moves_total")
	bugsMet        = metrics.NewCounter("evenwire_gateway_flow_bugs_total")

	droppedMalformed = dropped("malformed")
	droppedUnrouted  = dropped("unrouted")
	droppedEarly     = dropped("before-welcome")
	droppedPublic    = dropped("public-over-udp")
	droppedOverRate  = dropped("rate")
	droppedQueueFull = dropped("queue-full")
)

func dropped(cause string) *metrics.Counter {
	return metrics.NewCounter(`evenwire_gateway_dropped_datagrams_total{cause="` + cause + `"}`)
}

func sizeOf(datagrams [][]byte) (bytes int) {
	for _, datagram := range datagrams {
		bytes += len(datagram)
	}
	return bytes
}
