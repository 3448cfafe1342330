package diagnose

import (
	"context"
	"crypto/x509"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/discoveryfile"
)

// nodeView is what a node sees without sending its token.
type nodeView struct {
	// server is the address that discovery dials. When none was given it is the
	// advertised one, and implied is set.
	server  *url.URL
	implied bool
	probe
	file    *discoveryfile.File
	fileErr error

	// anchor is what may vouch for a server that is sent the token, and target a
	// server that it does vouch for.
	anchor trust.Anchor
	target *url.URL
	// changed says that the verified read differed from the first.
	changed bool
	// confirmFailure is why that read could not be made.
	confirmFailure *transport.Failure
	// advertised is the probe of cluster-info's server, once that can be believed.
	advertised *probe
}

func (e *evidence) loadDiscoveryFile(ctx context.Context) {
	if n := &e.node; e.byFile() {
		source := discoveryfile.Source{
			Location: e.Join.DiscoveryFile, Route: e.route(), Timeout: e.RequestTimeout, Now: e.Now,
		}
		if n.file, n.fileErr = source.Load(ctx); n.fileErr == nil {
			n.anchor.Roots, _ = trust.Certificates(n.file.Cluster.CertificateAuthorityData)
		}
	}
}

// reach makes discovery's first request.
func (e *evidence) reach(ctx context.Context) {
	switch n := &e.node; {
	case e.Join.Endpoint != "":
		n.server = &url.URL{Scheme: "https", Host: e.Join.Endpoint}
		n.probe = e.probeUnverified(ctx, n.server)
	case n.file != nil:
		n.server = n.file.URL
		n.probe = e.probe(ctx, func(ctx context.Context, _ int) clusterinfo.Answer { return n.file.Fetch(ctx) })
	}
}

// reachAdvertised stands in for a node when no endpoint was given.
func (e *evidence) reachAdvertised(ctx context.Context) {
	if !e.admin.usable() {
		return
	}
	n := &e.node
	if e.content != nil {
		n.server, n.implied = e.content.URL, true
	} else if e.admin.server.Scheme == "https" {
		n.server = e.admin.server
	} else {
		return
	}
	n.probe = e.probeUnverified(ctx, n.server)
	if n.answer.ConfigMap != nil && !e.admin.holds(n.answer.ConfigMap) {
		e.parseClusterInfo()
	}
}

func (e *evidence) bundle() []*x509.Certificate {
	if e.content != nil {
		return e.content.CAs
	}
	return nil
}

func (e *evidence) pinned(certs []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(certs), func(c *x509.Certificate) bool {
		return !slices.Contains(e.Join.Pins, discovery.PinOf(c))
	})
}

// chooseAnchor applies the trust rule. Pins that match nothing leave no anchor.
func (e *evidence) chooseAnchor() trust.Anchor {
	bundle, handed := e.bundle(), e.callerCAs
	if e.admin.usable() {
		handed = slices.Concat(handed, e.admin.cas)
	}
	anchor := trust.Anchor{Roots: handed, Intermediates: bundle}
	switch {
	case e.byFile():
		anchor.Roots = slices.Concat(e.node.anchor.Roots, handed)
	case len(e.Join.Pins) > 0:
		pinned := e.pinned(slices.Concat(bundle, handed, e.node.answer.Chain))
		if anchor.Roots = slices.Concat(pinned, handed); len(pinned) == 0 {
			anchor.Roots = nil
		}
	case e.Join.InsecureSkipPinning && e.signed > 0 && len(e.callerCAs) == 0:
		anchor.Roots = slices.Concat(bundle, handed)
	}
	return anchor
}

// chooseTarget decides whether the server may be sent the token.
func (e *evidence) chooseTarget() {
	if n := &e.node; n.server != nil {
		if n.anchor = e.chooseAnchor(); n.anchor.Verify(n.answer.Chain, n.server.Hostname(), e.Now()) == nil {
			n.target = n.server
		}
	}
}

// confirmAndFollow probes the advertised server if cluster-info can be believed.
// An address in unverified data is never dialled.
func (e *evidence) confirmAndFollow(ctx context.Context) {
	n := &e.node
	if n.server == nil || e.content == nil || e.byFile() {
		return
	}
	if endpoint.Of(e.content.URL) == endpoint.Of(n.server) {
		n.advertised = &n.probe
	}
	if e.confirm(ctx) && n.advertised == nil {
		n.advertised = ptr.To(e.probeUnverified(ctx, e.content.URL))
	}
}

// verifiedAdvertised returns the advertised server if the anchor vouches for it, or nil.
func (e *evidence) verifiedAdvertised() *url.URL {
	n := &e.node
	if n.advertised == nil || n.anchor.Verify(n.advertised.answer.Chain, e.content.URL.Hostname(), e.Now()) != nil {
		return nil
	}
	return e.content.URL
}

// confirm reports whether cluster-info's content is the cluster's own.
func (e *evidence) confirm(ctx context.Context) bool {
	n := &e.node
	text := e.clusterInfo().Data[api.KubeConfigKey]
	if e.admin.holds(e.clusterInfo()) {
		return true
	}
	if len(e.Join.Pins) == 0 && e.Join.InsecureSkipPinning && e.signed > 0 && len(e.callerCAs) == 0 {
		return true
	}
	if n.target == nil {
		return false
	}
	t := e.route().New(n.anchor.TLS(n.target.Hostname(), e.Now))
	defer t.Close()
	second := clusterinfo.Fetch(ctx, persistent{t}, n.target, e.RequestTimeout, e.clocks())
	n.confirmFailure = second.Failure
	n.changed = second.ConfigMap != nil && second.ConfigMap.Data[api.KubeConfigKey] != text
	return second.ConfigMap != nil && !n.changed
}

func (e *evidence) readClusterInfoAgain(ctx context.Context) *corev1.ConfigMap {
	if e.node.answer.ConfigMap != nil {
		return e.fetchUnverified(ctx, e.route(), e.node.server).ConfigMap
	}
	return clusterinfo.Fetch(ctx, e.admin.client.raw, e.admin.server, e.RequestTimeout, e.clocks()).ConfigMap
}

// isConnectionFault tells a failure to reach an API server from its refusals.
func isConnectionFault(code kubejoin.Code) bool {
	return slices.Contains([]kubejoin.Code{kubejoin.CodeEndpointUnreachable, kubejoin.CodeProxyRefused,
		kubejoin.CodeEndpointNotAPIServer, kubejoin.CodeAPIServerError}, code)
}
