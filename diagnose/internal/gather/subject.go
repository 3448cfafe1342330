package gather

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
)

// Node asks the admin about the node that should be Ready.
func (l *Collector) Node(ctx context.Context) error {
	if l.admin.client == nil {
		if err := l.connectAsAdmin(ctx); err != nil {
			return err
		}
	}
	subject := snapshot.Subject{Name: l.Given.Node, Server: l.s.Admin.Address, Failure: l.s.Admin.Answer.Failure}
	if l.admin.client != nil {
		l.readSubject(ctx, l.admin.client, &subject)
		if subject.Node.OK() {
			subject.Lease = l.leaseFromAfar(ctx, subject.Name)
		}
		l.readSandboxFailure(ctx, subject.Pods)
	}
	l.s.Subject = fact.Known(subject)
	return nil
}

// leaseFromAfar reads a kubelet's Lease. The kubelet renews it by its own clock, and ours may differ too.
// So both the time of the renewal and the present time are the API server's, where it tells them.
func (l *Collector) leaseFromAfar(ctx context.Context, node string) fact.Fact[snapshot.Lease] {
	client := l.admin.client
	lease := get(ctx, client, leaseIn(corev1.NamespaceNodeLease, node), func(object *coordinationv1.Lease) snapshot.Lease {
		lease := leaseOf(object)
		lease.Renewed = cmp.Or(lastWrite(object.ManagedFields, "kubelet"), lease.Renewed)
		return lease
	})
	if !lease.OK() {
		return lease
	}
	lease.Value.Idle = l.Now().Sub(lease.Value.Renewed)
	if lease.Value.Idle > lease.Value.Term/2 {
		if now := l.fetchAsAdmin(ctx).Date; !now.IsZero() {
			lease.Value.Idle = now.Sub(lease.Value.Renewed)
		}
	}
	return lease
}

