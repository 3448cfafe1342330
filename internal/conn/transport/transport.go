// Package transport makes HTTP clients that leave nothing behind, follow no
// redirect and read a bounded amount, and says why a request failed.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/kubejoin/kubejoin/internal/conn/deadline"
)

// MaxResponse bounds a response body, after decompression. etcd stores at most
// 1.5 MiB in an object, and JSON may spend six bytes on one.
const MaxResponse = 16 << 20

// UserAgent marks our requests in audit logs.
const UserAgent = "kubejoin"

// Route says how connections are made. The zero value dials directly, or
// through the proxy that HTTPS_PROXY and NO_PROXY name.
type Route struct {
	Proxy func(*http.Request) (*url.URL, error)
	Dial  func(ctx context.Context, network, address string) (net.Conn, error)
}

func (r Route) proxy() func(*http.Request) (*url.URL, error) {
	if r.Proxy != nil {
		return r.Proxy
	}
	fromEnvironment := httpproxy.FromEnvironment().ProxyFunc() // net/http reads the variables only once
	return func(req *http.Request) (*url.URL, error) { return fromEnvironment(req.URL) }
}

// Proxied reports whether requests to a server go through a proxy.
func (r Route) Proxied(server *url.URL) bool {
	proxy, err := r.proxy()(&http.Request{URL: server})
	return proxy != nil || err != nil
}

// Transport is an http.RoundTripper that owns its connections.
type Transport struct {
	// Limit bounds each response body. It starts as MaxResponse.
	Limit int64

	base   *http.Transport
	cancel context.CancelFunc

	mu    sync.Mutex
	conns []net.Conn
	dials sync.WaitGroup
}

// New returns a transport that shares no connection with any other. The caller
// closes it.
func (r Route) New(config *tls.Config) *Transport {
	r.Proxy = r.proxy()
	if r.Dial == nil {
		r.Dial = new(net.Dialer).DialContext
	}
	// net/http lets a dial outlive its request, so dials end with the transport.
	life, cancel := context.WithCancel(context.Background())
	t := &Transport{Limit: MaxResponse, cancel: cancel}
	t.base = &http.Transport{
		Proxy:                  r.Proxy,
		TLSClientConfig:        config,
		ForceAttemptHTTP2:      true,
		MaxResponseHeaderBytes: 1 << 20,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return t.dial(life, r, network, address)
		},
		OnProxyConnectResponse: func(_ context.Context, proxy *url.URL, _ *http.Request, answer *http.Response) error {
			if answer.StatusCode != http.StatusOK {
				return &proxyError{proxy.Host, answer.StatusCode}
			}
			return nil
		},
	}
	return t
}

func (t *Transport) dial(life context.Context, r Route, network, address string) (net.Conn, error) {
	t.mu.Lock()
	if err := life.Err(); err != nil {
		t.mu.Unlock()
		return nil, err
	}
	t.dials.Add(1)
	t.mu.Unlock()
	defer t.dials.Done()

	conn, err := r.Dial(life, network, address)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.conns = append(t.conns, conn)
	return conn, nil
}

// Close ends every dial and connection.
func (t *Transport) Close() {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.dials.Wait()
	for _, conn := range t.conns {
		_ = conn.Close()
	}
	t.base.CloseIdleConnections()
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.UserAgent() == "" {
		req = req.Clone(req.Context())
		req.Header.Set("User-Agent", UserAgent)
	}
	resp, err := t.base.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, t.Limit)
	}
	return resp, err
}

// A Request is one that [Send] makes.
type Request struct {
	// Method is GET if it is empty. Body is JSON.
	Method, URL string
	Header      http.Header
	Body        []byte
	// Timeout bounds it, and grows by a second for each 32 KiB that arrive.
	Timeout time.Duration
	// Enough, if set, gets the start of a large body, and reports whether to leave the rest unread.
	Enough func(start []byte) bool
}

// Send returns a response with its body read and closed.
func Send(ctx context.Context, rt http.RoundTripper, r Request) (*http.Response, []byte, error) {
	const part = 32 << 10
	ctx, cancel := deadline.After(ctx, r.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, nil, err
	}
	req.Header = http.Header{"Accept": {"application/json, */*"}, "Content-Type": {"application/json"}}
	maps.Copy(req.Header, r.Header)
	resp, err := rt.RoundTrip(req) // which follows no redirect
	if err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), err)
	}
	defer resp.Body.Close()
	var body bytes.Buffer
	for {
		_, err := io.CopyN(&body, resp.Body, part)
		switch err = cmp.Or(context.Cause(ctx), err); { // a server that sees us leave may end the body cleanly
		case errors.Is(err, io.EOF), err == nil && body.Len() == part && r.Enough != nil && r.Enough(body.Bytes()):
			return resp, body.Bytes(), nil
		case err != nil:
			return resp, nil, fmt.Errorf("%w: %w", errBody, err)
		}
		deadline.Extend(ctx, time.Second)
	}
}

// RetryAfter returns how long a response asks its client to stay away.
func RetryAfter(resp *http.Response) time.Duration {
	header := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(header)
	if now, dateErr := http.ParseTime(resp.Header.Get("Date")); err == nil && dateErr == nil {
		return until.Sub(now)
	}
	return 0
}
