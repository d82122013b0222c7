// Package wire knows the little of the protocol that is in the clear. docs/protocol.md has it all.
package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
)

const (
	Version     = 2
	CellSizeMin = 256
	CellSizeMax = 8972
	AckSize     = 128
	KeySize     = 32
	KeyIDSize   = 16

	indexAt     = 8
	headerSize  = 12
	tagSize     = 8
	proofSize   = 16
	trailerSize = tagSize + proofSize
)

// Kind is a datagram's first byte.
type Kind byte

const (
	Malformed Kind = iota
	Knock
	Welcome
	Cell
	Ack
	Move // only a gateway sends it, so KindOf never gives it
)

// Pin is the start of the service key that a client expects.
type Pin [tagSize]byte

// Tag stands for a reader's address, which it does not reveal.
type Tag [tagSize]byte

// KindOf gives Malformed unless the datagram has a size that its kind may have.
func KindOf(datagram []byte, cellSize int) Kind {
	size := len(datagram)
	if size < AckSize || datagram[1] != Version {
		return Malformed
	}
	fits := false
	kind := Kind(datagram[0])
	switch kind {
	case Knock, Welcome:
		fits = size == cellSize || size == CellSizeMin
	case Cell:
		fits = size == cellSize
	case Ack:
		fits = size == AckSize
	}
	if !fits {
		return Malformed
	}
	return kind
}

// PinOf reads the trailer of what may be a knock, before the service and its cell size are known.
func PinOf(datagram []byte) (pin Pin, isKnock bool) {
	if len(datagram) < CellSizeMin || KindOf(datagram, len(datagram)) != Knock {
		return pin, false
	}
	return Pin(datagram[len(datagram)-trailerSize:]), true
}

// KeyID names the key that a knock was made with.
func KeyID(knock []byte) []byte {
	return knock[headerSize:][:KeyIDSize]
}

// Lot is the number by which a client asks for its place among a service's hosts, or 0 for none.
// Stamp overwrites it.
func Lot(knock []byte) byte {
	return knock[len(knock)-proofSize]
}

// Index names a datagram's tunnel. It is 0 in a welcome, and in a knock that asks for a new tunnel.
func Index(datagram []byte) uint32 {
	return binary.LittleEndian.Uint32(datagram[indexAt:])
}

// MoveNotice asks a client to replace its tunnel once its running exchanges have ended.
func MoveNotice(index uint32) []byte {
	notice := make([]byte, AckSize)
	notice[0], notice[1] = byte(Move), Version
	binary.LittleEndian.PutUint32(notice[indexAt:], index)
	return notice
}

// SetTag overwrites a knock's pin, so that a host can tell apart the readers behind one gateway.
func SetTag(knock []byte, tag Tag) {
	copy(knock[len(knock)-trailerSize:], tag[:])
}

// Stamp fills the rest of a knock's trailer, to prove that a gateway is counting this reader.
func Stamp(knock, stampKey []byte) {
	proofAt := len(knock) - proofSize
	mac := hmac.New(sha256.New, stampKey)
	mac.Write(knock[:proofAt])
	copy(knock[proofAt:], mac.Sum(nil))
}
