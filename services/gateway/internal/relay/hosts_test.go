package relay

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"evenwire.internal/gateway/internal/routes"
	"evenwire.internal/gateway/internal/wire"
)

const (
	knockInterval = 250 * time.Millisecond
	tunnelIndex   = 0x1234500
)

// A story is a scene on a simulated clock. Its hosts speak only when the test says so.
type story struct {
	*scene
	now time.Time
	// disguise may rewrite each datagram before the flow gets it.
	disguise func(datagram []byte)
}

func newStory(t *testing.T) *story {
	return &story{scene: newScene(t), now: time.Now(), disguise: func([]byte) {}}
}

// neighbour is another reader at the same address, who therefore has the same first host.
func (s *story) neighbour() *story {
	other := &scene{T: s.T, delivered: make(chan wire.Kind, 9)}
	other.flow = s.flow.relay.newFlow(s.flow.service, s.flow.network.Addr(), other)
	other.flow.takeSocket(s.now)
	s.Cleanup(func() { other.flow.end(readerLeft) })
	return &story{scene: other, now: s.now, disguise: s.disguise}
}

func (s *story) made(kind wire.Kind, index uint32) [][]byte {
	made := datagram(kind)
	binary.LittleEndian.PutUint32(made[8:], index)
	s.disguise(made)
	return [][]byte{made}
}

func (s *story) knock(times int, index uint32) {
	for range times {
		s.now = s.now.Add(knockInterval)
		s.flow.fromReader(s.made(wire.Knock, index), s.now)
	}
}

// speak reports whether the reader got the datagram.
func (s *story) speak(from *link, kind wire.Kind) bool {
	index := map[wire.Kind]uint32{wire.Cell: tunnelIndex}[kind]
	s.flow.fromHost(from, s.made(kind, index), s.now)
	return s.took(kind)
}

func (s *story) took(kind wire.Kind) bool {
	return len(s.delivered) > 0 && <-s.delivered == kind
}

func (s *story) connect() *link {
	s.knock(1, 0)
	if !s.speak(s.flow.link, wire.Welcome) || !s.speak(s.flow.link, wire.Cell) {
		s.Fatal("the reader has no tunnel")
	}
	return s.flow.link
}

func (s *story) list(hosts ...netip.AddrPort) {
	service := s.service
	service.Addresses = hosts
	s.flow.relay.Routes.Replace([]routes.Service{service})
	s.flow.review(s.now)
}

func (s *story) otherThan(l *link) netip.AddrPort {
	return s.service.Addresses[1-slices.Index(s.service.Addresses, l.host)]
}

func TestASilentHostLosesItsReaderToOneThatAnswers(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	if s.knock(4, tunnelIndex); s.flow.spare != nil {
		t.Fatal("another host was asked within a second")
	}
	s.knock(1, tunnelIndex)
	if !s.speak(s.flow.spare, wire.Welcome) || s.flow.link.host != s.otherThan(first) {
		t.Fatal("the reader has not moved")
	}
	if s.speak(first, wire.Welcome) || s.flow.spare != nil {
		t.Error("the first host still reaches the reader")
	}
}

func TestASlowHostKeepsItsReader(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	s.knock(20, tunnelIndex)
	spare := s.flow.spare
	if !s.speak(first, wire.Cell) || s.speak(spare, wire.Welcome) || s.flow.link != first {
		t.Error("the reader has lost its tunnel")
	}
}

func TestAReaderWhosePathLosesKnocksKeepsItsHost(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	for range 20 {
		s.knock(1, tunnelIndex)
		s.now = s.now.Add(5 * time.Second)
		if s.knock(1, tunnelIndex); s.flow.spare != nil || !s.speak(first, wire.Welcome) {
			t.Fatal("two knocks put the host in doubt")
		}
	}
}

func TestAHostThatAnswersOthersIsGivenLonger(t *testing.T) {
	s := newStory(t)
	s.connect()
	other, knocks := s.neighbour(), 0
	for other.connect(); s.flow.spare == nil; knocks++ {
		other.now = s.now
		other.speak(other.flow.link, wire.Cell)
		s.knock(1, tunnelIndex)
	}
	s.speak(s.flow.spare, wire.Welcome)
	if other.knock(1, tunnelIndex); knocks != 1+int(livePatience/knockInterval) || other.flow.spare != nil {
		t.Errorf("the reader moved after %d knocks, or took its neighbour along", knocks)
	}
}

