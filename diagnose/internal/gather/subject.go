package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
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
		l.readSandboxFailure(ctx, subject.Pods)
	}
	l.s.Subject = fact.Known(subject)
	return nil
}

// readSandboxFailure gives the first of the Pods that have no sandbox the message of its event, if it has one.
func (l *Collector) readSandboxFailure(ctx context.Context, pods []snapshot.NodePod) {
	const most = 3
	asked := 0
	for i, p := range pods {
		if !p.IsStarting() || p.HasSandbox || asked == most {
			continue
		}
		asked++
		messages, _ := apiclient.List(ctx, l.admin.client, "/api/v1/namespaces/"+url.PathEscape(p.Namespace)+"/events",
			url.Values{"fieldSelector": {"reason=FailedCreatePodSandBox,involvedObject.uid=" + p.UID}},
			func(e *corev1.Event) string { return e.Message })
		if len(messages) > 0 {
			pods[i].SandboxFailure = messages[len(messages)-1]
			return
		}
	}
}

// ownNode asks with the kubelet's own credentials.
func (l *Collector) ownNode(ctx context.Context, m *host.Facts) fact.Fact[snapshot.Subject] {
	subject := snapshot.Subject{
		Name: cmp.Or(m.State.Certificate.Value.Node, strings.ToLower(m.Settings.Get("--hostname-override", m.Hostname))),
	}
	if m.State.Kubeconfig == nil {
		return fact.Without[snapshot.Subject]("the kubelet has no kubeconfig")
	}
	ask := func(subject *snapshot.Subject, server string) error {
		config, err := m.State.Kubeconfig()
		if err != nil {
			return err
		}
		if config.Host = cmp.Or(server, config.Host); m.Unit.Value.ProxyFor != nil {
			config.Proxy = func(r *http.Request) (*url.URL, error) { return m.Unit.Value.ProxyFor(r.URL) }
		}
		var c *apiclient.Client
		if c, subject.Server, subject.Failure, err = l.connect(ctx, config); c != nil {
			defer c.Close()
			if l.readSubject(ctx, c, subject); subject.Node.OK() && server == "" { // a second server is only tried
				subject.Lease = get(ctx, c, leaseIn(corev1.NamespaceNodeLease, subject.Name), leaseOf)
				subject.Lease.Value.Idle = l.Now().Sub(subject.Lease.Value.Renewed)
			}
		}
		return err
	}
	if err := ask(&subject, ""); err != nil {
		f := fact.Without[snapshot.Subject]("the kubelet's kubeconfig could not be used: %s", err)
		if f.Value.Name = subject.Name; errors.Is(err, fs.ErrNotExist) {
			f.Failure.Kind = fact.Absent
		}
		return f
	}
	// On a control-plane node, the kubelet uses either the endpoint or its own API server. Both must answer.
	other := snapshot.Subject{Name: subject.Name}
	switch e := m.State; {
	case subject.Failure != nil && e.LocalServer != "" && e.LocalServer != subject.Server:
		if ask(&other, "https://"+e.LocalServer) == nil && other.Failure == nil {
			subject.LocalServer = other.Server
		}
	case subject.Node.OK() && e.Endpoint != "" && e.Endpoint != "https://"+subject.Server:
		if ask(&other, e.Endpoint) == nil && other.Failure != nil {
			subject.LocalServer, subject.Server, subject.Failure = subject.Server, other.Server, other.Failure
		}
	}
	return fact.Known(subject)
}

func (l *Collector) readSubject(ctx context.Context, c *apiclient.Client, s *snapshot.Subject) {
	node, err := apiclient.Get[corev1.Node](ctx, c, nodesPath+"/"+url.PathEscape(s.Name))
	var failure *transport.Failure
	switch s.Node, s.Failure = fact.Of(snapshot.Node{}, err), nil; {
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

// A briefPod is as much of a Pod as tells whether it runs. A cluster has many.
type briefPod struct {
	Metadata struct {
		UID               string
		Namespace, Name   string
		CreationTimestamp time.Time
		OwnerReferences   []struct{ Kind string }
	}
	Spec   struct{ NodeName string }
	Status struct {
		Phase      corev1.PodPhase
		Conditions []struct {
			Type               corev1.PodConditionType
			Status             corev1.ConditionStatus
			LastTransitionTime time.Time
		}
		InitContainerStatuses, ContainerStatuses []struct {
			Name         string
			RestartCount int
			State        corev1.ContainerState
		}
	}
}

// troubledPods returns the Pods that should run and do not.
func troubledPods(ctx context.Context, c *apiclient.Client, path string, query url.Values) ([]snapshot.NodePod, error) {
	all, err := apiclient.List(ctx, c, path, query, func(pod *briefPod) (p snapshot.NodePod) {
		meta := pod.Metadata
		p = snapshot.NodePod{
			Namespace: meta.Namespace,
			Name:      meta.Name,
			Node:      pod.Spec.NodeName,
			Created:   meta.CreationTimestamp,
		}
		p.UID = meta.UID
		for _, c := range pod.Status.Conditions {
			p.HasSandbox = p.HasSandbox || c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
			if c.Type == corev1.PodReady {
				p.NotReadySince = c.LastTransitionTime
			}
		}
		for _, owner := range meta.OwnerReferences {
			p.System = host.IsSystem(meta.Namespace) && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
		}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			p.HasSandbox = p.HasSandbox || status.State.Running != nil // before 1.29 no condition says so
			if w, end := status.State.Waiting, status.State.Terminated; p.Waiting == "" && w != nil {
				p.Container, p.Waiting, p.Message = status.Name, w.Reason, w.Message
			} else if p.Waiting == "" && end != nil && end.ExitCode != 0 && status.RestartCount > 0 {
				p.Container, p.Waiting, p.Message = status.Name, "CrashLoopBackOff", fmt.Sprint("it exited with status ",
					end.ExitCode)
			}
		}
		if pod.Status.Phase == corev1.PodPending {
			p.Waiting = cmp.Or(p.Waiting, "Pending")
		} else if pod.Status.Phase != corev1.PodRunning {
			p.Waiting = ""
		}
		return p
	})
	return slices.DeleteFunc(all, func(p snapshot.NodePod) bool { return p.Waiting == "" || p.Node == "" }), err
}
