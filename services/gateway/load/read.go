package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/udp"
	"evenwire.internal/gateway/internal/wire"
)

const (
	// Cells in flight. A datagram's window fits Linux's default socket buffer, which nginx keeps.
	streamWindow, datagramWindow = 256, 64
	warmUp                       = 500 * time.Millisecond
	lossPatience                 = 200 * time.Millisecond
	readSize                     = 128 << 10
)

var (
	ways    = map[string]func(endpoint string){"wss": readWebSocket, "tls": readStream, "udp": readDatagrams}
	arrived atomic.Int64
)

func read(way func(string), endpoint string, streams, seconds int) {
	for range streams {
		go way(endpoint)
	}
	time.Sleep(warmUp)
	before := arrived.Load()
	time.Sleep(time.Duration(seconds) * time.Second)
	fmt.Println(arrived.Load() - before)
}

// keepFull opens a window, and then acknowledges what arrives. It ends when receive gives nothing.
func keepFull(window int, receive func() (bytes int), acknowledge func(count int)) {
	for owed := window * cellSize; ; {
		if count := owed / (cellsPerAck * cellSize); count > 0 {
			acknowledge(count)
			owed %= cellsPerAck * cellSize
		}
		bytes := receive()
		if bytes == 0 {
			return
		}
		arrived.Add(int64(bytes))
		owed += bytes
	}
}

func dialTLS(endpoint string) *tls.Conn {
	return must(tls.Dial("tcp", endpoint, &tls.Config{InsecureSkipVerify: true}))
}

// Like readWebSocket, it acknowledges after each message's worth of cells.
func readStream(endpoint string) {
	conn, buffer := dialTLS(endpoint), make([]byte, readSize)
	keepFull(streamWindow,
		func() int { return must(io.ReadAtLeast(conn, buffer, wire.MessageMax)) },
		func(count int) { must(conn.Write(bytes.Repeat(ack, count))) })
}

func readWebSocket(endpoint string) {
	conn, buffer := dialTLS(endpoint), make([]byte, readSize)
	var stream io.Reader = conn
	early, _, err := ws.Dialer{}.Upgrade(conn, &url.URL{Host: "localhost", Path: "/.evenwire/cells"})
	if must(early, err) != nil {
		stream = early
	}
	stream = bufio.NewReaderSize(stream, ws.MaxHeaderSize)
	receive := func() int {
		size := must(ws.ReadHeader(stream)).Length
		return must(io.ReadFull(stream, buffer[:size])) / (wire.LengthSize + cellSize) * cellSize
	}
	send := func(datagram []byte, count int) {
		parcel := bytes.Repeat(wire.Join(nil, datagram), count)
		must(conn.Write(ws.MustCompileFrame(ws.MaskFrameInPlace(ws.NewBinaryFrame(parcel)))))
	}
	receive()
	send(knock, 1)
	receive()
	keepFull(streamWindow, receive, func(count int) { send(ack, count) })
}

func readDatagrams(endpoint string) {
	socket := must(udp.Dial(netip.AddrPort{}, netip.MustParseAddrPort(endpoint)))
	receive := func() (bytes int) {
		socket.SetReadDeadline(time.Now().Add(lossPatience))
		for bytes == 0 && socket.Receive(func(_ udp.Peer, run [][]byte) { bytes += len(run) * cellSize }) == nil {
		}
		return bytes
	}
	// A knock with another key ID than zeros is not a public one, which UDP would not take.
	keyed := bytes.Clone(knock)
	keyed[12] = 1
	for socket.Send(udp.Peer{}, [][]byte{keyed}); receive() == 0; socket.Send(udp.Peer{}, [][]byte{keyed}) {
	}
	for {
		keepFull(datagramWindow, receive, func(count int) { socket.Send(udp.Peer{}, times(ack, count)) })
	}
}
