package gather

import (
	"context"
	"crypto/x509"
	"net/url"
	"slices"

	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/discoveryfile"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// nodeView is what a node sees without sending its token.
type nodeView struct {
	probe
	advertised probe
	file       *discoveryfile.File
	// given are the caller's CAs. anchor is what may vouch for a server that is sent the
	// token, and target a server that it does vouch for.
	given  []*x509.Certificate
	anchor trust.Anchor
	target *url.URL
}

func (l *Collector) loadDiscoveryFile(ctx context.Context) {
	if !l.Given.ByFile {
		return
	}
	file, err := discoveryfile.Source{
		Location: l.Join.DiscoveryFile,
		Route:    l.Route,
		Timeout:  l.Timeout,
		Now:      l.Now,
	}.Load(ctx)
	if err != nil {
		l.s.File = fact.Of(false, transport.Fail(discoveryfile.CodeOf(err), nil, "%s", err))
		return
	}
	l.node.file, l.s.File = file, fact.Known(kubeconfig.HasCredentials(file.User) || !l.Join.BootstrapToken().IsZero())
	l.node.anchor.Roots, _ = trust.Certificates(file.Cluster.CertificateAuthorityData)
	if file.User != nil && l.Join.BootstrapToken().IsZero() {
		l.Join.TLSBootstrapToken, _ = token.Parse(file.User.Token)
	}
}

// reach makes discovery's first request.
func (l *Collector) reach(ctx context.Context) {
	if n := &l.node; l.Join.Endpoint != "" {
		n.probe = l.probeUnverified(ctx, &url.URL{Scheme: "https", Host: l.Join.Endpoint})
	} else if n.file != nil {
		n.probe = l.probe(ctx, probe{server: n.file.URL},
			func(ctx context.Context, _ int) clusterinfo.Answer { return n.file.Fetch(ctx) })
	}
}

// reachAdvertised stands in for a node when no endpoint was given.
func (l *Collector) reachAdvertised(ctx context.Context) {
	if l.Join.Endpoint != "" || l.Given.ByFile || !l.s.Admin.Usable {
		return
	}
	server := l.admin.client.Server
	if seen := l.admin.answer.ConfigMap; seen != nil {
		if content, err := clusterinfo.Read(seen); err == nil {
			server, l.s.Implied = content.URL, true
		}
	}
	if server.Scheme == "https" {
		l.node.probe = l.probeUnverified(ctx, server)
	}
}

func (l *Collector) bundle() []*x509.Certificate {
	if l.content != nil {
		return l.content.CAs
	}
	return nil
}

func (l *Collector) pinned(certs []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(certs), func(c *x509.Certificate) bool {
		return !slices.Contains(l.Join.Pins, discovery.PinOf(c))
	})
}

// signatureVouches reports whether CA verification is off, and the token's signature is all that there is.
func (l *Collector) signatureVouches() bool {
	return len(l.Join.Pins) == 0 && l.Join.InsecureSkipPinning && l.s.Info.Value.Signed > 0 && len(l.node.given) == 0
}

// chooseTarget decides whether the server may be sent the token. Pins that match nothing leave no anchor.
func (l *Collector) chooseTarget() {
	n, bundle := &l.node, l.bundle()
	handed := slices.Concat(n.given, when(l.s.Admin.Usable, l.admin.cas))
	switch pinned := l.pinned(slices.Concat(bundle, handed, n.best.Chain)); {
	case l.Given.ByFile:
		handed = append(handed, n.anchor.Roots...)
	case len(l.Join.Pins) > 0:
		handed = when(len(pinned) > 0, append(handed, pinned...))
	case l.signatureVouches():
		handed = append(handed, bundle...)
	}
	n.anchor = trust.Anchor{Roots: handed, Intermediates: bundle}
	n.target = l.vouchedFor(n.probe)
}

// targetAdvertised reports whether the advertised server may be sent the token. Only its
// address may be one that the certificate names.
func (l *Collector) targetAdvertised() bool {
	l.node.target = l.vouchedFor(l.node.advertised)
	return l.node.target != nil
}

func (l *Collector) vouchedFor(p probe) *url.URL {
	if p.server == nil || l.node.anchor.Verify(p.best.Chain, p.server.Hostname(), l.Now()) != nil {
		return nil
	}
	return p.server
}

// confirmAndFollow probes the advertised server if cluster-info can be believed.
// An address in unverified data is never dialled.
func (l *Collector) confirmAndFollow(ctx context.Context) {
	n := &l.node
	if n.server == nil || l.content == nil || l.Given.ByFile {
		return
	}
	if isBelieved := l.confirm(ctx); endpoint.Of(l.content.URL) == endpoint.Of(n.server) {
		n.advertised = n.probe
	} else if isBelieved {
		n.advertised = l.probeUnverified(ctx, l.content.URL)
	}
}

// confirm reports whether cluster-info's content is the cluster's own.
func (l *Collector) confirm(ctx context.Context) bool {
	agrees := func(a clusterinfo.Answer) bool {
		return a.ConfigMap != nil && a.ConfigMap.Data[api.KubeConfigKey] == l.clusterInfo.Data[api.KubeConfigKey]
	}
	if believed := l.s.Admin.Usable && agrees(l.admin.answer) || l.signatureVouches(); believed || l.node.target == nil {
		return believed
	}
	t := l.Route.New(l.node.anchor.TLS(l.node.target.Hostname(), l.Now))
	defer t.Close()
	second := clusterinfo.Fetch(ctx, persistent{t}, l.node.target, l.Timeout, l.clocks())
	l.s.Changed = fact.Known(!agrees(second))
	if second.Failure != nil {
		l.s.Changed = fact.Of(false, second.Failure)
	}
	return agrees(second)
}

func (l *Collector) describeServers() {
	n, s := &l.node, l.s
	s.Endpoint, s.Advertised = l.describe(n.probe), l.describe(n.advertised)
	issued := func(roots []*x509.Certificate) bool {
		return trust.Anchor{Roots: roots, Intermediates: l.bundle()}.Issued(n.best.Chain)
	}
	pinned := l.pinned(l.bundle())
	s.Trust = snapshot.Trust{
		Pinned:   len(pinned),
		ByPinned: issued(pinned),
		ByBundle: issued(l.bundle()),
		ByGiven:  issued(n.given),
	}
	if n.target != nil {
		s.Trust.Verified = quote.Text(endpoint.Of(n.target))
	}
	if date := n.best.Date; !s.Admin.Usable && !date.IsZero() && s.Now.Sub(date).Abs() > 2*l.Timeout {
		s.Now = date
	}
}
