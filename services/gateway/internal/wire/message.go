package wire

import (
	"encoding/binary"
	"errors"
)

const (
	// MessageMax bounds a WebSocket message, which holds datagrams, each after its length.
	MessageMax = 65536
	LengthSize = 2
)

var ErrBadMessage = errors.New("a message must hold whole datagrams, each after its length")

// Join adds a datagram to a message.
func Join(message, datagram []byte) []byte {
	return append(binary.LittleEndian.AppendUint16(message, uint16(len(datagram))), datagram...)
}

// Split appends a message's datagrams to a list, without copying them.
func Split(datagrams [][]byte, message []byte) ([][]byte, error) {
	for len(message) >= LengthSize {
		size := int(binary.LittleEndian.Uint16(message))
		message = message[LengthSize:]
		if size < AckSize || size > len(message) {
			break
		}
		datagrams, message = append(datagrams, message[:size]), message[size:]
		if len(message) == 0 {
			return datagrams, nil
		}
	}
	return nil, ErrBadMessage
}
