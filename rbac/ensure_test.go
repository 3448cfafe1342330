package rbac_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/rbac"
)

func TestEnsureAddsAndNeverRemoves(t *testing.T) {
	meta := metav1.ObjectMeta{Name: "kubeadm:get-nodes"}
	theirRule := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{"pods"}}
	theirSubjects := []rbacv1.Subject{{Kind: "User", Name: "auditor"}}
	taken := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:kubelet-bootstrap"}, Subjects: theirSubjects,
		RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}}
	clientset := fake.NewClientset(taken, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{theirRule}},
		&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: theirSubjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name}})

	require.NoError(t, rbac.Ensure(t.Context(), clientset.RbacV1(), rbac.Objects(everything()...)))
	clientset.ClearActions()
	require.NoError(t, rbac.Ensure(t.Context(), clientset.RbacV1(), rbac.Objects(everything()...)))
	for _, action := range clientset.Actions() {
		assert.Equal(t, "get", action.GetVerb())
	}
	policy, err := rbac.Load(t.Context(), clientset.RbacV1())
	require.NoError(t, err)
	assert.Empty(t, check(t, rbac.Offline(policy), everything()...).Findings, "nor is the token now a cluster-admin")

	role, _ := clientset.RbacV1().ClusterRoles().Get(t.Context(), meta.Name, metav1.GetOptions{})
	assert.Contains(t, role.Rules, theirRule)
	for _, name := range []string{meta.Name, taken.Name} {
		binding, _ := clientset.RbacV1().ClusterRoleBindings().Get(t.Context(), name, metav1.GetOptions{})
		assert.Subset(t, binding.Subjects, theirSubjects)
	}
}

func TestUnmetGivesOnlyTheGaps(t *testing.T) {
	gaps, err := rbac.Unmet(t.Context(), rbac.Offline(edited(t, "  - kubelet-config\n", "  - other\n")), everything()...)
	require.NoError(t, err)
	objects := rbac.Objects(gaps...)
	require.Len(t, objects.Objects(), 2)
	assert.Equal(t, []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{"kubelet-config"}}},
		objects.Roles[0].Rules)
}
