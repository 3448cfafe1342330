package discoverytest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/rbac"
)

func covers(rule admissionv1.RuleWithOperations, verb, resource string) bool {
	return slices.Contains(rule.Resources, resource) &&
		slices.Contains(rule.Operations, admissionv1.OperationType(strings.ToUpper(verb)))
}

func (c *components) hasWebhook(name, verb, resource string) bool {
	config := find[*admissionv1.ValidatingWebhookConfiguration](c.tracker, "", name)
	return config != nil && covers(config.Webhooks[0].Rules[0], verb, resource)
}

// admit acts as the webhooks and the policy of faults do. Any other lets all pass.
func (c *components) admit(ctx context.Context, who rbac.Identity, action rbac.Action) error {
	policy := find[*admissionv1.ValidatingAdmissionPolicy](c.tracker, "", fault.RefusingPolicy)
	switch {
	case slices.Contains(who.Groups, masters):
	case policy != nil && covers(policy.Spec.MatchConstraints.ResourceRules[0].RuleWithOperations, action.Verb,
		action.Resource):
		return apierrors.NewForbidden(corev1.Resource(action.Resource), action.Name,
			fmt.Errorf("ValidatingAdmissionPolicy '%s' denied request", policy.Name))
	case c.hasWebhook(fault.DeadWebhook, action.Verb, action.Resource):
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: connection refused", fault.DeadWebhook))
	case c.hasWebhook(fault.SlowWebhook, action.Verb, action.Resource):
		_ = apicall.Sleep(ctx, fault.WebhookTimeout*time.Second)
	}
	return nil
}
