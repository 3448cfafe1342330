package rbac_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/rbac"
)

func clusterRole(t *testing.T, fields string) rbac.Policy {
	policy, err := rbac.Parse([]byte("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, " + fields + "}"))
	require.NoError(t, err)
	return policy
}

func TestEnsureAndAggregatedRoles(t *testing.T) {
	const (
		named = "metadata: {name: a}, "
		rule  = "rules: [{verbs: [get], nonResourceURLs: [/a]}]"
		first = "{matchLabels: {a: b}}"
		other = "{matchExpressions: [{key: c, operator: In, values: [d]}]}"
	)
	of := func(selectors string) string { return "aggregationRule: {clusterRoleSelectors: [" + selectors + "]}" }
	for name, c := range map[string]struct{ have, ensure, want, refusal string }{
		"a selector is added":      {have: of(first), ensure: of(other), want: of(first + ", " + other)},
		"but not twice":            {have: of(first + ", " + other), ensure: of(other)},
		"a rule that it has":       {have: of(first) + ", " + rule, ensure: rule},
		"a rule would not last":    {have: of(first), ensure: rule, refusal: `ClusterRole "a": it is aggregated`},
		"its rules would not last": {have: rule, ensure: of(first), refusal: "without aggregation"},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewClientset(clusterRole(t, named+c.have).Objects()...).RbacV1()
			if err := rbac.Ensure(t.Context(), client, clusterRole(t, named+c.ensure)); c.refusal == "" {
				require.NoError(t, err, name)
			} else {
				require.ErrorContains(t, err, c.refusal, name)
			}
			if c.want == "" {
				c.want = c.have
			}
			got, err := client.ClusterRoles().Get(t.Context(), "a", metav1.GetOptions{})
			require.NoError(t, err)
			want := clusterRole(t, named+c.want).ClusterRoles[0]
			assert.Equal(t, want.AggregationRule, got.AggregationRule, name)
			assert.Equal(t, want.Rules, got.Rules, name)
		})
	}
}

func TestWhatAManifestSaysOfAggregation(t *testing.T) {
	role := clusterRole(t, "metadata: {generateName: a-, labels: {b: c, d: e}, annotations: {f: g}}, aggregationRule: "+
		"{clusterRoleSelectors: [{matchLabels: {h: i}, matchExpressions: [{key: j, operator: In, values: [k]}]}]}",
	).ClusterRoles[0]
	assert.Regexp(t, "^a-.", role.Name)
	assert.Equal(t, map[string]string{"b": "c", "d": "e"}, role.Labels)
	assert.Equal(t, map[string]string{"f": "g"}, role.Annotations)
	assert.Equal(t, []metav1.LabelSelector{{MatchLabels: map[string]string{"h": "i"},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "j", Operator: "In", Values: []string{"k"}}},
	}}, role.AggregationRule.ClusterRoleSelectors)

	for fields, want := range map[string]string{
		"metadata: {}": "name is missing", "metadata: {name: a, namespace: '{{ b }}'}": "namespace is still a template",
	} {
		t.Run(fields, func(t *testing.T) {
			_, err := rbac.Parse([]byte("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, " + fields + "}"))
			assert.ErrorContains(t, err, want)
		})
	}
	theirs, err := rbac.Parse([]byte("{apiVersion: iam.example.com/v1, kind: Role, metadata: {name: a}}"))
	require.NoError(t, err)
	assert.Empty(t, theirs.Objects())
}
