package main

import (
	"bytes"
	"fmt"
	"net"

	"evenwire.internal/gateway/internal/udp"
	"evenwire.internal/gateway/internal/wire"
)

func host(endpoint string) {
	socket, listener := must(udp.Listen(endpoint)), must(net.Listen("tcp", endpoint))
	fmt.Println("ready")
	go func() {
		for {
			go answerStream(must(listener.Accept()))
		}
	}()
	for {
		socket.Receive(func(from udp.Peer, datagrams [][]byte) {
			if wire.Kind(datagrams[0][0]) == wire.Knock {
				socket.Send(from, [][]byte{welcome})
			} else {
				socket.Send(from, times(cell, cellsPerAck*len(datagrams)))
			}
		})
	}
}

var windowOfCells = bytes.Repeat(cell, streamWindow)

func answerStream(conn net.Conn) {
	defer conn.Close()
	acks := make([]byte, streamWindow/cellsPerAck*len(ack))
	for unanswered := 0; ; unanswered %= len(ack) {
		n, err := conn.Read(acks)
		if err != nil {
			return
		}
		unanswered += n
		conn.Write(windowOfCells[:unanswered/len(ack)*cellsPerAck*cellSize])
	}
}
