package gather

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// layers records how far any connection came.
type layers struct {
	address  atomic.Pointer[string]
	tcp, tls atomic.Bool
}

func (l *layers) traced(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		ConnectStart: func(_, address string) { l.address.CompareAndSwap(nil, &address) },
		ConnectDone:  func(_, _ string, err error) { l.tcp.CompareAndSwap(false, err == nil) },
		WroteRequest: func(httptrace.WroteRequestInfo) { l.tls.Store(true) },
	})
}

// along traces the dials of a route, which do not get the context of their request.
func (l *layers) along(route transport.Route) transport.Route {
	dial := route.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	route.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(l.traced(ctx), network, address)
	}
	return route
}

// wayTo names the address that a server's name gave, the interface that leads there, and the last layer that worked.
func (l *Collector) wayTo(ctx context.Context, server *url.URL, came *layers) string {
	address, err := netip.ParseAddrPort(ptr.Deref(came.address.Load(), ""))
	if err != nil {
		return ""
	}
	var parts []string
	if name := server.Hostname(); net.ParseIP(name) == nil {
		source := "DNS"
		hosts, _ := os.ReadFile("/etc/hosts")
		if regexp.MustCompile(`(?im)^[^#\n]*\s` + regexp.QuoteMeta(name) + `(\s|$)`).
			Match(hosts) {
			source = "/etc/hosts"
		}
		parts = append(parts, fmt.Sprintf("the name gives %s, from %s", address.Addr(), source))
	}
	if link := linkTo(address); link != "" {
		parts = append(parts, "the route takes the interface "+quote.Text(link))
	}
	switch {
	case came.tls.Load() && l.answersVersion(ctx, server):
		parts = append(parts, "HTTP works, since /version answers, so the API server hangs on its storage: look at etcd")
	case came.tls.Load():
		parts = append(parts, "TCP and TLS work, and no HTTP answer comes")
	case came.tcp.Load():
		parts = append(parts,
			"TCP connects, and TLS does not finish, as with too large an MTU, a balancer without a back end, "+
				"or one that sends the PROXY protocol")
	default:
		parts = append(parts, "TCP does not connect")
	}
	return "On the way: " + strings.Join(parts, "; ")
}

// linkTo asks the kernel for its route. A UDP socket sends nothing when it connects.
func linkTo(address netip.AddrPort) string {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	own, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	links, _ := net.Interfaces()
	for _, link := range links {
		if addrs, _ := link.Addrs(); slices.ContainsFunc(addrs,
			func(a net.Addr) bool { return strings.HasPrefix(a.String(), own+"/") }) {
			return link.Name
		}
	}
	return ""
}

func (l *Collector) answersVersion(ctx context.Context, server *url.URL) bool {
	t := l.Route.New(trust.Unverified())
	defer t.Close()
	resp, _, err := transport.Send(ctx, t, transport.Request{ //nolint:bodyclose // Send does
		Method: http.MethodGet, URL: server.JoinPath("version").String(), Timeout: min(l.Timeout, time.Second)})
	return err == nil && resp.StatusCode < http.StatusInternalServerError
}
