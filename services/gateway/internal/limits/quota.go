package limits

import "sync/atomic"

// Quota bounds how many of something are held. What is taken from it is taken from its parent too.
type Quota struct {
	held   atomic.Int64
	max    int64
	parent *Quota
}

func NewQuota(max int, parent *Quota) *Quota {
	return &Quota{max: int64(max), parent: parent}
}

// Take takes one, or nothing if this quota or any above it is used up.
func (q *Quota) Take() bool {
	if q.held.Add(1) > q.max || q.parent != nil && !q.parent.Take() {
		q.held.Add(-1)
		return false
	}
	return true
}

// Give returns one that Take took.
func (q *Quota) Give() {
	for ; q != nil; q = q.parent {
		q.held.Add(-1)
	}
}

func (q *Quota) Held() int { return int(q.held.Load()) }

func (q *Quota) IsUsedUp() bool { return q.held.Load() >= q.max }
