package diagnose

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// Machine is a machine that is to join. Only package machine implements it.
type Machine interface {
	// Hostname is the node's name, unless the join gives another.
	Hostname() string
	// Examine returns plain data, and changes nothing.
	Examine(context.Context, host.Query) *host.Facts
}

// machineView is what the machine shows, and what the cluster says to that.
type machineView struct {
	*host.Facts
	// own is a registration with the certificate of an earlier join, and node the Node of that certificate.
	own  registration
	node read[*corev1.Node]
	// proxy is the kubelet's, if it has one for the API server, and viaProxy why a request through it failed.
	proxy    kubelet.Setting
	viaProxy *transport.Failure
}

func (e *evidence) examineMachine(ctx context.Context) {
	if e.Machine == nil {
		return
	}
	q := host.Query{
		NodeName: e.Join.NodeName, CRISocket: e.Join.CRISocket, PatchesDirectory: e.Join.PatchesDirectory,
		KubeletArgs: e.kubeletArgs(), Timeout: e.RequestTimeout,
	}
	if config := e.objects.kubeletConfig; config.ok() && config.flaw == nil && config.doc.Exists() {
		q.KubeletConfig = config.value.Data[kubeadm.StoredKubelet.Key]
	}
	e.deadline.extend(3 * e.RequestTimeout)
	m := &e.machine
	m.Facts = e.Machine.Examine(ctx, q)
	together(func() { e.tryKubeletsProxy(ctx) }, func() {
		if name := m.certifiedName(e.Now()); name != "" && e.node.target != nil {
			m.own, m.node = e.registerWith(ctx, name, m.Earlier.PEM(), m.Earlier.PEM())
		}
	})
}

// certifiedName returns the name in a certificate that the kubelet would go on using, or "".
func (m machineView) certifiedName(now time.Time) string {
	if c := m.Earlier.Certificate.Value; c != nil && now.Before(c.NotAfter) {
		return strings.TrimPrefix(c.Subject.CommonName, "system:node:")
	}
	return ""
}

// tryKubeletsProxy asks for cluster-info through the proxy of the kubelet's unit.
func (e *evidence) tryKubeletsProxy(ctx context.Context) {
	server, env := e.node.target, e.machine.Unit.Value.Env
	if e.node.advertised != nil && !e.byFile() {
		server = e.content.URL
	}
	variable := func(name string) kubelet.Setting {
		if set := env[name]; set.Value != "" {
			return set
		}
		return env[strings.ToLower(name)]
	}
	if server == nil {
		return
	}
	proxy, _ := (&httpproxy.Config{HTTPSProxy: variable("HTTPS_PROXY").Value, NoProxy: variable("NO_PROXY").Value}).
		ProxyFunc()(server)
	if proxy != nil {
		answer := e.fetchUnverified(ctx, transport.Route{Proxy: http.ProxyURL(proxy), Dial: e.Dial}, server)
		if e.machine.proxy = variable("HTTPS_PROXY"); answer.Status == 0 {
			e.machine.viaProxy = answer.Failure
		}
	}
}

// examined reports whether there are facts to judge.
func (m machineView) examined() bool { return m.Facts != nil && m.Unsupported == "" }

// alreadyJoined reports whether the machine is a working node of this cluster.
func (e *evidence) alreadyJoined() bool {
	m := e.machine
	if !m.examined() || !m.Earlier.Running || !slices.Contains(m.Earlier.Files.Value, host.KubeletConf) {
		return false
	}
	node := better(m.node, e.objects.node)
	// Without root, the certificate cannot be read, and the Node's addresses must do.
	if m.Earlier.Certificate.Err != nil && node.ok() {
		return isReady(node.value) && slices.ContainsFunc(node.value.Status.Addresses, func(a corev1.NodeAddress) bool {
			return e.isOwnAddress(a.Address)
		})
	}
	return m.node.ok() && readiness(m.node.value) != corev1.ConditionUnknown
}

func (e *evidence) isOwnAddress(text string) bool {
	addr, err := netip.ParseAddr(text)
	return err == nil && e.machine.examined() && slices.Contains(e.machine.Addresses.Value, addr)
}

// ignores reports whether --ignore-preflight-errors names one of kubeadm's checks.
func (c Config) ignores(check string) bool {
	return slices.Contains(c.Join.SkipPhases, "preflight") ||
		slices.ContainsFunc(c.Join.IgnorePreflightErrors, func(name string) bool {
			return strings.EqualFold(name, "all") || strings.EqualFold(name, check)
		})
}
