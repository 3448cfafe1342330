package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/internal/conn/refusal"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// slowWrite is how much longer than a read a write may take.
const slowWrite = 900 * time.Millisecond

// A dryRun is the outcome of a write that changes nothing. It is made as whoever
// would make the real one, since webhooks often exempt admins.
type dryRun struct {
	made bool
	err  error
	took time.Duration
	slow bool
	// webhooks are those that match, if it was slow and an admin could look.
	webhooks read[[]webhook]
}

// A write is what admission sees of a request.
type write struct {
	operation                  admissionv1.OperationType
	group, resource, namespace string
	labels                     labels.Set
}

type webhook struct {
	name      string
	failsOpen bool
	timeout   time.Duration
}

// tryWrite times a dry run against a read that took roundTrip.
func (e *evidence) tryWrite(ctx context.Context, w write, roundTrip time.Duration, request *rest.Request) dryRun {
	start := time.Now()
	d := dryRun{made: true, err: request.Param("dryRun", metav1.DryRunAll).Do(ctx).Error()}
	d.took = time.Since(start)
	if d.slow = d.took > slowWrite+2*roundTrip || d.timedOut(); d.slow && e.admin.usable() {
		d.webhooks = e.matchingWebhooks(ctx, w)
	}
	return d
}

func (d dryRun) timedOut() bool { return errors.Is(d.err, context.DeadlineExceeded) }

// refuser returns the webhook or policy that the API server's answer names, or "".
func (d dryRun) refuser() string { return refusal.Admitter(d.err) }

// matching names the webhooks that match, and those of them that fail closed.
func (d dryRun) matching() (all, strict []string) {
	for _, w := range d.webhooks.value {
		if all = append(all, w.name); !w.failsOpen {
			strict = append(strict, w.name)
		}
	}
	return all, strict
}

// stall returns how long webhooks that fail open may hold the real write.
func (d dryRun) stall() (total time.Duration) {
	for _, w := range d.webhooks.value {
		if w.failsOpen {
			total += w.timeout
		}
	}
	return min(total, 7*time.Second)
}

func (e *evidence) tryAsSigner(ctx context.Context) {
	a := &e.admin
	if !a.usable() || e.byFile() || a.answer.ConfigMap == nil {
		return
	}
	start := time.Now()
	current := get(ctx, a.client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get, api.ConfigMapClusterInfo)
	if !current.ok() {
		a.dryRun = dryRun{made: true, err: current.err}
		return
	}
	clusterInfo := current.value
	// so that it cannot conflict
	clusterInfo.ResourceVersion, clusterInfo.UID, clusterInfo.ManagedFields = "", types.UID(""), nil
	clusterInfo.Data = labels.Merge(clusterInfo.Data, map[string]string{api.JWSSignatureKeyPrefix + "dryrun": "dry-run"})
	w := write{admissionv1.Update, "", "configmaps", metav1.NamespacePublic, clusterInfo.Labels}
	a.dryRun = e.tryWrite(ctx, w, time.Since(start), a.client.CoreV1().RESTClient().Put().
		Namespace(w.namespace).Resource(w.resource).Name(api.ConfigMapClusterInfo).
		SetHeader("Impersonate-User", rbac.Signer(e.credentials())[0].Identity.User).Body(clusterInfo))
}

// matchingWebhooks applies rules and selectors. It does not evaluate matchConditions.
func (e *evidence) matchingWebhooks(ctx context.Context, w write) (matching read[[]webhook]) {
	c, all := e.admin.client, metav1.ListOptions{}
	mutating := list(ctx, c.AdmissionregistrationV1().MutatingWebhookConfigurations().List, all,
		func(l *admissionv1.MutatingWebhookConfigurationList) []admissionv1.MutatingWebhookConfiguration {
			return l.Items
		})
	validating := list(ctx, c.AdmissionregistrationV1().ValidatingWebhookConfigurations().List, all,
		func(l *admissionv1.ValidatingWebhookConfigurationList) []admissionv1.ValidatingWebhookConfiguration {
			return l.Items
		})
	matching.made, matching.err = true, cmp.Or(mutating.err, validating.err)
	namespaceLabels := labels.Set{corev1.LabelMetadataName: w.namespace}
	if w.namespace != "" {
		if namespace := get(ctx, c.CoreV1().Namespaces().Get, w.namespace); namespace.ok() {
			namespaceLabels = labels.Merge(namespaceLabels, namespace.value.Labels)
		} else if !namespace.absent() {
			matching.err = cmp.Or(matching.err, namespace.err)
		}
	}
	consider := func(owner string, hook admissionv1.ValidatingWebhook) {
		inNamespace := w.namespace == "" || selects(hook.NamespaceSelector, namespaceLabels)
		if slices.ContainsFunc(hook.Rules, w.matches) && inNamespace && selects(hook.ObjectSelector, w.labels) {
			matching.value = append(matching.value, webhook{
				name:      quote.Value(hook.Name) + " of " + quote.Value(owner),
				failsOpen: ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore,
				timeout:   time.Duration(ptr.Deref(hook.TimeoutSeconds, 10)) * time.Second,
			})
		}
	}
	for _, config := range mutating.value {
		for _, hook := range config.Webhooks {
			consider(config.Name, admissionv1.ValidatingWebhook{
				Name: hook.Name, Rules: hook.Rules, FailurePolicy: hook.FailurePolicy, TimeoutSeconds: hook.TimeoutSeconds,
				NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector,
			})
		}
	}
	for _, config := range validating.value {
		for _, hook := range config.Webhooks {
			consider(config.Name, hook)
		}
	}
	return matching
}

func (w write) matches(r admissionv1.RuleWithOperations) bool {
	has := func(values []string, want string) bool {
		return slices.ContainsFunc(values, func(v string) bool {
			return v == want || v == "*" || v == "*/*" || v == want+"/*"
		})
	}
	otherScope := admissionv1.ClusterScope
	if w.namespace == "" {
		otherScope = admissionv1.NamespacedScope
	}
	operation := slices.Contains(r.Operations, w.operation) || slices.Contains(r.Operations, admissionv1.OperationAll)
	return operation && has(r.APIGroups, w.group) && has(r.Resources, w.resource) &&
		ptr.Deref(r.Scope, admissionv1.AllScopes) != otherScope
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && s.Matches(set)
}