func TestLaterReadersDoNotWaitForAStoppedHostUntilItIsBack(t *testing.T) {
	s := newStory(t)
	s.knock(9, 0)
	early := s.neighbour()
	if early.knock(1, 0); early.flow.spare != nil {
		t.Fatal("knocks that no host has welcomed count against a host")
	}
	s.speak(s.flow.spare, wire.Welcome)
	later := s.neighbour()
	later.knock(1, 0)
	stopped := later.flow.link
	if later.flow.spare == nil || !later.speak(later.flow.spare, wire.Welcome) {
		t.Fatal("a new reader waits")
	}
	later.speak(stopped, wire.Welcome)
	last := s.neighbour()
	if last.knock(1, 0); last.flow.spare != nil || last.flow.link.host != stopped.host {
		t.Error("the host is still passed over")
	}
}

func TestAnUnlistedHostKeepsItsTunnelUntilTheReaderWantsANewOne(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	if s.list(s.otherThan(first)); !s.took(wire.Move) {
		t.Fatal("the reader was not asked to move")
	}
	if s.knock(1, tunnelIndex); s.flow.link != first || !s.speak(first, wire.Cell) {
		t.Fatal("the tunnel was cut")
	}
	s.connect()
	if s.flow.review(s.now); s.flow.link.host == first.host || s.took(wire.Move) {
		t.Error("the reader has not moved")
	}
}

func TestNoticesAndAnUnlistedHostsTunnelsEnd(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	s.now = s.now.Add(restSilence)
	for range 2 * idleNotices {
		s.list(s.otherThan(first))
	}
	if len(s.delivered) != idleNotices {
		t.Fatalf("an idle reader got %d notices", len(s.delivered))
	}
	for s.took(wire.Move) {
	}
	for unlisted := s.now; s.flow.link != nil; s.now = s.now.Add(time.Minute) {
		s.speak(first, wire.Cell)
		if s.flow.review(s.now); s.took(wire.Move) != (s.now.Sub(unlisted) < leavePatience) {
			t.Fatalf("a busy reader was treated wrongly after %v", s.now.Sub(unlisted))
		}
	}
}

func TestTheLastAcknowledgementBeforeAMoveReachesTheOldHost(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	s.list(s.otherThan(first))
	s.flow.fromReader(append(s.made(wire.Ack, tunnelIndex), s.made(wire.Knock, 0)...), s.now)
	got := make([]byte, cellSize)
	for host, kinds := range map[netip.AddrPort][]wire.Kind{
		first.host:         {wire.Knock, wire.Ack},
		s.otherThan(first): {wire.Knock},
	} {
		for _, kind := range kinds {
			if _, err := s.hosts[host].Read(got); err != nil || wire.Kind(got[0]) != kind {
				t.Fatalf("%v got kind %d and not %d, with %v", host, got[0], kind, err)
			}
		}
	}
}

func TestAHostThatIsListedAgainKeepsItsReaders(t *testing.T) {
	s := newStory(t)
	first := s.connect()
	s.list(s.otherThan(first))
	s.took(wire.Move)
	s.list(s.service.Addresses...)
	if s.knock(1, 0); s.took(wire.Move) || s.flow.link != first {
		t.Error("the reader was moved")
	}
}

// hostsOver gives a reader's host after each step of a death and a drain. The steps are public.
func hostsOver(s *story) (trace []netip.AddrPort) {
	note := func() { trace = append(trace, s.flow.link.host) }
	s.connect()
	for range 8 {
		if s.knock(1, tunnelIndex); s.flow.spare != nil {
			s.speak(s.flow.spare, wire.Welcome)
			s.speak(s.flow.link, wire.Cell)
		}
		note()
	}
	s.list(s.otherThan(s.flow.link))
	s.took(wire.Move)
	note()
	s.connect()
	note()
	s.flow.end(readerLeft)
	return trace
}

// Every byte that is sealed differs from run to run. The control is a client that draws its lot
// from those bytes, as one would that picked a host by the name that it wants.
func TestNoSecretDecidesAReadersHostOrWhenItChanges(t *testing.T) {
	for _, isLeaky := range []bool{false, true} {
		base := newStory(t)
		base.service.Stateless = true
		var traces [][]netip.AddrPort
		for seed := range byte(32) {
			base.now = base.now.Add(time.Minute)
			base.list(base.service.Addresses...)
			base.flow.relay.pulses.byPost.Clear()
			s, secrets := base.neighbour(), rand.NewChaCha8([32]byte{seed})
			s.service = base.service
			s.disguise = func(datagram []byte) {
				if secrets.Read(datagram[28:]); !isLeaky {
					datagram[len(datagram)-16] = 7
				}
			}
			traces = append(traces, hostsOver(s))
		}
		if changes := len(slices.Compact(slices.Clone(traces[0]))) - 1; changes != 2 {
			t.Fatalf("the host changed %d times", changes)
		}
		if differ := len(slices.CompactFunc(traces, slices.Equal)) > 1; differ != isLeaky {
			t.Errorf("with a leak: %v, the traces differ: %v", isLeaky, differ)
		}
	}
}
