package relay

import (
	"bytes"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/wire"
)

func frame(op ws.OpCode, isLast bool, payload []byte) []byte {
	return ws.MustCompileFrame(ws.MaskFrameWith(ws.NewFrame(op, isLast, payload), [4]byte{1, 2, 3, 4}))
}

type heard struct {
	why              *cause
	datagrams, pings int
}

func hear(stream []byte, isSlow bool) (h heard) {
	f := frames{
		onFrame:     func() {},
		onPing:      func([]byte) { h.pings++ },
		onDatagrams: func(datagrams [][]byte) { h.datagrams += len(datagrams) },
	}
	if isSlow {
		h.why = f.read(iotest.OneByteReader(bytes.NewReader(stream)))
	} else {
		h.why = f.read(bytes.NewReader(stream))
	}
	return h
}

var (
	parcel  = wire.Join(nil, datagram(wire.Ack))
	largest = bytes.Repeat(wire.Join(nil, make([]byte, 254)), 256)
	streams = map[string]struct {
		bytes []byte
		want  heard
	}{
		"whole":   {frame(ws.OpBinary, true, parcel), heard{readerLeft, 1, 0}},
		"largest": {frame(ws.OpBinary, true, largest), heard{readerLeft, 256, 0}},
		"in parts": {slices.Concat(frame(ws.OpBinary, false, parcel[:1]), frame(ws.OpPing, true, nil),
			frame(ws.OpContinuation, true, parcel[1:])), heard{readerLeft, 1, 1}},
		"closed":    {slices.Concat(frame(ws.OpClose, true, nil), frame(ws.OpBinary, true, parcel)), heard{why: readerLeft}},
		"cut short": {frame(ws.OpBinary, true, parcel)[:99], heard{why: readerLeft}},
		"text":      {frame(ws.OpText, true, parcel), heard{why: badMessage}},
		"empty":     {frame(ws.OpBinary, true, nil), heard{why: badMessage}},
		"unmasked":  {ws.MustCompileFrame(ws.NewBinaryFrame(parcel)), heard{why: badFrame}},
		"no start":  {frame(ws.OpContinuation, true, parcel), heard{why: badFrame}},
		"long ping": {frame(ws.OpPing, true, parcel), heard{why: badFrame}},
		"too large": {slices.Concat(frame(ws.OpBinary, false, largest), frame(ws.OpContinuation, true, []byte{0})), heard{why: tooLarge}},
	}
)

func TestFrames(t *testing.T) {
	for name, stream := range streams {
		if got := hear(stream.bytes, false); got != stream.want {
			t.Errorf("%s: %d datagrams and %d pings, then %q", name, got.datagrams, got.pings, got.why)
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, stream := range streams {
		f.Add(stream.bytes[:min(len(stream.bytes), 300)])
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if whole := hear(stream, false); whole != hear(stream, true) || whole.datagrams*wire.AckSize > len(stream) {
			t.Fatal("what is read depends on how it arrives, or is more than was sent")
		}
	})
}
