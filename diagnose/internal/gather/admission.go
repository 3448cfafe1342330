package gather

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/deadline"
	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// A write is a request, and what admission sees of it.
type write struct {
	method, path               string
	group, resource, namespace string
	object                     metav1.Object
}

// tryWrite times a dry run against a read that took roundTrip. It is made as whoever would
// make the real write, since webhooks often exempt admins.
func (l *Collector) tryWrite(
	ctx context.Context, c *apiclient.Client, roundTrip time.Duration, w write,
) (d snapshot.DryRun) {
	const slow = 900 * time.Millisecond
	start := time.Now()
	_, err := apiclient.Call[struct{}](ctx, c, w.method, w.path, url.Values{"dryRun": {metav1.DryRunAll}}, w.object)
	if !apierrors.IsAlreadyExists(err) { // admission came first, and a kubelet takes its old Node over
		d.Failure = writeFailure(err)
	}
	d.Slow = time.Since(start) > slow+2*roundTrip || d.Failure.Is(fact.TimedOut)
	if d.Slow && l.s.Admin.Usable {
		d.Webhooks = l.matchingWebhooks(ctx, w)
	}
	return d
}

func writeFailure(err error) *fact.Failure {
	f := fact.FailureOf(err)
	if refusal.ByAdmission(err) || apierrors.IsRequestEntityTooLargeError(err) {
		f.Kind = fact.Refused
	}
	return f
}

// adminAs returns the admin's client, acting in another's name.
func (l *Collector) adminAs(who rbac.Identity) *apiclient.Client {
	c := *l.admin.client
	c.Header = http.Header{"Impersonate-User": {who.User}, "Impersonate-Group": who.Groups}
	return &c
}

func (l *Collector) tryAsSigner(ctx context.Context) {
	if !l.s.Admin.Usable || l.Given.ByFile || l.admin.answer.ConfigMap == nil {
		return
	}
	start := time.Now()
	current, err := apiclient.Get[corev1.ConfigMap](ctx, l.admin.client, clusterinfo.Path)
	l.s.Admin.Signer = fact.Of(snapshot.DryRun{}, err)
	if err != nil {
		return
	}
	current.ResourceVersion, current.UID, current.ManagedFields = "", "", nil // so that it cannot conflict
	current.Data = labels.Merge(current.Data, map[string]string{api.JWSSignatureKeyPrefix + "dryrun": "dry-run"})
	c := l.adminAs(rbac.Identity{User: rbac.Signer(l.s.Credentials())[0].Identity.User})
	deadline.Extend(ctx, time.Since(start))
	c.Timeout += 2 * time.Since(start) // a large one takes as long to send
	l.s.Admin.Signer.Value = l.tryWrite(ctx, c, 2*time.Since(start),
		write{http.MethodPut, clusterinfo.Path, "", "configmaps", metav1.NamespacePublic, current})
}

// matchingWebhooks applies rules and selectors. It does not evaluate matchConditions.
func (l *Collector) matchingWebhooks(ctx context.Context, w write) fact.Fact[[]snapshot.Webhook] {
	const path = "/apis/admissionregistration.k8s.io/v1/"
	whole := apiclient.Whole[admissionv1.ValidatingWebhookConfiguration] // a mutating one has the same fields
	mutating, mutatingErr := apiclient.List(ctx, l.admin.client, path+"mutatingwebhookconfigurations", nil, whole)
	validating, err := apiclient.List(ctx, l.admin.client, path+"validatingwebhookconfigurations", nil, whole)
	matching, namespaceLabels := fact.Of[[]snapshot.Webhook](nil, cmp.Or(mutatingErr, err)), labels.Set{
		corev1.LabelMetadataName: w.namespace,
	}
	if w.namespace != "" {
		namespace := get(ctx, l.admin.client, "/api/v1/namespaces/"+w.namespace, (*corev1.Namespace).GetLabels)
		namespaceLabels = labels.Merge(namespaceLabels, namespace.Value)
		if !namespace.Absent() {
			matching.Failure = cmp.Or(matching.Failure, namespace.Failure)
		}
	}
	for _, config := range append(mutating, validating...) {
		for _, hook := range config.Webhooks {
			inNamespace := w.namespace == "" || selects(hook.NamespaceSelector, namespaceLabels)
			if slices.ContainsFunc(hook.Rules, w.matches) && inNamespace && selects(hook.ObjectSelector, w.object.GetLabels()) {
				matching.Value = append(matching.Value, snapshot.Webhook{
					Name:      quote.Value(hook.Name) + " of " + quote.Value(config.Name),
					FailsOpen: ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore,
					Timeout:   time.Duration(ptr.Deref(hook.TimeoutSeconds, 10)) * time.Second,
				})
			}
		}
	}
	return matching
}

func (w write) matches(r admissionv1.RuleWithOperations) bool {
	has := func(values []string, want string) bool {
		return slices.ContainsFunc(values,
			func(v string) bool { return v == want || v == "*" || v == "*/*" || v == want+"/*" })
	}
	operation, otherScope := admissionv1.Update, admissionv1.ClusterScope
	if w.method == http.MethodPost {
		operation = admissionv1.Create
	}
	if w.namespace == "" {
		otherScope = admissionv1.NamespacedScope
	}
	return (slices.Contains(r.Operations, operation) || slices.Contains(r.Operations, admissionv1.OperationAll)) &&
		has(r.APIGroups, w.group) && has(r.Resources, w.resource) && ptr.Deref(r.Scope, admissionv1.AllScopes) != otherScope
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && s.Matches(set)
}
