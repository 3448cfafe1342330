// Package transport makes HTTP clients that leave nothing behind, follow no
// redirect and read a bounded amount, and says why a request failed.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/net/http/httpproxy"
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
	resp, err := t.base.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, t.Limit)
	}
	return resp, err
}

// Client returns a client that hands redirects back instead of following them.
func Client(rt http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     rt,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Get returns a response with its body read and closed.
func Get(ctx context.Context, rt http.RoundTripper, target string) (*http.Response, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Accept", "application/json, */*")
	req.Header.Set("User-Agent", UserAgent)
	resp, err := Client(rt).Do(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err = cmp.Or(err, ctx.Err()); err != nil { // a server that sees us leave may end the body cleanly
		return resp, nil, fmt.Errorf("%w: %w", errBody, err)
	}
	return resp, body, nil
}
