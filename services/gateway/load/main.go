// Load is both ends of bench/gateway.py's streams, which are far cheaper than HyPace and a client.
//
//	load host ENDPOINT                      answers each acknowledgement with 16 cells, by TCP and UDP
//	load read WAY ENDPOINT STREAMS SECONDS  prints the bytes of cells that arrived; WAY is wss, tls or udp
//
// The datagrams have the sizes and types of real ones, and nothing else. The service's key is zeros.
package main

import (
	"bytes"
	"log"
	"os"
	"slices"
	"strconv"

	"evenwire.internal/gateway/internal/wire"
)

const (
	cellSize    = 1232
	cellsPerAck = 16
)

var (
	knock   = datagram(wire.Knock, cellSize)
	welcome = datagram(wire.Welcome, cellSize)
	cell    = datagram(wire.Cell, cellSize)
	ack     = datagram(wire.Ack, wire.AckSize)
)

func datagram(kind wire.Kind, size int) []byte {
	return append([]byte{byte(kind), wire.Version}, bytes.Repeat([]byte{0}, size-2)...)
}

func times(datagram []byte, count int) [][]byte { return slices.Repeat([][]byte{datagram}, count) }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	switch a := os.Args; {
	case len(a) == 3 && a[1] == "host":
		host(a[2])
	case len(a) == 6 && a[1] == "read" && ways[a[2]] != nil:
		read(ways[a[2]], a[3], must(strconv.Atoi(a[4])), must(strconv.Atoi(a[5])))
	default:
		log.Fatal("say host ENDPOINT, or read WAY ENDPOINT STREAMS SECONDS")
	}
}
