package gather

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A probe is the outcome of several connections to one server.
type probe struct {
	server *url.URL
	best   clusterinfo.Answer
	all    []clusterinfo.Answer
	// addresses are those of the server's name, if it has several. Connections take them in turn.
	addresses []string
	// way says how far a connection came, if none got an answer.
	way string
}

// connections meets both back ends of a balancer that picks at random in all but one run of 30,000.
const connections = 16

func (l *Collector) clocks() trust.Clocks {
	return trust.Clocks{Local: l.Now(), Server: l.node.best.Date}
}

func down(a clusterinfo.Answer) bool {
	return a.Failure != nil && (a.Status == 0 || a.Failure.Code == kubejoin.CodeAPIServerError)
}

// addressesOf returns the addresses of a server's name, if it has several.
func (c Config) addressesOf(ctx context.Context, server *url.URL) []string {
	lookup := c.LookupHost
	if lookup == nil && c.Route.Dial == nil {
		lookup = net.DefaultResolver.LookupHost
	}
	if lookup == nil || net.ParseIP(server.Hostname()) != nil || c.Route.Proxied(server) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	addresses, _ := lookup(ctx, server.Hostname()) // dialling the name will say why not
	return when(len(addresses) > 1, addresses)
}

// routeVia returns the route of the nth connection.
func (c Config) routeVia(addresses []string, n int) transport.Route {
	route, dial := c.Route, c.Route.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	if len(addresses) > 0 {
		route.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address)
			return dial(ctx, network, net.JoinHostPort(addresses[n%len(addresses)], port))
		}
	}
	return route
}

// fanOut makes all the connections. connect reports whether it got an answer.
//
// A connection without an answer is evidence of a dead back end only if it was not our own doing. So if
// others were answered, it is made again: all of them a few at a time if some were dropped, since a
// balancer may limit them, and otherwise those that we stopped waiting for.
func fanOut[T any](ctx context.Context, connect func(ctx context.Context, n int) (_ T, answered bool)) []T {
	const few = 3
	results, all := make([]T, connections), make([]int, connections)
	for n := range all {
		all[n] = n
	}
	attempt := func(ctx context.Context, n int) (answered bool) {
		results[n], answered = connect(ctx, n)
		return answered
	}
	start := time.Now()
	switch first := connectAll(ctx, all, connections, time.Hour, attempt); {
	case first.answers == 0:
	case first.dropped > 0:
		connectAll(ctx, all, few, time.Hour, attempt)
	case len(first.late) > 0:
		connectAll(ctx, first.late, connections, time.Since(start), attempt)
	}
	return results
}

// A round counts what became of some connections. late has the numbers of those that we stopped waiting for.
type round struct {
	answers, dropped int
	late             []int
}

// connectAll makes the connections with the given numbers. It waits for a first answer for as long as
// patience. After each answer, the others get a second, or more on a slow link or a busy machine.
func connectAll(ctx context.Context, numbers []int, atOnce int, patience time.Duration,
	connect func(ctx context.Context, n int) (answered bool)) (r round) {
	start, turns := time.Now(), make(chan struct{}, atOnce)
	ctx, cancel := deadline.After(ctx, patience)
	defer cancel()
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, n := range numbers {
		wg.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			answered := connect(ctx, n)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case answered:
				r.answers++
				deadline.Set(ctx, max(time.Second, 4*time.Since(start))*time.Duration(connections/atOnce))
			case ctx.Err() == nil:
				r.dropped++
			default:
				r.late = append(r.late, n)
			}
		})
	}
	wg.Wait()
	return r
}

// answered makes room for the requests that follow a first answer.
func answered(ctx context.Context, start time.Time) { deadline.Extend(ctx, 20*time.Since(start)) }

func (l *Collector) probe(
	ctx context.Context,
	p probe,
	fetch func(ctx context.Context, n int) clusterinfo.Answer,
) probe {
	start := time.Now()
	first := sync.OnceFunc(func() { answered(ctx, start) })
	var whole atomic.Pointer[clusterinfo.Answer] // a large cluster-info is read only once
	p.all = fanOut(ctx, func(ctx context.Context, n int) (clusterinfo.Answer, bool) {
		a := fetch(ctx, n)
		if a.ConfigMap != nil && a.ConfigMap.Data != nil {
			whole.Store(ptr.To(a))
		}
		for try := 1; a.Status == http.StatusTooManyRequests && awaitTurn(ctx, try, a.Failure.RetryAfter); try++ {
			a = fetch(ctx, n)
		}
		if !down(a) {
			first()
		}
		return a, !down(a)
	})
	rank := func(a clusterinfo.Answer) int {
		isWhole := a.ConfigMap != nil && a.ConfigMap.Data != nil
		isCurrent := isWhole && (len(a.Chain) == 0 || !l.Now().After(a.Chain[0].NotAfter))
		isSigned := isCurrent && a.ConfigMap.Data[api.JWSSignatureKeyPrefix+l.Given.TokenID] != ""
		return slices.Index([]bool{isSigned, isCurrent, isWhole, !down(a), a.Status != 0, true}, true)
	}
	p.best = slices.MinFunc(p.all, func(a, b clusterinfo.Answer) int { return rank(a) - rank(b) })
	if read := whole.Load(); read != nil && rank(*read) < rank(p.best) {
		p.best = *read
	}
	return p
}