// lastWrite returns when the API server last took a change of an object from a program, or zero.
func lastWrite(entries []metav1.ManagedFieldsEntry, manager string) (last time.Time) {
	for _, entry := range entries {
		if entry.Manager == manager && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// readSandboxFailure reads the events of the Pods that have waited longest for a sandbox.
func (l *Collector) readSandboxFailure(ctx context.Context, pods []snapshot.NodePod) {
	const most = 10
	slices.SortStableFunc(pods, func(a, b snapshot.NodePod) int { return a.Created.Compare(b.Created) })
	var waiting []*snapshot.NodePod
	for i, p := range pods {
		if p.IsStarting() && !p.HasSandbox && len(waiting) < most {
			waiting = append(waiting, &pods[i])
		}
	}
	each(waiting, func(_ int, p *snapshot.NodePod) bool {
		events, err := apiclient.List(ctx, l.admin.client, "/api/v1/namespaces/"+url.PathEscape(p.Namespace)+"/events",
			url.Values{"fieldSelector": {"involvedObject.uid=" + p.UID}}, func(e *corev1.Event) corev1.Event { return *e })
		readEvents(p, events)
		return err == nil
	})
}

// readEvents takes what the kubelet last said of a Pod. It pulls images only once the sandbox is there,
// and the Pod's status does not show that until the pull has ended.
func readEvents(p *snapshot.NodePod, events []corev1.Event) {
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for _, e := range events {
		switch reason := e.Reason; {
		case reason == "Pulling", reason == "Pulled", reason == "Started":
			p.HasSandbox, p.SandboxFailure = true, ""
		case reason == "FailedScheduling", reason == "NetworkNotReady", strings.Contains(reason, "DNS"):
			// These pass by themselves, or stop nothing.
		case reason == "FailedKillPod" && p.SandboxFailure != "": // why it was not made says more
		case e.Type == corev1.EventTypeWarning, reason == "FailedCreatePodSandBox":
			p.HasSandbox, p.SandboxFailure = false, e.Message
		}
	}
}

// ownNode asks about the machine's Node with the kubelet's own credentials.
func (l *Collector) ownNode(ctx context.Context, machine *host.Examination) fact.Fact[snapshot.Subject] {
	if machine.Access.Kubeconfig == nil {
		return fact.Without[snapshot.Subject]("the kubelet has no kubeconfig")
	}
	subject, err := l.askAsKubelet(ctx, machine, "")
	if err != nil {
		f := fact.Without[snapshot.Subject]("the kubelet's kubeconfig could not be used: %s", err)
		f.Value.Name = subject.Name
		if errors.Is(err, fs.ErrNotExist) {
			f.Failure.Kind = fact.Absent
		}
		return f
	}

	// On a control-plane node, the kubelet uses either the endpoint or its own API server. Both must answer.
	local, endpoint := machine.State.LocalServer, machine.State.Endpoint
	switch {
	case subject.Failure != nil && local != "" && local != subject.Server:
		if other, err := l.askAsKubelet(ctx, machine, "https://"+local); err == nil && other.Failure == nil {
			subject.LocalServer = other.Server
		}
	case subject.Node.OK() && endpoint != "" && endpoint != "https://"+subject.Server:
		if other, err := l.askAsKubelet(ctx, machine, endpoint); err == nil && other.Failure != nil {
			subject.LocalServer, subject.Server, subject.Failure = subject.Server, other.Server, other.Failure
		}
	}
	return fact.Known(subject)
}

// askAsKubelet asks the server of the kubelet's kubeconfig, or another, through the kubelet's proxy.
func (l *Collector) askAsKubelet(ctx context.Context, machine *host.Examination,
	otherServer string) (subject snapshot.Subject, err error) {
	subject.Name = cmp.Or(machine.State.Certificate.Value.Node, machine.NodeName())
	config, err := machine.Access.Kubeconfig()
	if err != nil {
		return subject, err
	}
	config.Host = cmp.Or(otherServer, config.Host)
	if proxyFor := machine.Access.ProxyFor; proxyFor != nil {
		config.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
		if server, err := url.Parse(config.Host); err == nil {
			proxy, _ := proxyFor(server)
			subject.ViaProxy = proxy != nil
		}
	}
	var client *apiclient.Client
	client, subject.Server, subject.Failure, err = l.connect(ctx, config)
	if client != nil {
		l.readSubject(ctx, client, &subject)
		if subject.Node.OK() && otherServer == "" {
			subject.Lease = get(ctx, client, leaseIn(corev1.NamespaceNodeLease, subject.Name), leaseOf)
			if subject.Lease.OK() { // the kubelet renews it by this machine's clock
				subject.Lease.Value.Idle = l.Now().Sub(subject.Lease.Value.Renewed)
			}
		}
	}
	return subject, err
}

func (l *Collector) readSubject(ctx context.Context, c *apiclient.Client, s *snapshot.Subject) {
	if l.AsksReady {
		l.askReady(ctx, c.Transport, c.Server)
	}
	path := nodesPath + "/" + url.PathEscape(s.Name)
	node, err := apiclient.Get[corev1.Node](ctx, c, path)
	if transport.Silent(err) && !l.s.ServerStarting { // one timeout proves nothing on a busy machine
		deadline.Extend(ctx, l.Timeout)
		node, err = apiclient.Get[corev1.Node](ctx, c, path)
	}
	s.Node, s.Failure = fact.Of(snapshot.Node{}, err), nil
	var failure *transport.Failure
	switch {
	case err == nil:
		s.Node.Value = nodeOf(node)
		s.Pods, err = troubledPods(ctx, c, "/api/v1/pods", url.Values{"fieldSelector": {"spec.nodeName=" + s.Name}})
		s.PodsFailure = fact.FailureOf(err)
	case errors.As(err, &failure):
		if failure.Code == kubejoin.CodeServingCertExpired { // or our clock is ahead, which only the server's can show
			clocks := trust.Clocks{Local: l.Now(), Server: l.fetchUnverified(ctx, l.Route, c.Server).Date}
			failure = cmp.Or(clusterinfo.Fetch(ctx, c.Transport, c.Server, l.Timeout, clocks).Failure, failure)
		}
		s.Failure = fact.FailureOf(failure)
	case !s.Node.Failure.Is(fact.Rejected):
		s.Requests = slices.DeleteFunc(listRequests(ctx, c, nil).Value.Items,
			func(r snapshot.Request) bool { return r.Node != s.Name })
	}
}
