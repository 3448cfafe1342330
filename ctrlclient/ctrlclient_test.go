package ctrlclient_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// stale writes to one client, and reads from a cache that never catches up.
type stale struct {
	client.Client
	cache client.Reader
}

func (s stale) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return s.cache.Get(ctx, key, object, options...)
}

func (s stale) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return s.cache.List(ctx, list, options...)
}

// exercise runs every adapter against a cluster that kubeadm set up.
func exercise(t *testing.T, config *rest.Config) client.Client {
	c, err := client.New(config, client.Options{})
	require.NoError(t, err)
	ctx, tokens := t.Context(), ctrlclient.Tokens(c)
	spec, err := tokens.Ensure(ctx, "machine", token.NodeSpec(time.Minute))
	require.NoError(t, err)
	again, err := tokens.Ensure(ctx, "machine", token.NodeSpec(time.Minute))
	require.NoError(t, err)
	assert.True(t, again.Token.Equal(spec.Token))
	require.NoError(t, discovery.WaitSigned(ctx, ctrlclient.ClusterInfo(c), spec.Token))
	_, extended, err := tokens.Refresh(ctx, spec.Token.ID(), time.Hour, 2*time.Hour)
	require.NoError(t, err)
	assert.True(t, extended)
	entries, err := tokens.List(ctx, token.OwnedBy("machine"))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	for range 2 {
		require.NoError(t, tokens.Release(ctx, "machine"))
	}

	needs := rbac.KubeadmJoin("system:bootstrappers:blue")
	gaps, err := rbac.Unmet(ctx, ctrlclient.Authorizer(c), needs...)
	require.NoError(t, err)
	assert.Len(t, gaps, len(needs))
	require.NoError(t, ctrlclient.EnsureRBAC(ctx, c, rbac.Objects(gaps...)))
	policy, err := ctrlclient.LoadRBAC(ctx, c)
	require.NoError(t, err)
	gaps, err = rbac.Unmet(ctx, rbac.Offline(policy), append(needs, rbac.KubeadmJoin()...)...)
	require.NoError(t, err)
	assert.Empty(t, gaps, "the new group is added, and kubeadm's stays")
	return c
}

func TestAgainstDiscoverytest(t *testing.T) { exercise(t, discoverytest.New(t).AdminConfig()) }

func TestACacheThatLacksTheTokenMakesNoSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live := fake.NewClientBuilder().Build()
		tokens := ctrlclient.Tokens(stale{live, fake.NewClientBuilder().Build()})
		_, err := tokens.Ensure(t.Context(), "machine", token.NodeSpec(time.Hour))
		require.NoError(t, err)
		_, err = tokens.Ensure(t.Context(), "machine", token.NodeSpec(time.Hour))
		require.ErrorContains(t, err, "cache is behind")
		require.ErrorContains(t, tokens.Release(t.Context(), "machine"), "cache is behind")
		entries, err := ctrlclient.Tokens(live).List(t.Context(), nil)
		require.NoError(t, err)
		assert.Len(t, entries, 1)
	})
}

func TestCondition(t *testing.T) {
	warning := kubejoin.Finding{Code: kubejoin.CodeCSRNotAutoApproved, Severity: kubejoin.Warning}
	failure := kubejoin.Finding{
		Code: kubejoin.CodeSignerForbidden, Severity: kubejoin.Error, Message: strings.Repeat("é", 40000),
	}
	skips := []kubejoin.Skip{{Check: "token", Reason: "not asked"}}
	for want, report := range map[string]kubejoin.Report{
		"Unknown NotChecked": {},
		"True NoErrors":      {Checked: []kubejoin.Observation{{Check: "token"}}, Skipped: skips},
		"True CSRNotAutoApproved": {Findings: []kubejoin.Finding{warning}, Checked: []kubejoin.Observation{{Check: "token"}},
			Skipped: skips},
		"False SignerForbidden": {Findings: []kubejoin.Finding{warning, failure}, Skipped: skips},
	} {
		c := ctrlclient.Condition("Joinable", report)
		assert.Equal(t, want, string(c.Status)+" "+c.Reason)
		c.LastTransitionTime = metav1.Now()
		assert.Empty(t, metavalidation.ValidateCondition(c, field.NewPath("c")))
	}
}

func TestAConditionHoldsNoTime(t *testing.T) {
	of := func(message string) metav1.Condition {
		return ctrlclient.Condition("Joinable", kubejoin.Report{Findings: []kubejoin.Finding{
			{Code: kubejoin.CodeTokenExpired, Severity: kubejoin.Error, Message: message}}})
	}
	assert.Equal(t, of("since 2030-01-02T03:04:05Z, 1m5s ago"), of("since 2031-02-03T04:05:06Z, 70ms ago"))
	assert.NotEqual(t, of("token abcdef"), of("token abcdeg"))
}

func TestFieldErrors(t *testing.T) {
	report := kubejoin.Report{Findings: []kubejoin.Finding{
		{Severity: kubejoin.Error, Subject: "hosts[0].nodeIP", Message: "bad"},
		{Severity: kubejoin.Error, Subject: "serviceSubnet", Message: "worse", Fix: "Mend it."},
		{Severity: kubejoin.Warning, Subject: "podSubnet", Message: "small"},
	}}
	errs, warnings := ctrlclient.FieldErrors(report, field.NewPath("spec"),
		map[string]*field.Path{"hosts": field.NewPath("spec", "nodes")})
	assert.EqualError(t, errs.ToAggregate(),
		"[spec.nodes[0].nodeIP: Invalid value: bad., spec.serviceSubnet: Invalid value: worse. Mend it.]")
	assert.Equal(t, []string{"spec.podSubnet: small"}, warnings)
}

func TestFieldErrorsAdmitNothingUnchecked(t *testing.T) {
	root := field.NewPath("spec")
	paths := map[string]*field.Path{"podSubnet": root.Child("pods")}
	network := dualstack.Network{PodSubnet: "banana{{"}
	errs, _ := ctrlclient.FieldErrors(dualstack.Check(network), root, paths)
	require.Len(t, errs, 1)
	assert.Equal(t, "spec.pods", errs[0].Field)

	network.AllowTemplates = true
	errs, warnings := ctrlclient.FieldErrors(dualstack.Check(network), root, paths)
	assert.Empty(t, errs)
	assert.Equal(t, []string{`spec.pods was not checked: "banana{{" is still a template`}, warnings)

	assert.Equal(t, metav1.ConditionTrue, ctrlclient.Condition("Valid", dualstack.Check(dualstack.Network{})).Status)
}
