package relay

import (
	"bytes"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/wire"
)

const (
	// This is 4 MiB, which is more than a browser's window of cells.
	queuedPerSocket = 64
	// One message being written and one being filled need no quota, so no reader is starved.
	queuedFreely = 2
	// Drops that are closer together than this count as one spell of being full.
	fullSpellGap = time.Second
)

// A message has room before its datagrams, so that its frame needs no copy and takes one write.
type message struct {
	memory [ws.MaxHeaderSize + wire.MessageMax]byte
	body   []byte
}

var messages = sync.Pool{New: func() any { return new(message) }}

func newMessage() *message {
	m := messages.Get().(*message)
	m.body = m.memory[ws.MaxHeaderSize:ws.MaxHeaderSize]
	return m
}

func (m *message) fits(datagram []byte) bool {
	return len(m.body)+wire.LengthSize+len(datagram) <= wire.MessageMax
}

func (m *message) frame() []byte {
	header := ws.Header{Fin: true, OpCode: ws.OpBinary, Length: int64(len(m.body))}
	frame := m.memory[ws.MaxHeaderSize-ws.HeaderSize(header) : ws.MaxHeaderSize+len(m.body)]
	ws.WriteHeader(bytes.NewBuffer(frame[:0]), header)
	return frame
}

// A queue holds what waits for one WebSocket. An empty one has no memory and no goroutine.
type queue struct {
	quota *limits.Quota
	stall time.Duration
	write func(frame []byte)

	mu                  sync.Mutex
	waiting             []*message
	held                int // those that wait, and one that is being written
	isDraining          bool
	fullSince, lastDrop time.Time
}

// add drops what does not fit, which the host takes for congestion. It fails if that goes on.
func (q *queue) add(datagrams [][]byte, now time.Time) *cause {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.isDraining {
		q.isDraining = true
		go q.drain()
	}
	for i, datagram := range datagrams {
		m := q.roomFor(datagram)
		if m == nil {
			bytesToReaders.Add(sizeOf(datagrams[:i]))
			droppedQueueFull.Add(len(datagrams) - i)
			return q.noteFull(now)
		}
		m.body = wire.Join(m.body, datagram)
	}
	bytesToReaders.Add(sizeOf(datagrams))
	return nil
}

func (q *queue) roomFor(datagram []byte) *message {
	if count := len(q.waiting); count > 0 && q.waiting[count-1].fits(datagram) {
		return q.waiting[count-1]
	}
	if q.held >= queuedFreely && !q.quota.Take() {
		return nil
	}
	m := newMessage()
	q.held++
	q.waiting = append(q.waiting, m)
	return m
}

func (q *queue) noteFull(now time.Time) *cause {
	if now.Sub(q.lastDrop) > fullSpellGap {
		q.fullSince = now
	}
	if q.lastDrop = now; now.Sub(q.fullSince) >= q.stall {
		return stalled
	}
	return nil
}

// drain writes the first datagrams after a pause at once, and gathers those that follow.
func (q *queue) drain() {
	for m := q.next(); m != nil; m = q.next() {
		q.write(m.frame())
		if isEmpty := q.release(m); isEmpty {
			time.Sleep(joinInterval)
		}
	}
}

func (q *queue) next() *message {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.waiting, q.isDraining = nil, false
		return nil
	}
	m := q.waiting[0]
	q.waiting = q.waiting[1:]
	return m
}

func (q *queue) release(m *message) (isEmpty bool) {
	messages.Put(m)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held--; q.held >= queuedFreely {
		q.quota.Give()
	}
	return q.held == 0
}
