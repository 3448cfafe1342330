package diagnose

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
)

// A probe is the outcome of several connections to one address.
type probe struct {
	answer clusterinfo.Answer // the best
	all    []clusterinfo.Answer
	failed []*transport.Failure
	// via names the address of each answer, where the host name has several.
	via []string
}

// probes meets both back ends of a balancer that picks at random in all but one
// run of 30,000.
const probes = 16

func (p probe) reached() bool { return p.answer.Status != 0 }

func (e *evidence) clocks() trust.Clocks {
	return trust.Clocks{Local: e.Now(), Server: e.node.answer.Date}
}

func down(a clusterinfo.Answer) bool {
	return a.Failure != nil && (a.Status == 0 || a.Failure.Code == kubejoin.CodeAPIServerError)
}

// addressesOf returns the addresses of a server's name, if it has several.
func (c Config) addressesOf(ctx context.Context, server *url.URL) []string {
	lookup := c.LookupHost
	if lookup == nil && c.Dial == nil {
		lookup = net.DefaultResolver.LookupHost
	}
	if lookup == nil || net.ParseIP(server.Hostname()) != nil || c.route().Proxied(server) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.RequestTimeout)
	defer cancel()
	addresses, _ := lookup(ctx, server.Hostname()) // dialling the name will say why not
	return when(len(addresses) > 1, addresses)
}

// routeVia returns the route of the nth connection, which takes the addresses in turn.
func (c Config) routeVia(addresses []string, n int) (route transport.Route, via string) {
	if route = c.route(); len(addresses) == 0 {
		return route, ""
	}
	dial, via := c.Dial, addresses[n%len(addresses)]
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	route.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return dial(ctx, network, net.JoinHostPort(via, port))
	}
	return route, via
}

func (e *evidence) fetchUnverified(ctx context.Context, route transport.Route, server *url.URL) clusterinfo.Answer {
	t := route.New(trust.Unverified())
	defer t.Close()
	return clusterinfo.Fetch(ctx, t, server, e.RequestTimeout, trust.Clocks{Local: e.Now()})
}

// fanOut makes all the connections at once. When one has got an answer, the others
// get a second, or more on a slow link.
func (e *evidence) fanOut(ctx context.Context, connect func(ctx context.Context, n int) (answered bool)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	start := time.Now()
	stragglers := time.AfterFunc(2*e.RequestTimeout, cancel)
	defer stragglers.Stop()
	hurry := sync.OnceFunc(func() { stragglers.Reset(max(time.Second, 4*time.Since(start))) })
	var wg sync.WaitGroup
	for n := range probes {
		wg.Go(func() {
			if connect(ctx, n) {
				hurry()
			}
		})
	}
	wg.Wait()
}

func (e *evidence) probe(ctx context.Context, fetch func(ctx context.Context, n int) clusterinfo.Answer) (p probe) {
	start := time.Now()
	answered := sync.OnceFunc(func() { e.deadline.answered(time.Since(start)) })
	p.all = make([]clusterinfo.Answer, probes)
	e.fanOut(ctx, func(ctx context.Context, n int) bool {
		a := fetch(ctx, n)
		for try := 1; a.Status == http.StatusTooManyRequests && awaitTurn(ctx, try, a.Failure.RetryAfter); try++ {
			a = fetch(ctx, n)
		}
		if p.all[n] = a; !down(a) {
			answered()
		} else if ctx.Err() != nil {
			a.Failure.Text = "a connection got no answer in time"
		}
		return !down(a)
	})
	p.answer = slices.MinFunc(p.all, func(a, b clusterinfo.Answer) int { return e.rank(a) - e.rank(b) })
	for _, a := range p.all {
		if down(a) {
			p.failed = append(p.failed, a.Failure)
		}
	}
	return p
}

// rank orders answers, best first.
func (e *evidence) rank(a clusterinfo.Answer) int {
	switch {
	case a.ConfigMap != nil && len(a.Chain) > 0 && e.Now().After(a.Chain[0].NotAfter):
		return 2
	case a.ConfigMap != nil && a.ConfigMap.Data[api.JWSSignatureKeyPrefix+e.Join.Token.ID()] == "":
		return 1
	case a.ConfigMap != nil:
		return 0
	case !down(a):
		return 3
	case a.Status != 0:
		return 4
	}
	return 5
}

func (e *evidence) probeUnverified(ctx context.Context, server *url.URL) probe {
	addresses, via := e.addressesOf(ctx, server), make([]string, probes)
	p := e.probe(ctx, func(ctx context.Context, n int) clusterinfo.Answer {
		var route transport.Route
		route, via[n] = e.routeVia(addresses, n)
		return e.fetchUnverified(ctx, route, server)
	})
	// A name such as localhost may have an address family in which nothing listens, and a node falls back by itself.
	if len(addresses) > 0 && p.reached() {
		p.failed = nil
		for n, a := range p.all {
			sameFamily := func(m int) bool {
				return !down(p.all[m]) && strings.Contains(via[m], ":") == strings.Contains(via[n], ":")
			}
			for m := range p.all {
				if down(a) && sameFamily(m) {
					p.failed = append(p.failed, transport.Fail(a.Failure.Code, nil, "at %s: %s", via[n], a.Failure.Text))
					break
				}
			}
		}
	}
	p.via = when(len(addresses) > 0, via)
	return p
}
