package relay

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gobwas/ws"

	"evenwire.internal/gateway/internal/limits"
	"evenwire.internal/gateway/internal/wire"
)

func TestTheFirstCellLeavesAtOnceAndTheNextAreJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counts []int
		q := queue{quota: limits.NewQuota(9, nil), write: func(written []byte) {
			datagrams, _ := wire.Split(nil, ws.MustReadFrame(bytes.NewReader(written)).Payload)
			counts = append(counts, len(datagrams))
		}}
		for range 61 {
			q.add([][]byte{datagram(wire.Cell)}, time.Now())
			synctest.Wait()
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if !slices.Equal(counts, []int{1, 53, 7}) || q.isDraining {
			t.Errorf("the messages hold %v", counts)
		}
	})
}

func TestAQueueThatStaysFullIsBoundedAndThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unblocked, began := make(chan struct{}), time.Now()
		q := queue{quota: limits.NewQuota(3, nil), stall: 15 * time.Second, write: func([]byte) { <-unblocked }}
		for q.add(slices.Repeat([][]byte{datagram(wire.Cell)}, 500), time.Now()) != stalled {
			time.Sleep(time.Second)
		}
		if took := time.Since(began); took != q.stall || q.held != 3+queuedFreely {
			t.Errorf("it held %d messages for %v", q.held, took)
		}
		close(unblocked)
		time.Sleep(time.Second)
		if q.quota.Held() != 0 {
			t.Errorf("its quota still has %d taken", q.quota.Held())
		}
	})
}
