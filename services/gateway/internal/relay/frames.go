package relay

import (
	"errors"
	"io"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"evenwire.internal/gateway/internal/wire"
)

// frames reads a reader's side of a WebSocket. It holds a buffer only while a message arrives.
type frames struct {
	source    wsutil.Reader
	datagrams [][]byte

	onFrame     func()
	onPing      func(payload []byte)
	onDatagrams func(datagrams [][]byte)
}

// read runs until the stream ends or breaks a rule, and says which.
func (f *frames) read(stream io.Reader) *cause {
	f.source = wsutil.Reader{
		Source:         stream,
		State:          ws.StateServerSide,
		MaxMessageSize: wire.MessageMax,
		OnIntermediate: f.control,
		OnContinuation: func(ws.Header, io.Reader) error { f.onFrame(); return nil },
	}
	for {
		if err := f.next(); err != nil {
			return causeOf(err)
		}
	}
}

func (f *frames) next() error {
	header, err := f.source.NextFrame()
	switch {
	case err != nil:
		return err
	case header.OpCode.IsControl():
		return f.control(header, &f.source)
	case header.OpCode != ws.OpBinary:
		return badMessage
	}
	f.onFrame()
	return f.message()
}

func (f *frames) message() error {
	m := newMessage()
	defer messages.Put(m)
	// The memory is larger than any message, so a read always has room to report the end.
	size := 0
	for err := error(nil); err != io.EOF; {
		var n int
		if n, err = f.source.Read(m.memory[size:]); err != nil && err != io.EOF {
			return err
		}
		size += n
	}
	datagrams, err := wire.Split(f.datagrams[:0], m.memory[:size])
	if err != nil {
		return badMessage
	}
	f.onDatagrams(datagrams)
	clear(datagrams)
	f.datagrams = datagrams
	return nil
}

func (f *frames) control(header ws.Header, body io.Reader) error {
	f.onFrame()
	payload, err := io.ReadAll(body)
	switch {
	case err != nil:
		return err
	case header.OpCode == ws.OpClose:
		return readerLeft
	case header.OpCode == ws.OpPing:
		f.onPing(payload)
	}
	return nil
}

func causeOf(err error) *cause {
	if why, ok := errors.AsType[*cause](err); ok {
		return why
	}
	if _, ok := errors.AsType[ws.ProtocolError](err); ok || errors.Is(err, ws.ErrHeaderLengthMSB) {
		return badFrame
	}
	if errors.Is(err, wsutil.ErrMessageTooLarge) {
		return tooLarge
	}
	return readerLeft
}
