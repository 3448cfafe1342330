package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
)

// kubeadm's schedule.
const (
	defaultInterval = 5 * time.Second
	defaultTimeout  = 5 * time.Minute
)

// Error says why discovery failed.
type Error struct {
	Code kubejoin.Code
	// Retryable reports whether [Discover] would try again.
	Retryable bool
	// Err is the cause. After a timeout it wraps both the last real cause and
	// the context's error.
	Err error
}

// Error returns the code and the cause.
func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Code, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func stop(code kubejoin.Code, err error) *Error { return &Error{Code: code, Err: err} }
func again(code kubejoin.Code, err error) *Error {
	return &Error{Code: code, Retryable: true, Err: err}
}

// Backoff is the schedule of waits between attempts. The zero value is
// kubeadm's: five seconds each time. A longer Retry-After from the server wins.
type Backoff struct {
	// Initial is the first wait. Zero means five seconds.
	Initial time.Duration
	// Factor multiplies each wait to give the next. Below 1 it means 1.
	Factor float64
	// Max is where the waits stop growing. Zero means five seconds, or Initial
	// if that is longer.
	Max time.Duration
	// Jitter lengthens each wait by a random fraction up to this one.
	Jitter float64
}

// FastBackoff starts near 100 ms and grows to kubeadm's five seconds, with
// jitter so that many nodes do not ask at once.
func FastBackoff() Backoff {
	return Backoff{Initial: 90 * time.Millisecond, Factor: 1.4, Max: defaultInterval, Jitter: 0.2}
}

func (b Backoff) delays() wait.DelayFunc {
	initial := cmp.Or(b.Initial, defaultInterval)
	most := cmp.Or(b.Max, max(initial, defaultInterval))
	return wait.Backoff{Duration: min(initial, most), Factor: max(b.Factor, 1), Cap: most, Jitter: b.Jitter,
		Steps: math.MaxInt32}.DelayFunc()
}

// A schedule repeats one fetch.
type schedule struct {
	once    bool
	backoff Backoff
	timeout time.Duration
	logger  *slog.Logger
	onRetry func(*Error)
}

func (s schedule) validate(requestTimeout time.Duration) error {
	if min(s.timeout, s.backoff.Initial, s.backoff.Max, requestTimeout) < 0 {
		return errors.New("discovery: a timeout or a backoff is negative")
	}
	return nil
}

func (s schedule) run(ctx context.Context, attempt func(context.Context) *Error) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.timeout, defaultTimeout))
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	var last *Error
	for attempts, delay := 1, s.backoff.delays(); ; attempts++ {
		failure := attempt(ctx)
		switch {
		case failure == nil:
			return nil
		case !failure.Retryable, s.once && ctx.Err() == nil:
			return failure
		case ctx.Err() != nil: // this attempt was cut short, so the one before knows better
			return gaveUp(ctx, cmp.Or(last, failure), attempts)
		}
		last = failure
		pause := delay()
		if asked := new(*transport.Failure); errors.As(failure, asked) {
			pause = max(pause, (*asked).RetryAfter)
		}
		if s.logger != nil {
			s.logger.InfoContext(ctx, "discovery will try again", "code", failure.Code, "cause", failure.Err.Error(), "wait",
				pause)
		}
		if s.onRetry != nil {
			s.onRetry(failure)
		}
		if apicall.Sleep(ctx, pause) != nil {
			return gaveUp(ctx, last, attempts)
		}
	}
}

func gaveUp(ctx context.Context, last *Error, attempts int) *Error {
	return again(last.Code, fmt.Errorf("%w (gave up at attempt %d: %w)", last.Err, attempts, ctx.Err()))
}
