package gather

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// adminView is what the admin's credentials show, with its secrets.
type adminView struct {
	client  *apiclient.Client
	cas     []*x509.Certificate
	answer  clusterinfo.Answer
	objects objects
	tokens  fact.Fact[[]token.Spec]
	// secrets are those of the node's two tokens. They are read by name, since one of the wrong type is in no list.
	secrets []fact.Fact[*corev1.Secret]
	// authorizer asks the cluster; explaining also looks for a near miss.
	authorizer, explaining rbac.Authorizer
}

// connect returns a client of a kubeconfig. A credential plugin that fails is a finding, and no error.
func (l *Collector) connect(
	ctx context.Context, given *rest.Config,
) (c *apiclient.Client, address string, _ *fact.Failure, _ error) {
	if given.Host == "" { // client-go would fall back on localhost
		return nil, "", nil, errors.New("it names no server")
	}
	server, _, err := rest.DefaultServerUrlFor(given)
	if err != nil {
		return nil, "", nil, quote.Error(err)
	}
	config := rest.CopyConfig(given)
	config.Host, config.UserAgent, address = server.String(), "", quote.Text(endpoint.Of(server))
	if config, err = execplugin.Resolve(ctx, config, l.Timeout); err != nil {
		return nil, address, fact.FailureOf(transport.Fail(kubejoin.CodeCredentialPluginFailed, nil, "%s", err)), nil
	}
	settings, err := transport.TLS(config, l.Now)
	if err == nil {
		c, err = l.newClient(config, l.Route, settings)
	}
	if err == nil {
		c.Connections.Limit = 128 << 20 // a list can be far larger than one object
	}
	return c, address, nil, err
}

func (l *Collector) connectAsAdmin(ctx context.Context) (err error) {
	config, s := l.Admin, &l.s.Admin
	if config == nil {
		return nil
	}
	if l.admin.client, s.Address, s.Answer.Failure, err = l.connect(ctx, config); err != nil {
		return fmt.Errorf("the admin configuration: %w", err)
	}
	bundle := config.CAData
	if len(bundle) == 0 && config.CAFile != "" {
		bundle, _ = intake.ReadFile(config.CAFile) // transport.TLS has just read it
	}
	l.admin.cas, _ = trust.Certificates(bundle)
	return nil
}

func (l *Collector) fetchAsAdmin(ctx context.Context) clusterinfo.Answer {
	return clusterinfo.Fetch(ctx, l.admin.client.Transport, l.admin.client.Server, l.Timeout, trust.Clocks{Local: l.Now()})
}

func (l *Collector) readAsAdmin(ctx context.Context) {
	a, s, start := &l.admin, &l.s.Admin, time.Now()
	if a.client == nil {
		return
	}
	a.answer = l.fetchAsAdmin(ctx)
	s.Answer = describeAnswer(a.answer, a.client.Server)
	s.Usable = s.Answer.Failure == nil ||
		s.Answer.Failure.Has(kubejoin.CodeClusterInfoForbidden, kubejoin.CodeClusterInfoMissing)
	if !s.Usable {
		return
	}
	answered(ctx, start)
	// The Date header has whole seconds, so our own clock is better if it agrees.
	if date := a.answer.Date; !date.IsZero() && l.s.Now.Sub(date).Abs() > 2*time.Second+time.Since(start) {
		l.s.Now = date
	}
	a.authorizer = rbac.Live(
		creator[authorizationv1.SubjectAccessReview]{a.client, authorization + "subjectaccessreviews"})
	a.explaining = explaining{a.authorizer, sync.OnceValue(func() rbac.Authorizer { return l.loadPolicy(ctx) })}
	together(func() { a.objects = l.readObjects(ctx, a.client) }, func() {
		if l.Given.Question == snapshot.AboutCluster {
			s.Troubled, _ = troubledPods(ctx, a.client, inSystem+"pods", nil) // a failure shows in s.Pods
		}
	}, func() { s.Lease = get(ctx, a.client, leasePath(nil), leaseOf) },
		func() { s.Nodes = fact.Of(apiclient.List(ctx, a.client, nodesPath, nil, nodeOf)) }, func() {
			a.tokens = fact.Of(apiclient.List(ctx, a.client, inSystem+"secrets",
				url.Values{"fieldSelector": {"type=" + string(api.SecretTypeBootstrapToken)}}, specOf))
		}, func() {
			a.secrets = each(l.tokenIDs(), func(_ int, id string) (secret fact.Fact[*corev1.Secret]) {
				if id == "" {
					return secret
				}
				return fact.Of(apiclient.Get[corev1.Secret](ctx, a.client, inSystem+"secrets/"+api.BootstrapTokenSecretPrefix+id))
			})
		}, func() {
			components := strings.Join([]string{snapshot.Manager, snapshot.APIServer, snapshot.Etcd}, ",")
			s.Pods = fact.Of(apiclient.List(ctx, a.client, inSystem+"pods",
				url.Values{"labelSelector": {"component in (" + components + ")"}}, podOf))
		})
	l.s.Objects = a.objects.Objects
	if args, _ := l.s.ManagerArgs(); leasePath(args) != leasePath(nil) {
		s.Lease = l.readLease(ctx)
	}
}

