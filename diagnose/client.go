package diagnose

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A client is a clientset on a transport that it owns.
type client struct {
	kubernetes.Interface
	transport *transport.Transport
	// raw carries the credentials, and returns errors as they came.
	raw http.RoundTripper
}

func (c *client) close() {
	if c.transport != nil {
		c.transport.Close()
	}
}

// newClient authenticates as config says, and verifies as settings says.
func (c Config) newClient(config *rest.Config, settings *tls.Config) (client, error) {
	result := client{transport: c.route().For(config).New(settings)}
	var base http.RoundTripper = result.transport
	if config.Transport != nil {
		base = config.Transport
	}
	config = rest.CopyConfig(config)
	config.UserAgent = transport.UserAgent
	var err error
	if result.raw, err = rest.HTTPWrappersForConfig(config, persistent{base}); err != nil {
		return result, quote.Error(err)
	}
	result.Interface, err = kubernetes.NewForConfigAndClient(&rest.Config{
		Host: config.Host, QPS: -1, UserAgent: transport.UserAgent, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}, transport.Client(bounded{result.raw, c.RequestTimeout, c.Now}))
	return result, quote.Error(err)
}

// persistent repeats a request whose connection failed at once, to get past a
// dead back end, and one that the server was too busy for. Nothing that it carries
// changes anything, so all may be repeated.
type persistent struct{ next http.RoundTripper }

func (p persistent) RoundTrip(req *http.Request) (*http.Response, error) {
	const tries = 10
	for try := 1; ; try++ {
		resp, err := p.next.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusTooManyRequests {
			seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
			if !awaitTurn(req.Context(), try, time.Duration(seconds)*time.Second) {
				return resp, nil
			}
			_ = resp.Body.Close()
		} else if err == nil || try >= tries || req.Context().Err() != nil || !transport.Dropped(err) {
			return resp, err
		}
		if req.GetBody != nil {
			req = req.Clone(req.Context())
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// awaitTurn waits after a 429, and reports whether to ask again.
func awaitTurn(ctx context.Context, try int, retryAfter time.Duration) bool {
	const tries = 4
	pause := max(retryAfter, 50*time.Millisecond<<try)
	if end, bounded := ctx.Deadline(); try >= tries || bounded && time.Until(end) < pause+pause/2 {
		return false
	}
	return apicall.Sleep(ctx, pause) == nil
}

// bounded gives each request its timeout and hands client-go only whole
// answers, so that it neither logs nor retries by itself.
type bounded struct {
	next    http.RoundTripper
	timeout time.Duration
	now     func() time.Time
}

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(req.Context(), b.timeout)
	defer cancel()
	resp, err := b.next.RoundTrip(req.WithContext(ctx))
	var body []byte
	if err == nil {
		body, err = io.ReadAll(resp.Body)
		_ = resp.Body.Close()
	}
	if err != nil {
		failure := transport.Explain(err, req.URL.Host, trust.Clocks{Local: b.now()})
		if failure.Cause = nil; transport.Silent(err) {
			failure.Cause = context.DeadlineExceeded
		}
		return nil, failure
	}
	resp.Header.Del("Retry-After")
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// why returns an error's text, safe to show.
func why(err error) string {
	if failure := new(*transport.Failure); errors.As(err, failure) {
		return (*failure).Text
	}
	return quote.Text(err.Error())
}

func get[T any](ctx context.Context, request func(context.Context, string, metav1.GetOptions) (T, error),
	name string) read[T] {
	value, err := request(ctx, name, metav1.GetOptions{})
	return read[T]{value, err, true}
}

// noLimit is for a client whose transport bounds each request.
const noLimit = math.MaxInt64

func list[L metav1.ListInterface, T any](ctx context.Context,
	request func(context.Context, metav1.ListOptions) (L, error),
	options metav1.ListOptions, items func(L) []T) read[[]T] {
	values, err := apicall.List(ctx, noLimit, options, request, items)
	return read[[]T]{values, err, true}
}

func (r read[T]) absent() bool { return apierrors.IsNotFound(r.err) }

// outranks reports whether this read settles the question, or the other was not made.
func (r read[T]) outranks(other read[T]) bool { return r.ok() || r.absent() || !other.made }

func better[T any](first, second read[T]) read[T] {
	if first.outranks(second) {
		return first
	}
	return second
}
