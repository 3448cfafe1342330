package gather

import (
	"cmp"
	"context"
	"net/http"

	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

// Machine examines the joining machine, and asks the cluster about what it holds.
func (l *Look) Machine(ctx context.Context) {
	deadline.Extend(ctx, 3*l.Timeout)
	facts := l.Examine(ctx, host.Query{
		NodeName: l.Join.NodeName, CRISocket: l.Join.CRISocket, PatchesDirectory: l.Join.PatchesDirectory,
		KubeletArgs: l.Given.KubeletArgs, KubeletConfig: l.admin.objects.kubeletConfig, Timeout: l.Timeout,
	})
	if l.s.Host = fact.Known(*facts); facts.Unsupported != "" {
		l.s.Host = fact.Without[host.Facts]("%s", facts.Unsupported)
		return
	}
	together(func() { l.tryKubeletsProxy(ctx, facts.Unit.Value) }, func() {
		own := facts.Earlier.Certificate.Value
		if own.PEM == nil || !l.Now().Before(own.Expires) {
			return
		}
		if chain, err := trust.Certificates(own.PEM()); err == nil && l.bundle() != nil {
			l.s.OwnIssued = fact.Known(trust.Anchor{Roots: l.bundle()}.Issued(chain))
		}
		if l.node.target != nil {
			l.s.Own.Asked = true
			l.s.Own.Value, l.s.OwnNode = l.registerWith(ctx, own.Node, own.PEM(), own.PEM())
		}
	})
}

// tryKubeletsProxy asks for cluster-info through the proxy of the kubelet's unit.
func (l *Look) tryKubeletsProxy(ctx context.Context, unit host.Unit) {
	server := cmp.Or(l.node.advertised.server, l.node.target)
	if server == nil || unit.ProxyFor == nil {
		return
	}
	if proxy, _ := unit.ProxyFor(server); proxy != nil {
		if answer := l.fetchUnverified(ctx, transport.Route{Proxy: http.ProxyURL(proxy), Dial: l.Route.Dial}, server); answer.Status == 0 {
			l.s.ViaProxy = fact.FailureOf(answer.Failure)
		}
	}
}
