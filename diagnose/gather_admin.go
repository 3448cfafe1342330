package diagnose

import (
	"context"
	"crypto/x509"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/execplugin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

const (
	managerName   = "kube-controller-manager"
	apiServerName = "kube-apiserver"
	etcdName      = "etcd"
	// maxList bounds the admin's lists, which can be far larger than one object.
	maxList = 128 << 20
)

// adminView is what the admin's credentials show.
type adminView struct {
	client client
	server *url.URL
	cas    []*x509.Certificate
	// authorizer asks the cluster; explaining also looks for a near miss.
	authorizer, explaining rbac.Authorizer

	// pluginErr says why the kubeconfig gave no credentials.
	pluginErr error
	answer    clusterinfo.Answer
	// other is the evidence that this is another cluster than the endpoint's.
	other string
	// now is the server's time.
	now time.Time

	tokens  read[[]token.Entry]
	secrets map[string]read[*corev1.Secret] // of the node's tokens, by ID
	objects objects
	// pods are those of the control plane.
	pods  read[[]componentPod]
	nodes read[[]nodeBlock]
	lease read[*coordinationv1.Lease]
	// leaseIdle is how long the Lease was watched without being renewed.
	leaseIdle time.Duration
	dryRun    dryRun
}

func (a *adminView) prepare(ctx context.Context, c Config) (err error) {
	if c.Admin == nil {
		return nil
	}
	if c.Admin.Host == "" { // client-go would fall back on localhost
		return errors.New("it names no server")
	}
	if a.server, _, err = rest.DefaultServerUrlFor(c.Admin); err != nil {
		return quote.Error(err)
	}
	config := rest.CopyConfig(c.Admin)
	config.Host = a.server.String()
	if config, a.pluginErr = execplugin.Resolve(ctx, config, c.RequestTimeout); a.pluginErr != nil {
		return nil
	}
	settings, err := transport.TLS(config, c.Now)
	if err != nil {
		return err
	}
	if a.client, err = c.newClient(config, settings); err != nil {
		return err
	}
	a.client.transport.Limit = maxList
	bundle := config.CAData
	if len(bundle) == 0 && config.CAFile != "" {
		bundle, _ = charset.ReadFile(config.CAFile) // transport.TLS has just read it
	}
	a.cas, _ = trust.Certificates(bundle)
	return nil
}

// usable reports whether the admin's checks can run.
func (a *adminView) usable() bool {
	answered := a.answer.ConfigMap != nil || a.answer.Failure != nil &&
		(a.answer.Failure.Code == kubejoin.CodeClusterInfoForbidden ||
			a.answer.Failure.Code == kubejoin.CodeClusterInfoMissing)
	return answered && a.other == ""
}

func (e *evidence) readAsAdmin(ctx context.Context) {
	a := &e.admin
	if a.server == nil || a.pluginErr != nil {
		return
	}
	start := time.Now()
	a.answer = clusterinfo.Fetch(ctx, a.client.raw, a.server, e.RequestTimeout, trust.Clocks{Local: e.Now()})
	if !a.usable() {
		return
	}
	e.deadline.answered(time.Since(start))
	// The Date header has whole seconds, so our own clock is better if it agrees.
	if a.now = e.Now(); !a.answer.Date.IsZero() && a.now.Sub(a.answer.Date).Abs() > 2*time.Second {
		a.now = a.answer.Date
	}
	a.authorizer = rbac.Live(a.client.AuthorizationV1().SubjectAccessReviews())
	a.explaining = explaining{a.authorizer, sync.OnceValue(func() rbac.Authorizer {
		ctx, cancel := context.WithTimeout(ctx, e.RequestTimeout) // it is only for a hint
		defer cancel()
		policy, err := rbac.Load(ctx, a.client.RbacV1())
		if err != nil {
			return nil
		}
		return rbac.Offline(policy)
	})}
	core := a.client.CoreV1()
	together(
		func() { a.objects = e.readObjects(ctx, a.client) },
		func() { a.lease = e.readLease(ctx, metav1.NamespaceSystem, managerName) },
		func() { a.nodes = list(ctx, core.Nodes().List, metav1.ListOptions{}, nodeBlocks) },
		func() {
			entries, err := token.NewStore(core.Secrets(metav1.NamespaceSystem)).WithRequestTimeout(noLimit).List(ctx, nil)
			a.tokens = read[[]token.Entry]{entries, err, true}
		},
		func() { // by name, since a Secret of the wrong type is in no list of tokens
			a.secrets = map[string]read[*corev1.Secret]{}
			for _, id := range []string{e.Join.Token.ID(), e.Join.BootstrapToken().ID(), e.TokenID} {
				if id != "" && !a.secrets[id].made {
					a.secrets[id] = get(ctx, core.Secrets(metav1.NamespaceSystem).Get, api.BootstrapTokenSecretPrefix+id)
				}
			}
		},
		func() {
			selector := metav1.ListOptions{
				LabelSelector: "component in (" + managerName + "," + apiServerName + "," + etcdName + ")",
			}
			a.pods = list(ctx, core.Pods(metav1.NamespaceSystem).List, selector, componentPods)
		},
	)
	if namespace, name := e.leaseName(); namespace != metav1.NamespaceSystem || name != managerName {
		a.lease = e.readLease(ctx, namespace, name)
	}
}

func (e *evidence) readLease(ctx context.Context, namespace, name string) read[*coordinationv1.Lease] {
	return get(ctx, e.admin.client.CoordinationV1().Leases(namespace).Get, name)
}

// explaining adds the near miss from the cluster's objects to a denial.
type explaining struct {
	rbac.Authorizer
	offline func() rbac.Authorizer
}

func (x explaining) Allowed(ctx context.Context, r rbac.Request) (rbac.Decision, error) {
	decision, err := x.Authorizer.Allowed(ctx, r)
	if err != nil || decision.Allowed || x.offline() == nil {
		return decision, err
	}
	if hint, err := x.offline().Allowed(ctx, r); err == nil && !hint.Allowed && hint.Reason != "" {
		decision.Reason = hint.Reason
	}
	return decision, nil
}

// compareClusters drops the admin's evidence if it is about another cluster.
func (e *evidence) compareClusters() {
	a, n := &e.admin, e.node.answer
	if !a.usable() || e.Join.Endpoint == "" && !e.byFile() {
		return
	}
	ours, theirs := a.answer.ConfigMap, n.ConfigMap
	switch {
	case ours != nil && theirs != nil && ours.UID != "" && theirs.UID != "":
		if ours.UID != theirs.UID {
			a.other = "the two servers hold different cluster-info objects"
		}
	case theirs != nil && a.answer.Status == http.StatusNotFound:
		a.other = "only the endpoint has a cluster-info"
	case len(a.cas) > 0 && len(n.Chain) > 0 && !(trust.Anchor{Roots: a.cas, Intermediates: e.bundle()}).Issued(n.Chain):
		a.other = "its CA did not issue the endpoint's certificate"
	}
	if a.other != "" {
		*a = adminView{client: a.client, server: a.server, answer: a.answer, other: a.other}
		e.parseClusterInfo()
	}
}

// live returns the tokens that have the usage and will not expire while we look.
func (a *adminView) live(usage token.Usage) (specs []token.Spec) {
	for _, entry := range a.tokens.value {
		if spec := entry.Spec; entry.Err == nil && spec.Has(usage) &&
			(spec.NeverExpires || spec.Expires.After(a.now.Add(5*time.Second))) {
			specs = append(specs, spec)
		}
	}
	return specs
}

// vouches reports whether the cluster's Secret lets a token be used in this way.
func (a *adminView) vouches(t token.Token, usage token.Usage) (sound, known bool) {
	secret := a.secrets[t.ID()]
	if !secret.ok() {
		return false, secret.absent()
	}
	spec, err := token.FromSecret(secret.value)
	return err == nil && spec.Token.Equal(t) && token.Check(secret.value, a.now, usage).Err() == nil, true
}

// watchLease reads the Lease again after the wait for a signature.
func (e *evidence) watchLease(ctx context.Context) {
	a := &e.admin
	if !a.lease.ok() {
		return
	}
	before := a.lease.value
	namespace, name := e.leaseName()
	after := e.readLease(ctx, namespace, name)
	if after.ok() && after.value.ResourceVersion == before.ResourceVersion &&
		after.value.Spec.RenewTime.Equal(before.Spec.RenewTime) {
		a.leaseIdle = e.waited
	}
}

// reviewControllers asks about everyone but the token.
func (e *evidence) reviewControllers(ctx context.Context) {
	a, r := &e.admin, &e.reviews
	if !a.usable() {
		return
	}
	as := e.credentials()
	together(
		func() { r.anonymous = e.review(ctx, a.explaining, when(!e.byFile(), rbac.Discovery())) },
		func() { r.signer = e.review(ctx, a.explaining, when(!e.byFile(), rbac.Signer(as))) },
		func() {
			r.issuance = e.review(ctx, a.explaining, slices.Concat(rbac.CSRApprover(as), about(false, rbac.NodeCSR())))
		},
		func() { r.node = e.review(ctx, a.authorizer, []rbac.Expectation{nodeNeeds(e.triedName())}) },
		func() {
			r.clusterAdmins = e.review(ctx, a.explaining, when(e.needsClusterAdmins(), []rbac.Expectation{clusterAdminsNeed()}))
		},
		func() { r.cleaner = e.review(ctx, a.explaining, rbac.TokenCleaner(as)) },
		func() { r.anonymousLimits = e.review(ctx, a.authorizer, about(false, rbac.Limits())) },
	)
}

// sawNothing reports whether every read that only an admin can make was refused.
func (e *evidence) sawNothing() bool {
	a := &e.admin
	readSecret := slices.ContainsFunc(slices.Collect(maps.Values(a.secrets)),
		func(s read[*corev1.Secret]) bool { return s.ok() || s.absent() })
	return !a.tokens.ok() && !a.pods.ok() && !a.lease.ok() && !a.lease.absent() && !readSecret && !e.reviews.cleaner.ok()
}

func when[T any](condition bool, values []T) []T {
	if !condition {
		return nil
	}
	return values
}

// holds reports whether the admin read the same kubeconfig in cluster-info.
func (a *adminView) holds(clusterInfo *corev1.ConfigMap) bool {
	seen := a.answer.ConfigMap
	return a.usable() && seen != nil && seen.Data[api.KubeConfigKey] == clusterInfo.Data[api.KubeConfigKey]
}
