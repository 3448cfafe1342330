// Package apicall makes client-go calls with timeouts, pages and retries.
package apicall

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http/httptrace"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Default is kubeadm's limit for one request.
const Default = 10 * time.Second

// Limit returns Default, unless ctx has a deadline, which then rules alone.
func Limit(ctx context.Context) time.Duration {
	if _, bounded := ctx.Deadline(); bounded {
		return math.MaxInt64
	}
	return Default
}

// Call runs one request, and ends it when limit has passed since it first asked
// for a connection. Time spent in the client's own rate limiter does not count:
// a deadline would make a busy client fail against a healthy server.
func Call[T any](ctx context.Context, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	if err := ctx.Err(); err != nil { // fake clients do not look
		var zero T
		return zero, err
	}
	silent := fmt.Errorf("the API server did not answer within %s: %w", limit, context.DeadlineExceeded)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(math.MaxInt64, func() { cancel(silent) })
	defer timer.Stop()
	start := sync.OnceFunc(func() { timer.Reset(limit) })

	result, err := request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { start() }}))
	if err != nil && errors.Is(context.Cause(ctx), silent) && !errors.Is(err, silent) {
		err = fmt.Errorf("%w (%s)", silent, err.Error())
	}
	return result, err
}

// Sleep waits for d, or until ctx ends and then returns its error.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
	return ctx.Err()
}

// Lost reports whether another writer came first.
func Lost(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// Settle repeats a read-modify-write for as long as lost says that it lost a
// race. The pauses grow and are random, so that the writers draw apart. It gives
// up after about five seconds of them.
func Settle(ctx context.Context, lost func(error) bool, round func() error) error {
	const rounds, longestPause = 50, 200 * time.Millisecond
	err := round()
	pause := 2 * time.Millisecond
	for i := 1; i < rounds && err != nil && lost(err); i++ {
		if ended := Sleep(ctx, pause/4+rand.N(pause*3/4)); ended != nil {
			return errors.Join(err, ended)
		}
		pause = min(2*pause, longestPause)
		err = round()
	}
	return err
}

// pageSize is kubectl's.
const pageSize = 500

// List reads a list in pages, each within limit, and returns all their items.
func List[L metav1.ListInterface, T any](ctx context.Context, limit time.Duration, options metav1.ListOptions,
	request func(context.Context, metav1.ListOptions) (L, error), items func(L) []T) ([]T, error) {
	var all []T
	for options.Limit = pageSize; ; {
		page, err := Call(ctx, limit, func(ctx context.Context) (L, error) { return request(ctx, options) })
		if apierrors.IsResourceExpired(err) && options.Continue != "" {
			all, options.Limit, options.Continue = nil, 0, "" // etcd has dropped that revision; read it in one piece
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
		switch page.GetContinue() {
		case "":
			return all, nil
		case options.Continue:
			return nil, errors.New("the API server sends the same page of a list again")
		}
		options.Continue = page.GetContinue()
	}
}
