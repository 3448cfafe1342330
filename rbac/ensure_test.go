package rbac_test

import (
	"context"
	"fmt"
	"net/http/httptrace"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/rbac"
)

func TestEnsureAddsAndNeverRemoves(t *testing.T) {
	meta := metav1.ObjectMeta{Name: "kubeadm:get-nodes"}
	theirRule := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{"pods"}}
	theirSubjects := []rbacv1.Subject{{Kind: "User", Name: "auditor"}}
	taken := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm:kubelet-bootstrap"},
		Subjects: theirSubjects,
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}}
	clientset := fake.NewClientset(taken, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{theirRule}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, Subjects: theirSubjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		})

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

func TestEnsureFillsObjectsThatWereEmptied(t *testing.T) {
	clientset := fake.NewClientset()
	require.NoError(t, rbac.Ensure(t.Context(), clientset.RbacV1(), rbac.Objects(everything()...)))
	whole, err := rbac.Load(t.Context(), clientset.RbacV1())
	require.NoError(t, err)
	var emptied []runtime.Object
	for _, object := range whole.Objects() {
		switch o := object.(type) {
		case *rbacv1.ClusterRole:
			o.Rules = nil
		case *rbacv1.Role:
			o.Rules = nil
		case *rbacv1.ClusterRoleBinding:
			o.Subjects = nil
		case *rbacv1.RoleBinding:
			o.Subjects = nil
		}
		emptied = append(emptied, object)
	}
	for _, want := range []bool{false, true} {
		client := fake.NewClientset(emptied...).RbacV1()
		if want {
			require.NoError(t, rbac.Ensure(t.Context(), client, rbac.Objects(everything()...)))
		}
		policy, err := rbac.Load(t.Context(), client)
		require.NoError(t, err)
		assert.Equal(t, want, len(check(t, rbac.Offline(policy), everything()...).Findings) == 0)
	}
}

func TestUnmetGivesOnlyTheGaps(t *testing.T) {
	gaps, err := rbac.Unmet(t.Context(), rbac.Offline(edited(t, "  - kubelet-config\n", "  - other\n")), everything()...)
	require.NoError(t, err)
	objects := rbac.Objects(gaps...)
	require.Len(t, objects.Objects(), 2)
	assert.Equal(t, []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""},
		Resources: []string{"configmaps"}, ResourceNames: []string{"kubelet-config"}}},
		objects.Roles[0].Rules)
}

// A client that applies an object replaces the one of that name.
func TestObjectsReplaceNoOtherGrant(t *testing.T) {
	gaps, err := rbac.Unmet(t.Context(), rbac.Offline(rbac.Policy{}), everything()...)
	require.NoError(t, err)
	narrowed := rbac.NodeCSR()[:1]
	narrowed[0].Actions = narrowed[0].Actions[:1]
	byName := map[string]runtime.Object{}
	for _, expectations := range [][]rbac.Expectation{
		everything(), gaps, narrowed, rbac.WorkerJoin("system:bootstrappers:blue"), rbac.Signer(rbac.ControllerManager),
	} {
		for _, o := range rbac.Objects(expectations...).Objects() {
			name := o.(metav1.Object).GetName()
			assert.True(t, strings.HasPrefix(name, "kubejoin:"), name)
			if earlier, seen := byName[fmt.Sprintf("%T %s", o, name)]; seen {
				assert.Equal(t, earlier, o)
			}
			byName[fmt.Sprintf("%T %s", o, name)] = o
		}
	}
}

func TestEnsureWritesNothingWhereTheFirstReleaseWrote(t *testing.T) {
	stored, err := os.ReadFile("testdata/objects-of-v0.1.0.yaml")
	require.NoError(t, err)
	policy, err := rbac.Parse(stored)
	require.NoError(t, err)
	clientset := fake.NewClientset(policy.Objects()...)
	for _, expectations := range [][]rbac.Expectation{
		everything(), rbac.WorkerJoin("system:bootstrappers:blue"), rbac.Signer(rbac.ControllerManager),
	} {
		require.NoError(t, rbac.Ensure(t.Context(), clientset.RbacV1(), rbac.Objects(expectations...)))
	}
	for _, action := range clientset.Actions() {
		assert.Equal(t, "get", action.GetVerb(), action)
	}
}

type slowReviews struct{ rbac.ReviewClient }

func (slowReviews) Create(ctx context.Context, r *authorizationv1.SubjectAccessReview,
	_ metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error) {
	httptrace.ContextClientTrace(ctx).GetConn("")
	r.Status.Allowed = true
	return r, apicall.Sleep(ctx, 20*time.Second)
}

func TestReviewWaitsForTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := rbac.Live(slowReviews{}).Allowed(t.Context(), rbac.Request{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err = rbac.Live(slowReviews{}).Allowed(ctx, rbac.Request{})
		assert.NoError(t, err)
	})
}

func TestSecretAsAGroupIsRefused(t *testing.T) {
	report, err := rbac.Check(t.Context(), rbac.Offline(rbac.Policy{}), rbac.WorkerJoin(secrettest.Token)...)
	assert.Error(t, err)
	secrettest.AssertHidden(t, report, err)
}
