package gather

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/token"
)

// Machine examines the machine: as one that is to join, or as the node that it has become.
// A brief look asks no program about a join.
func (l *Collector) Machine(ctx context.Context, brief bool) {
	deadline.Extend(ctx, 3*l.Timeout+3*host.ProgramTime)
	q := host.Query{
		Scope: host.Glance, NodeName: l.Join.NodeName, CRISocket: l.Join.CRISocket, PatchesDirectory: l.Join.PatchesDirectory,
		ControlPlane: l.Join.ControlPlane, KubeletArgs: l.kubeletArgs(), KubeletConfig: l.admin.objects.kubeletConfig,
		Timeout: l.Timeout,
	}
	if !slices.Contains(l.Join.SkipPhases, "preflight") {
		q.Preflight = l.preflight
	}
	if l.bundle() != nil {
		q.IsOfCluster = l.isOfCluster
	}
	facts := l.Examine(ctx, q)
	if facts.Unsupported != "" {
		l.s.Host = fact.Without[host.Facts]("%s", facts.Unsupported)
		return
	}
	l.tryOwnCertificate(ctx, facts.State.Certificate.Value)
	isAlone := l.Given.Question == snapshot.AboutMachine
	switch e := facts.State; {
	case e.Booting, (e.Joining || brief) && !e.Configured:
	case brief:
		q.Scope = host.Briefly
	case e.Joining, isAlone && len(e.Files.Value) > 0, !isAlone && l.isMember(facts):
		q.Scope = host.AsItRuns
	default:
		q.Scope = host.BeforeJoin
	}
	glance := facts
	together(func() {
		if q.Scope != host.Glance {
			facts = l.Examine(ctx, q)
		}
	}, func() {
		if q.Scope == host.AsItRuns || q.Scope == host.Briefly {
			l.s.Subject = l.ownNode(ctx, glance)
		}
	}, func() { l.tryKubeletsProxy(ctx, glance.Unit.Value) })
	l.s.Host = fact.Known(*facts)
}

// isMember reports whether the machine has become a node of the cluster of the join, working or not.
func (l *Collector) isMember(m *host.Facts) bool {
	switch e, node := m.State, l.s.OwnNode.Or(l.s.Node); {
	case !e.Has(host.KubeletConf):
		return false
	case e.Certificate.Failure.Is(fact.Forbidden): // without root, its Node must do
		return e.Running && node.OK()
	case l.s.Own.Value.Failure.Is(fact.Rejected), l.s.OwnIssued.OK() && !l.s.OwnIssued.Value:
		return false
	case node.Absent(): // kubeadm returns some seconds before the Node is there
		name := strings.ToLower(m.Settings.Get("--hostname-override", m.Hostname))
		return e.Running && e.Age < time.Minute && e.Certificate.Value.Node == name && l.s.Own.Asked &&
			l.s.Own.Value.Failure == nil && !snapshot.Denied(l.s.Own.Value.Review)
	default: // where the cluster does not answer, its certificate must do
		return e.Certificate.OK()
	}
}

func (l *Collector) isOfCluster(pem []byte) bool {
	chain, err := trust.Certificates(pem)
	return err == nil && trust.Anchor{Roots: l.bundle()}.Issued(chain)
}

func (l *Collector) tryOwnCertificate(ctx context.Context, own host.Certificate) {
	if own.PEM == nil {
		return
	}
	if l.bundle() != nil {
		l.s.OwnIssued = fact.Known(l.isOfCluster(own.PEM()))
	}
	if l.node.target != nil && l.Now().Before(own.Expires) {
		l.s.Own.Asked = true
		l.s.Own.Value, l.s.OwnNode = l.registerWith(ctx, own.Node, own.PEM(), own.PEM())
	}
}

// kubeletArgs returns the flags that kubeadm makes of the join.
func (l *Collector) kubeletArgs() []kubelet.Arg {
	var taints []string
	for _, taint := range l.Join.Taints {
		taints = append(taints, taint.ToString())
	}
	arg := kubelet.Arg{Name: "register-with-taints", Value: strings.Join(taints, ","), Source: "nodeRegistration.taints"}
	return append(when(len(taints) > 0 && !l.Join.ControlPlane, []kubelet.Arg{arg}), l.Given.KubeletArgs...)
}

// preflight returns the join for kubeadm's own checks, which then pull nothing. Only those of a control plane
// need the cluster. In all other cases, and where discovery would fail, kubeadm gets no secret, and gives up at once.
func (l *Collector) preflight(kubeadmVersion string) ([]byte, error) {
	j := l.Join
	p := joinconfig.Params{
		NodeName: j.NodeName, CRISocket: j.CRISocket, IgnorePreflightErrors: j.IgnorePreflightErrors,
		CACertPath: j.CACertPath, ControlPlane: j.ControlPlane, AdvertiseAddress: j.AdvertiseAddress,
		BindPort: j.BindPort, ImagePullPolicy: corev1.PullNever, Endpoint: j.Endpoint,
		DiscoveryTimeout: time.Millisecond,
	}
	standIn, err := token.Generate()
	if err != nil {
		return nil, err
	}
	switch {
	case j.ControlPlane && l.s.Session.Value.Accepted && l.s.Cluster.OK() && l.s.Kubelet.OK() && !l.Given.AnyNode &&
		j.Check().Err() == nil:
		p.Token, p.TLSBootstrapToken, p.Pins, p.InsecureSkipPinning = j.Token, j.TLSBootstrapToken, j.Pins,
			j.InsecureSkipPinning
		p.DiscoveryFile, p.CertificateKey, p.DiscoveryTimeout = j.DiscoveryFile, j.CertificateKey, l.Timeout
		if j.DiscoveryFile == "" && !slices.Contains(l.s.Info.Value.SignedIDs, j.Token.ID()) {
			p.DiscoveryTimeout = time.Millisecond
		}
	case j.Endpoint != "": // some of its checks are of that address
		p.Token, p.InsecureSkipPinning = standIn, true
	default:
		p.DiscoveryFile, p.TLSBootstrapToken = os.DevNull, standIn
	}
	version, err := joinconfig.VersionFor(kubeadmVersion)
	if err != nil {
		return nil, err
	}
	return p.JoinConfiguration(version)
}

// tryKubeletsProxy asks for cluster-info through the proxy of the kubelet's unit.
func (l *Collector) tryKubeletsProxy(ctx context.Context, unit host.Unit) {
	server := cmp.Or(l.node.advertised.server, l.node.target)
	if server == nil || unit.ProxyFor == nil {
		return
	}
	if proxy, _ := unit.ProxyFor(server); proxy != nil {
		answer := l.fetchUnverified(ctx, transport.Route{Proxy: http.ProxyURL(proxy), Dial: l.Route.Dial}, server)
		if answer.Status == 0 {
			l.s.ViaProxy = fact.FailureOf(answer.Failure)
		}
	}
}
