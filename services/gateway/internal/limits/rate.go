package limits

import (
	"time"

	"golang.org/x/time/rate"
)

// Rate is a token bucket. What is drawn from it is drawn from its parent too.
type Rate struct {
	bucket *rate.Limiter
	parent *Rate
}

func NewRate(perSecond float64, burst int, parent *Rate) *Rate {
	return &Rate{rate.NewLimiter(rate.Limit(perSecond), burst), parent}
}

// Has reports whether n tokens are there now, and draws none.
func (r *Rate) Has(n int, now time.Time) bool {
	return r == nil || r.bucket.TokensAt(now) >= float64(n) && r.parent.Has(n, now)
}

// Allow draws n tokens if they are there now.
func (r *Rate) Allow(n int, now time.Time) bool {
	return r == nil || r.bucket.AllowN(now, n) && r.parent.Allow(n, now)
}

// Reserve draws n tokens, and says how long to wait for them.
func (r *Rate) Reserve(n int, now time.Time) (wait time.Duration) {
	if r == nil {
		return 0
	}
	for left := n; left > 0; left -= r.bucket.Burst() {
		wait = r.bucket.ReserveN(now, min(left, r.bucket.Burst())).DelayFrom(now)
	}
	return max(wait, r.parent.Reserve(n, now))
}
