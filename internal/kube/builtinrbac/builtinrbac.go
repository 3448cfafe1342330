// Package builtinrbac holds the part of Kubernetes' built-in RBAC policy that
// bears on a join. Rules about other things, such as events, are left out.
package builtinrbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Names of built-in objects and identities.
const (
	Signer            = "system:controller:bootstrap-signer"
	TokenCleaner      = "system:controller:token-cleaner"
	Approver          = "system:controller:certificate-controller"
	NodeBootstrapper  = "system:node-bootstrapper"
	NodeClient        = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
	SelfNodeClient    = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"
	ControllerManager = "system:kube-controller-manager"
	KubeletSigner     = "kubernetes.io/kube-apiserver-client-kubelet"
)

// Every API server makes these objects and no installer does. Input that holds
// one lists that kind from a real cluster.
const (
	ClusterMarker     = "system:discovery" // a ClusterRole and its binding
	RoleMarker        = "extension-apiserver-authentication-reader"
	RoleBindingMarker = "system::extension-apiserver-authentication-reader"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func named(name string, r rbacv1.PolicyRule) rbacv1.PolicyRule {
	r.ResourceNames = []string{name}
	return r
}

// Objects returns fresh copies of the roles and bindings.
func Objects() []runtime.Object {
	const certificates, requests = "certificates.k8s.io", "certificatesigningrequests"
	var objects []runtime.Object
	add := func(namespace, name string, subjects []rbacv1.Subject, rules ...rbacv1.PolicyRule) {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
		if namespace == "" {
			objects = append(objects, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
			if subjects != nil {
				objects = append(objects, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
			}
			return
		}
		objects = append(objects, &rbacv1.Role{ObjectMeta: meta, Rules: rules})
		if ref.Kind = "Role"; name == RoleMarker {
			meta.Name = RoleBindingMarker
		}
		objects = append(objects, &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects})
	}
	subject := func(kind, name string) []rbacv1.Subject {
		return []rbacv1.Subject{{Kind: kind, APIGroup: rbacv1.GroupName, Name: name}}
	}
	account := func(name string) []rbacv1.Subject {
		return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: name}}
	}
	read := []string{"get", "list", "watch"}
	write := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	authenticated := subject(rbacv1.GroupKind, "system:authenticated")

	add("", "cluster-admin", subject(rbacv1.GroupKind, "system:masters"),
		rule("*", "*", "*"), rbacv1.PolicyRule{NonResourceURLs: []string{"*"}, Verbs: []string{"*"}})
	add("", "admin", nil, rule("", "secrets", write...), rule("", "configmaps", write...))
	add("", "edit", nil, rule("", "secrets", write...), rule("", "configmaps", write...))
	add("", "view", nil, rule("", "configmaps", read...))
	add("", "system:node", nil, rule("", "nodes", read...), rule("", "secrets", read...), rule("", "configmaps", read...),
		rule(certificates, requests, "create", "get", "list", "watch"))
	add("", ClusterMarker, authenticated, rbacv1.PolicyRule{
		NonResourceURLs: []string{"/api", "/api/*", "/apis", "/apis/*", "/version"}, Verbs: []string{"get"},
	})
	add("", "system:basic-user", authenticated, rule("authorization.k8s.io", "selfsubjectaccessreviews", "create"),
		rule("authentication.k8s.io", "selfsubjectreviews", "create"))
	add("", ControllerManager, subject(rbacv1.UserKind, ControllerManager), rule("*", "*", "list", "watch"),
		rule("", "secrets", "get", "delete"), rule("", "configmaps", "get"),
		rule("authorization.k8s.io", "subjectaccessreviews", "create"))
	add("", NodeBootstrapper, nil, rule(certificates, requests, "create", "get", "list", "watch"))
	add("", NodeClient, nil, rule(certificates, requests+"/nodeclient", "create"))
	add("", SelfNodeClient, nil, rule(certificates, requests+"/selfnodeclient", "create"))
	add("", Approver, account("certificate-controller"), rule(certificates, requests, "get", "list", "watch", "delete"),
		rule(certificates, requests+"/approval", "update"), rule(certificates, requests+"/status", "update"),
		named(KubeletSigner, rule(certificates, "signers", "approve", "sign")),
		rule("authorization.k8s.io", "subjectaccessreviews", "create"))
	add(metav1.NamespaceSystem, RoleMarker, subject(rbacv1.UserKind, ControllerManager),
		named("extension-apiserver-authentication", rule("", "configmaps", read...)))
	add(metav1.NamespaceSystem, Signer, account("bootstrap-signer"), rule("", "secrets", read...))
	add(metav1.NamespacePublic, Signer, account("bootstrap-signer"), rule("", "configmaps", read...),
		named("cluster-info", rule("", "configmaps", "update")))
	add(metav1.NamespaceSystem, TokenCleaner, account("token-cleaner"),
		rule("", "secrets", "get", "list", "watch", "delete"))
	return objects
}