// compareClusters drops the admin's evidence if it is about another cluster.
func (l *Collector) compareClusters() {
	a, n, other := &l.admin, l.node.best, ""
	anchor := trust.Anchor{Roots: a.cas}
	if n.ConfigMap != nil {
		if content, err := clusterinfo.Read(n.ConfigMap); err == nil {
			anchor.Intermediates = content.CAs
		}
	}
	switch ours, theirs := a.answer.ConfigMap, n.ConfigMap; {
	case !l.s.Admin.Usable || l.Join.Endpoint == "" && !l.Given.ByFile:
	case ours != nil && theirs != nil && ours.UID != "" && theirs.UID != "":
		if ours.UID != theirs.UID {
			other = "the two servers hold different cluster-info objects"
		}
	case theirs != nil && a.answer.Status == http.StatusNotFound:
		other = "only the endpoint has a cluster-info"
	case len(a.cas) > 0 && len(n.Chain) > 0 && !anchor.Issued(n.Chain):
		other = "its CA did not issue the endpoint's certificate"
	}
	if other != "" {
		*a, l.s.Objects = adminView{client: a.client}, snapshot.Objects{}
		l.s.Admin = snapshot.Admin{Address: l.s.Admin.Address, Other: other}
	}
}

// leasePath is that of the Lease with which a controller manager elects its leader.
func leasePath(args dualstack.Args) string {
	namespace, _ := args.Get("leader-elect-resource-namespace")
	name, _ := args.Get("leader-elect-resource-name")
	return leaseIn(cmp.Or(namespace, metav1.NamespaceSystem), cmp.Or(name, snapshot.Manager))
}

func leaseIn(namespace, name string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + url.PathEscape(namespace) + "/leases/" + url.PathEscape(name)
}

func (l *Collector) readLease(ctx context.Context) fact.Fact[snapshot.Lease] {
	args, _ := l.s.ManagerArgs()
	return get(ctx, l.admin.client, leasePath(args), leaseOf)
}

func leaseOf(lease *coordinationv1.Lease) snapshot.Lease {
	spec, never := lease.Spec, metav1.MicroTime{}
	return snapshot.Lease{
		Holder:   ptr.Deref(spec.HolderIdentity, ""),
		Term:     time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 15)) * time.Second,
		Acquired: ptr.Deref(spec.AcquireTime, never).Time,
		Renewed:  ptr.Deref(spec.RenewTime, never).Time,
	}
}

func podOf(pod *corev1.Pod) snapshot.Pod {
	p := snapshot.Pod{
		Name:      pod.Name,
		Component: pod.Labels["component"],
		Node:      pod.Spec.NodeName,
		Created:   pod.CreationTimestamp.Time,
	}
	var main corev1.Container
	for i, c := range pod.Spec.Containers {
		if i == 0 || c.Name == p.Component {
			main = c
		}
	}
	for _, arg := range dualstack.ParseArgs(slices.Concat(main.Command, main.Args)) {
		_, arg.Value, _ = strings.Cut(quote.Redact("--"+arg.Name+"="+arg.Value), "=") // its name tells a secret
		p.Args = append(p.Args, arg)
	}
	if urls := pod.Annotations["kubeadm.kubernetes.io/etcd."+etcdURLs]; urls != "" { // where kubeadm looks
		p.Args = append(p.Args, dualstack.Arg{Name: etcdURLs, Value: urls})
	}
	for _, status := range pod.Status.ContainerStatuses {
		switch state := status.State; {
		case status.Name != main.Name:
		case state.Waiting != nil && state.Waiting.Reason != "ContainerCreating":
			p.Trouble = "is in " + quote.Text(state.Waiting.Reason)
		case state.Terminated != nil:
			p.Trouble = fmt.Sprintf("exited with status %d", state.Terminated.ExitCode)
		default:
			p.Ready = status.Ready
		}
	}
	return p
}