// probeUnverified reads a large cluster-info only once, so that a slow link is not filled.
func (l *Collector) probeUnverified(ctx context.Context, server *url.URL) probe {
	var read sync.Map
	isRead := func(uid string) bool {
		_, again := read.LoadOrStore(uid, true)
		return again
	}
	p := probe{server: server, addresses: l.addressesOf(ctx, server)}
	var came layers
	p = l.probe(came.traced(ctx), p, func(ctx context.Context, n int) clusterinfo.Answer {
		t := came.along(l.routeVia(p.addresses, n)).New(trust.Unverified())
		defer t.Close()
		return clusterinfo.Peek(ctx, t, server, l.Timeout, trust.Clocks{Local: l.Now()}, isRead)
	})
	if p.best.Status == 0 && l.Route.Dial == nil && !l.Route.Proxied(server) {
		p.way = l.wayTo(ctx, server, &came)
	}
	return p
}

func (l *Collector) fetchUnverified(ctx context.Context, route transport.Route, server *url.URL) clusterinfo.Answer {
	t := route.New(trust.Unverified())
	defer t.Close()
	return clusterinfo.Fetch(ctx, t, server, l.Timeout, trust.Clocks{Local: l.Now()})
}

// describe turns a probe into data. Certificates are verified as a joining node would.
func (l *Collector) describe(p probe) (f fact.Fact[snapshot.Probe]) {
	verified := map[string]fact.Fact[time.Time]{}
	describe := func(a clusterinfo.Answer) snapshot.Answer {
		answer := describeAnswer(a, p.server)
		if len(a.Chain) > 0 {
			if key := string(a.Chain[0].Raw); !verified[key].Asked {
				verified[key] = l.verify(a.Chain, p.server)
			}
			answer.Certificate = verified[string(a.Chain[0].Raw)]
		}
		return answer
	}
	if p.server != nil {
		f = fact.Known(snapshot.Probe{Address: quote.Text(endpoint.Of(p.server)), Answer: describe(p.best)})
	}
	if failure := f.Value.Failure; failure != nil && p.way != "" {
		failure.Text += ". " + p.way
	}
	for n, a := range p.all {
		f.Value.All = append(f.Value.All, describe(a))
		if len(p.addresses) > 0 {
			f.Value.All[n].Via = p.addresses[n%len(p.addresses)]
		}
	}
	return f
}

func describeAnswer(a clusterinfo.Answer, server *url.URL) snapshot.Answer {
	answer := snapshot.Answer{Status: a.Status}
	if a.ConfigMap != nil {
		answer.UID = string(a.ConfigMap.UID)
	}
	if a.Failure != nil {
		answer.Failure, answer.IsLocal = fact.FailureOf(a.Failure), isLocal(server, a.Failure)
	}
	return answer
}

// isLocal is whether the address that failed is one of this machine's. It looks up no name.
func isLocal(server *url.URL, failure error) (is fact.Fact[bool]) {
	addr, err := netip.ParseAddr(server.Hostname())
	if op := new(*net.OpError); err != nil && errors.As(failure, op) && (*op).Addr != nil {
		dialled, _ := netip.ParseAddrPort((*op).Addr.String())
		addr = dialled.Addr()
	}
	if !addr.IsValid() {
		return is
	}
	own, err := net.InterfaceAddrs()
	return fact.Of(addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		return strings.HasPrefix(a.String(), addr.Unmap().String()+"/")
	}), err)
}

func (l *Collector) verify(chain []*x509.Certificate, server *url.URL) fact.Fact[time.Time] {
	anchor := trust.Anchor{Roots: l.bundle()}
	if anchor.Roots == nil || l.Given.ByFile {
		anchor = l.node.anchor
		if !anchor.Issued(chain) {
			return fact.Without[time.Time]("without cluster-info there is no CA certificate to verify the server with")
		}
	}
	err := anchor.Verify(chain, server.Hostname(), l.Now())
	if err != nil && !anchor.Issued(chain) { // crypto/x509 would mention dates and names first
		err = transport.Fail(kubejoin.CodeClusterInfoCAStale, nil, "no CA in cluster-info issued the serving certificate, "+
			"whose issuer is %s", quote.Value(chain[0].Issuer.CommonName))
	} else if err != nil {
		code, text := trust.Explain(err, chain, l.clocks())
		err = transport.Fail(code, nil, "%s", text)
	}
	return fact.Of(chain[0].NotAfter, err)
}
