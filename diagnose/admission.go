package diagnose

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// slowWrite is how much longer than a read a write may take.
const slowWrite = 900 * time.Millisecond

// A dryRun is the outcome of the signer's write, tried as the signer: webhooks
// often exempt admins.
type dryRun struct {
	made     bool
	err      error
	took     time.Duration
	slow     bool
	webhooks []webhook // those that match, if it was slow
}

type webhook struct {
	name      string
	failsOpen bool
	timeout   time.Duration
}

// stall returns how long webhooks that fail open may hold the signer's write,
// beyond what the dry run has already waited.
func (d dryRun) stall() (total time.Duration) {
	for _, w := range d.webhooks {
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
	d := &a.dryRun
	start := time.Now()
	current := get(ctx, a.client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get, api.ConfigMapClusterInfo)
	roundTrip := time.Since(start)
	if d.made, d.err = true, current.err; d.err != nil {
		return
	}
	clusterInfo := current.value
	clusterInfo.ResourceVersion, clusterInfo.UID, clusterInfo.ManagedFields = "", types.UID(""), nil // so that it cannot conflict
	clusterInfo.Data = labels.Merge(clusterInfo.Data, map[string]string{api.JWSSignatureKeyPrefix + "dryrun": "dry-run"})

	start = time.Now()
	d.err = a.client.CoreV1().RESTClient().Put().Namespace(metav1.NamespacePublic).Resource("configmaps").Name(api.ConfigMapClusterInfo).
		Param("dryRun", metav1.DryRunAll).SetHeader("Impersonate-User", rbac.Signer(e.credentials())[0].Identity.User).
		Body(clusterInfo).Do(ctx).Error()
	d.took = time.Since(start)
	if d.slow = d.took > slowWrite+2*roundTrip || errors.Is(d.err, context.DeadlineExceeded); d.slow {
		d.webhooks = e.matchingWebhooks(ctx, clusterInfo.Labels)
	}
}

// matchingWebhooks applies rules and selectors. It does not evaluate matchConditions.
func (e *evidence) matchingWebhooks(ctx context.Context, objectLabels labels.Set) (matching []webhook) {
	c := e.admin.client
	namespaceLabels := labels.Set{"kubernetes.io/metadata.name": metav1.NamespacePublic}
	if namespace := get(ctx, c.CoreV1().Namespaces().Get, metav1.NamespacePublic); namespace.ok() {
		namespaceLabels = labels.Merge(namespaceLabels, namespace.value.Labels)
	}
	consider := func(owner string, w admissionv1.ValidatingWebhook) {
		if slices.ContainsFunc(w.Rules, updatesConfigMaps) && selects(w.NamespaceSelector, namespaceLabels) && selects(w.ObjectSelector, objectLabels) {
			matching = append(matching, webhook{
				name:      quote.Value(w.Name) + " of " + quote.Value(owner),
				failsOpen: ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore,
				timeout:   time.Duration(ptr.Deref(w.TimeoutSeconds, 10)) * time.Second,
			})
		}
	}
	if list, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, config := range list.Items {
			for _, w := range config.Webhooks {
				consider(config.Name, admissionv1.ValidatingWebhook{Name: w.Name, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
					NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, TimeoutSeconds: w.TimeoutSeconds})
			}
		}
	}
	if list, err := c.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{}); err == nil {
		for _, config := range list.Items {
			for _, w := range config.Webhooks {
				consider(config.Name, w)
			}
		}
	}
	return matching
}

func updatesConfigMaps(r admissionv1.RuleWithOperations) bool {
	has := func(values []string, want string) bool {
		return slices.ContainsFunc(values, func(v string) bool { return v == want || v == "*" || v == "*/*" || v == want+"/*" })
	}
	return (slices.Contains(r.Operations, admissionv1.Update) || slices.Contains(r.Operations, admissionv1.OperationAll)) &&
		has(r.APIGroups, "") && has(r.Resources, "configmaps") && ptr.Deref(r.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && s.Matches(set)
}

var admitter = regexp.MustCompile(`webhook "[^"]*"|ValidatingAdmissionPolicy '[^']*'`)

func checkAdmission(e *evidence, v *verdict) {
	const fix = "Bring the webhook back, or make it or the policy leave out the namespace kube-public. Then wake the signer, which never retries:\n" + wakeSigner
	d := e.admin.dryRun
	blocked := severity(e.gate() || e.signed == 0)
	var names, strict []string
	for _, w := range d.webhooks {
		if names = append(names, w.name); !w.failsOpen {
			strict = append(strict, w.name)
		}
	}
	timedOut := errors.Is(d.err, context.DeadlineExceeded)
	switch {
	case !d.made:
	case d.err != nil && admitter.MatchString(d.err.Error()):
		v.Add(blocked, kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject,
			fmt.Sprintf("%s stops the signer's write; a dry run as the signer got: %s", quote.Text(admitter.FindString(d.err.Error())), why(d.err)), fix)
	case timedOut && len(strict) > 0 && e.signerSuspect():
		v.Error(kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject, fmt.Sprintf(
			"a dry run of the signer's write got no answer in %s; these webhooks match it and fail closed: %s", d.took.Round(time.Second), quote.List(strict)), fix)
	case d.slow && len(names) > 0:
		v.Warn(kubejoin.CodeAdmissionSlow, clusterInfoSubject, fmt.Sprintf(
			"a dry run of the signer's write took at least %s, so each new token is signed late; these webhooks match it: %s",
			d.took.Round(100*time.Millisecond), quote.List(names)), "Bring the webhook back, or make it leave out the namespace kube-public.")
	case d.err == nil:
	case apierrors.IsInvalid(d.err) && strings.Contains(d.err.Error(), "immutable"):
		v.Add(blocked, kubejoin.CodeSignerBlockedByAdmission, clusterInfoSubject, "cluster-info is marked immutable, so the signer cannot write to it",
			"Create cluster-info anew with the same kubeconfig and without the immutable field.")
	case !v.Report().Has(kubejoin.CodeSignerForbidden):
		v.Skip(stepSignature+"/dry-run", "the signer's write could not be tried: %s", why(d.err))
	}
}
