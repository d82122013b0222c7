package relay

import (
	"net/netip"
	"slices"
	"time"

	"evenwire.internal/gateway/internal/wire"
)

// This file decides which host a flow has. The host changes only at a knock, because no other host
// could open the tunnel's cells, and it changes for two reasons:
//
//   - The host is in doubt. Knocks then also go to a spare, and the first of the two to answer has
//     the reader. So a host that was only slow keeps its tunnel.
//   - The host has left the route. It goes on with its tunnel, and the reader is asked to knock for
//     a new one when its exchanges have ended.

// A reader that is idle is sent this many notices to move, in case some are lost.
const idleNotices = 3

// chooseHost gives the flow a link for a knock. `hosts` are in the reader's order.
func (f *flow) chooseHost(hosts []netip.AddrPort, wantsNewTunnel bool, now time.Time) (err error) {
	if f.link != nil && f.link.isUnlisted() && wantsNewTunnel {
		f.leaveHost(now)
		moves.Inc()
	}
	if f.link == nil {
		if f.link, err = dial(f, hosts[0], now); err != nil {
			return err
		}
	}
	if f.link.isInDoubt(now) && (f.spare == nil || f.spare.isInDoubt(now)) {
		f.takeNextSpare(hosts, now)
	}
	return nil
}

// Without a socket for a spare the flow goes on as it is, and the next knock tries again.
func (f *flow) takeNextSpare(hosts []netip.AddrPort, now time.Time) {
	others := slices.DeleteFunc(slices.Clone(hosts), func(host netip.AddrPort) bool { return host == f.link.host })
	next := 0
	if f.spare != nil {
		next = slices.Index(others, f.spare.host) + 1
	}
	if len(others) == 0 || f.spare != nil && len(others) == 1 {
		return
	}
	f.dropSpare(now)
	f.spare, _ = dial(f, others[next%len(others)], now)
}

// knockAtSpare sends the spare the knocks among the datagrams, and gives their size.
func (f *flow) knockAtSpare(datagrams [][]byte, now time.Time) (bytes int) {
	if f.spare == nil {
		return 0
	}
	for _, datagram := range datagrams {
		if wire.Kind(datagram[0]) == wire.Knock {
			f.spare.noteKnock(now)
			f.spare.send([][]byte{datagram})
			bytes += len(datagram)
		}
	}
	return bytes
}

// settleOn ends any doubt in favour of the link that has just been heard.
func (f *flow) settleOn(heard *link, now time.Time) {
	if heard == f.spare {
		// The spare's welcome shows that the knock was sound, so the fault is the silent host's.
		f.link.pulse.doubt(now)
		f.link, f.spare = f.spare, f.link
		failovers.Inc()
	}
	f.dropSpare(now)
}

// followHosts notes whether the flow's hosts are still in its service's route.
func (f *flow) followHosts(now time.Time) {
	if f.spare != nil && !slices.Contains(f.service.Addresses, f.spare.host) {
		f.dropSpare(now)
	}
	switch l := f.link; {
	case l == nil:
	case slices.Contains(f.service.Addresses, l.host):
		l.unlisted, l.notices = time.Time{}, 0
	case !l.isWelcomed:
		f.leaveHost(now)
	case !l.isUnlisted():
		l.unlisted = now
	}
}

func (f *flow) urgeMove(now time.Time) {
	switch l := f.link; {
	case l == nil || !l.isUnlisted():
	case now.Sub(l.unlisted) >= leavePatience:
		f.leaveHost(now)
	case l.index != 0 && (l.notices < idleNotices || now.Sub(f.active) < restSilence):
		l.notices++
		if why := f.reader.deliver([][]byte{wire.MoveNotice(l.index)}, now); why != nil {
			f.endLocked(why)
		}
	}
}

func (f *flow) leaveHost(now time.Time) {
	f.dropSpare(now)
	f.release(f.link, now)
	f.link = nil
}

func (f *flow) dropSpare(now time.Time) {
	f.release(f.spare, now)
	f.spare = nil
}

// A host goes on with a schedule after its reader has gone, and the tenant pays for that. So the
// link of a public reader lingers, to count what is still sent. A link to a host that seems to have
// stopped waits a moment too, because a late answer shows that the host is back.
func (f *flow) release(l *link, now time.Time) {
	if l == nil {
		return
	}
	f.relay.ports.keep(l, now)
	switch {
	case f.public != nil && l.isWelcomed:
		l.closeAt(now.Add(lingerSilence))
	case l.pulse.hasStopped.Load():
		l.closeAt(now.Add(hostPatience))
	default:
		l.closeAt(now)
	}
}
