package controlplane

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/kube/csr"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// Settle waits for the API server's caches, and then until the signer has
// signed or has been refused.
func (c *ControlPlane) Settle() error {
	for _, step := range []func() error{c.SyncRBAC, c.syncWebhooks, c.syncSigner} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Probe names the objects of SyncRBAC, which grant nothing to anyone real.
const Probe = "sync-probe"

// SyncRBAC returns when the authorizer has seen every RBAC write so far. Each
// kind is watched in order, so it changes one object of each and waits for those.
func (c *ControlPlane) SyncRBAC() error {
	ctx := context.Background()
	c.probes++
	mark := fmt.Sprint(Probe, "-", c.probes)
	rules := []rbacv1.PolicyRule{{Verbs: []string{mark}, APIGroups: []string{Probe}, Resources: []string{Probe}}}
	subjects := func(scope string) []rbacv1.Subject {
		return []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: mark + scope}}
	}
	cluster, local := metav1.ObjectMeta{Name: Probe}, metav1.ObjectMeta{Name: Probe, Namespace: metav1.NamespaceSystem}
	// An update of an RBAC object creates it if need be.
	client, options := c.Client.RbacV1(), metav1.UpdateOptions{}
	_, err1 := client.ClusterRoles().Update(ctx, &rbacv1.ClusterRole{ObjectMeta: cluster, Rules: rules}, options)
	_, err2 := client.Roles(local.Namespace).Update(ctx, &rbacv1.Role{ObjectMeta: local, Rules: rules}, options)
	_, err3 := client.ClusterRoleBindings().Update(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: cluster, Subjects: subjects("-cluster"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: Probe}},
		options)
	_, err4 := client.RoleBindings(local.Namespace).Update(ctx, &rbacv1.RoleBinding{
		ObjectMeta: local, Subjects: subjects("-local"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: Probe}}, options)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	live := rbac.Live(c.Client.AuthorizationV1().SubjectAccessReviews())
	allowed := func(scope string) bool {
		decision, _ := live.Allowed(ctx, rbac.Request{
			Identity: rbac.Identity{User: mark + scope},
			Action:   rbac.Action{Verb: mark, APIGroup: Probe, Resource: Probe, Namespace: local.Namespace},
		})
		return decision.Allowed
	}
	return Await("the RBAC caches", func() bool { return allowed("-cluster") && allowed("-local") })
}

// syncWebhooks waits until each write meets exactly the webhooks and the policy of faults that exist.
func (c *ControlPlane) syncWebhooks() error {
	ctx, admission := context.Background(), c.Client.AdmissionregistrationV1()
	list, err := admission.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	has := func(name, resource string) bool {
		return slices.ContainsFunc(list.Items, func(w admissionv1.ValidatingWebhookConfiguration) bool {
			return w.Name == name && w.Webhooks[0].Rules[0].Resources[0] == resource
		})
	}
	refused := ""
	if policy, err := admission.ValidatingAdmissionPolicies().Get(ctx, fault.RefusingPolicy,
		metav1.GetOptions{}); err == nil {
		refused = policy.Spec.MatchConstraints.ResourceRules[0].Resources[0]
	}
	const requests = "certificatesigningrequests"
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "extension-apiserver-authentication"}}
	_, request, err := csr.New(pkix.Name{CommonName: Probe}, "example.com/"+Probe, nil)
	if err := cmp.Or(err, rbac.Ensure(ctx, c.Client.RbacV1(), rbac.Objects(rbac.Expectation{
		Name: Probe, Identity: rbac.Identity{User: Probe}, Actions: []rbac.Action{
			{Verb: "update", Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: configMap.Name},
			{Verb: "create", Resource: "nodes"}, {Verb: "create", APIGroup: "certificates.k8s.io", Resource: requests},
		},
	}))); err != nil {
		return err
	}
	core := c.Client.CoreV1().RESTClient()
	return Await("the admission caches", func() bool {
		for resource, write := range map[string]*rest.Request{
			"configmaps": core.Put().Namespace(metav1.NamespaceSystem).Name(configMap.Name).Body(configMap),
			"nodes":      core.Post().Body(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: Probe}}),
			requests:     c.Client.CertificatesV1().RESTClient().Post().Body(request),
		} {
			start := time.Now()
			err := write.Resource(resource).Param("dryRun", metav1.DryRunAll).SetHeader("Impersonate-User",
				Probe).Do(ctx).Error()
			slow := time.Since(start) >= fault.WebhookTimeout*time.Second
			if (err != nil) != (has(fault.DeadWebhook, resource) || resource == refused) ||
				slow != has(fault.SlowWebhook, resource) {
				return false
			}
		}
		return true
	})
}

func (c *ControlPlane) syncSigner() error {
	ctx := context.Background()
	list, _ := NetworkArgs(c.network).Get("controllers")
	if !controllers.Signer.In(list) {
		return nil
	}
	return Await("the signer", func() bool {
		if c.manager.Exited() {
			return true
		}
		clusterInfo, err := c.Client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, api.ConfigMapClusterInfo,
			metav1.GetOptions{})
		secrets, listErr := c.Client.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
		if err != nil || listErr != nil {
			return apierrors.IsNotFound(err)
		}
		var tokens []token.Token
		for _, secret := range secrets.Items {
			delete(secret.Data, api.BootstrapTokenExtraGroupsKey) // the signer does not mind them
			if spec, err := token.FromSecret(&secret); err == nil && spec.Has(token.Signing) &&
				!token.Due(&secret, time.Now(), 0) {
				tokens = append(tokens, spec.Token)
			}
		}
		changed, _ := jws.SignConfigMap(clusterInfo, tokens...)
		return !changed || c.signerRefused()
	})
}

// signerRefused reports whether the last write of cluster-info was the signer's, and failed.
func (c *ControlPlane) signerRefused() bool {
	events, _ := c.Audit(c.staged)
	signer := rbac.Signer(rbac.ServiceAccounts)[0].Identity.User
	for _, e := range slices.Backward(events) {
		if e.ObjectRef.Name == api.ConfigMapClusterInfo && e.Verb != "get" && e.ImpersonatedUser.Username == "" {
			code := e.ResponseStatus.Code
			return e.User.Username == signer && (code == http.StatusForbidden || code == http.StatusInternalServerError ||
				code == http.StatusUnprocessableEntity)
		}
	}
	return false
}
