package relay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/routes"
)

// This holds a frame of a few acknowledgements, which is most of what a reader sends.
const readAhead = 512

// hello is the gateway's first message.
type hello struct {
	CellSize   int        `json:"cell_size"`
	ServiceKey routes.Hex `json:"service_key"`
	Client     string     `json:"client"`
	KeyID      routes.Hex `json:"key_id,omitempty"`
	Key        routes.Hex `json:"key,omitempty"`
}

// A webSocket is a reader whose address TCP has proved.
type webSocket struct {
	conn  net.Conn
	flow  *flow
	queue queue

	writing  sync.Mutex
	isBroken bool // a frame was cut short, so no other can follow

	mu      sync.Mutex
	closing chan struct{} // nil while the socket is open, and closed once the last frame is written
}

// ServeWebSocket takes over a request's connection. A refusal comes after the upgrade, as a close
// code, because a browser does not tell a script the status of a failed upgrade.
func (r *Relay) ServeWebSocket(w http.ResponseWriter, request *http.Request) {
	conn, buffers, _, err := ws.HTTPUpgrader{Timeout: r.Stall}.Upgrade(request, w)
	if err != nil {
		if conn != nil {
			conn.Close()
		}
		return
	}
	early, _ := buffers.Peek(buffers.Reader.Buffered())
	stream := io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn)

	s := &webSocket{conn: conn}
	s.flow = r.newFlow(r.Routes.ByName(request.Host), limits.RemoteIP(conn), s)
	s.flow.name = request.Host
	// A new goroutine lets go of the server's buffers, and of the stack that the handshake grew.
	go s.serve(stream, request.Header.Get("Origin") != "")
}

func (s *webSocket) serve(stream io.Reader, isBrowser bool) {
	openWebSockets.Inc()
	defer openWebSockets.Dec()
	if refusal := s.open(isBrowser); refusal != nil {
		s.flow.end(refusal)
	}
	// Reading goes on until the reader answers the close frame. To close with input unread would
	// reset the connection, which could destroy that frame.
	why := s.read(stream)
	if s.flow.end(why); why != readerLeft {
		io.Copy(io.Discard, stream)
	}
	<-s.closing
	s.conn.Close()
	s.flow.relay.remove(s.flow)
}

func (s *webSocket) open(isBrowser bool) *cause {
	f, service := s.flow, s.flow.service
	switch {
	case service != nil && service.Public == nil && isBrowser:
		return notPublic
	case service == nil || len(service.Addresses) == 0:
		return noHost
	}
	if why := f.takeSocket(time.Now()); why != nil {
		return why
	}
	s.queue = queue{quota: limits.NewQuota(queuedPerSocket, f.address.Queued), stall: f.relay.Stall, write: s.write}
	greeting := hello{CellSize: service.CellSize, ServiceKey: service.Key, Client: f.relay.ClientVersion}
	if service.Public != nil {
		greeting.KeyID, greeting.Key = service.Public.KeyID, service.Public.Key
		if isBrowser {
			f.public = service.Public
		}
	}
	if why := f.charge(0, time.Now()); why != nil {
		return why
	}
	if !f.relay.add(f) {
		return stopping
	}
	text, _ := json.Marshal(greeting)
	s.write(ws.MustCompileFrame(ws.NewTextFrame(text)))
	return nil
}

func (s *webSocket) read(stream io.Reader) *cause {
	// One read can hold thousands of tiny frames, so each frame is charged as a read would be.
	var in *limits.Rate
	if s.flow.address != nil {
		in = s.flow.address.In
	}
	frames := frames{
		onFrame:     func() { time.Sleep(min(in.Reserve(limits.CallCost, time.Now()), closePatience)) },
		onPing:      func(payload []byte) { s.write(ws.MustCompileFrame(ws.NewPongFrame(payload))) },
		onDatagrams: func(datagrams [][]byte) { s.flow.fromReader(datagrams, time.Now()) },
	}
	return frames.read(bufio.NewReaderSize(stream, readAhead))
}

func (s *webSocket) deliver(datagrams [][]byte, now time.Time) *cause {
	return s.queue.add(datagrams, now)
}

func (s *webSocket) write(frame []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.allowWrite() {
		return
	}
	_, err := s.conn.Write(frame)
	if s.isBroken = err != nil; errors.Is(err, os.ErrDeadlineExceeded) {
		s.flow.end(stalled)
	} else if s.isBroken {
		s.flow.end(readerLeft)
	}
}

func (s *webSocket) allowWrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing == nil {
		s.conn.SetWriteDeadline(time.Now().Add(s.flow.relay.Stall))
	}
	return s.closing == nil
}

// close sets the deadline that ends every read and write, and sends the close frame if it can.
func (s *webSocket) close(why *cause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = make(chan struct{})
	s.conn.SetDeadline(time.Now().Add(closePatience))
	go func() {
		defer close(s.closing)
		s.writing.Lock()
		defer s.writing.Unlock()
		if !s.isBroken {
			s.conn.Write(ws.MustCompileFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(why.code, why.reason))))
		}
	}()
}
