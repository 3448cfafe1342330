// Package deadline gives contexts whose end can be put off while there is progress.
package deadline

import (
	"context"
	"sync"
	"time"
)

type limit struct {
	outer *limit
	mu    sync.Mutex
	end   time.Time
	timer *time.Timer
}

type key struct{}

// After returns a context that ends after d, with the cause context.DeadlineExceeded.
func After(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	l := &limit{end: time.Now().Add(d)}
	l.outer, _ = ctx.Value(key{}).(*limit)
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, key{}, l))
	l.timer = time.AfterFunc(d, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		l.timer.Stop()
		cancel(nil)
	}
}

// Extend puts off each end that [After] has given ctx.
func Extend(ctx context.Context, by time.Duration) {
	for l, _ := ctx.Value(key{}).(*limit); l != nil; l = l.outer {
		l.move(func(end time.Time) time.Time { return end.Add(by) })
	}
}

// Set moves the innermost end that [After] has given ctx to d from now.
func Set(ctx context.Context, d time.Duration) {
	l := ctx.Value(key{}).(*limit)
	l.move(func(time.Time) time.Time { return time.Now().Add(d) })
}

func (l *limit) move(to func(end time.Time) time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end = to(l.end); l.timer.Stop() {
		l.timer.Reset(time.Until(l.end))
	}
}
