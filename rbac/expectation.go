package rbac

import (
	"slices"

	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/token"
)

// Expectation is something that an identity must, or must not, be allowed.
// Callers may write their own, and may change those of a set.
type Expectation struct {
	// Name is stable. It names a Skip and, for a caller's own expectation, the
	// objects that satisfy it.
	Name     string
	Identity Identity
	Actions  []Action
	// Forbidden turns the expectation around: no action may be allowed.
	Forbidden bool
	// Breaks says what goes wrong when the expectation is not met.
	Breaks string
	// Code defaults to permission-missing, or permission-too-broad if Forbidden.
	Code kubejoin.Code
	// Severity defaults to Error, or Warning if Forbidden.
	Severity kubejoin.Severity `json:",omitzero"`

	object      string // what kubeadm or Kubernetes calls the role and its binding
	builtinRole string // a built-in ClusterRole to bind, in place of a role of our own
	narrowed    bool   // it was seen not to be met
}

// Credentials says as whom the controller manager's controllers act.
type Credentials int

const (
	// ServiceAccounts is --use-service-account-credentials=true, as kubeadm sets it.
	ServiceAccounts Credentials = iota
	// ControllerManager is that flag off: every controller acts as
	// system:kube-controller-manager, whose built-in role does not suffice.
	ControllerManager
)

// controller completes an expectation about one controller.
func (c Credentials) controller(account, object string, e Expectation) []Expectation {
	if c == ControllerManager {
		e.Identity, e.object = Identity{User: builtinrbac.ControllerManager}, ownPrefix+e.Name
	} else {
		e.Identity, e.object = ServiceAccount(system, account), object
	}
	return []Expectation{e}
}

const (
	system       = "kube-system"
	public       = "kube-public"
	certificates = "certificates.k8s.io"
	requests     = "certificatesigningrequests"
)

func each(action Action, verbs ...string) []Action {
	actions := make([]Action, len(verbs))
	for i, verb := range verbs {
		action.Verb = verb
		actions[i] = action
	}
	return actions
}

func onClusterInfo(verbs ...string) []Action {
	return each(Action{Resource: "configmaps", Namespace: public, Name: api.ConfigMapClusterInfo}, verbs...)
}

func onRequests(subresource string, verbs ...string) []Action {
	return each(Action{APIGroup: certificates, Resource: requests, Subresource: subresource}, verbs...)
}

func bootstrapper(groups []string) Identity {
	if len(groups) == 0 {
		groups = []string{token.NodeGroup}
	}
	return Identity{Groups: append([]string{api.BootstrapDefaultGroup}, groups...)}
}

// WorkerJoin returns every set but [ControlPlaneJoin] and [NodeUpgrade], for controllers
// that use their service accounts.
//
// Here and in the other sets, groups are the extra groups of the token, as in
// token.Spec. None means token.NodeGroup. A grant to any one of them meets an
// expectation; [Objects] binds them all.
func WorkerJoin(groups ...string) []Expectation {
	return slices.Concat(Discovery(), Signer(ServiceAccounts), KubeadmJoin(groups...), NodeCSR(groups...),
		CSRApprover(ServiceAccounts), TokenCleaner(ServiceAccounts), Limits(groups...))
}

// Discovery expects that anonymous clients may read cluster-info.
func Discovery() []Expectation {
	return []Expectation{{
		Name: "cluster-info-read", Identity: Anonymous(), Actions: onClusterInfo("get"),
		Breaks: "token discovery cannot read cluster-info", Code: kubejoin.CodeClusterInfoForbidden,
		object: "kubeadm:bootstrap-signer-clusterinfo",
	}}
}

// Signer expects that the bootstrap signer may write its signatures. It reads
// through the controller manager's shared caches, so it needs no Role in kube-system.
func Signer(as Credentials) []Expectation {
	return as.controller("bootstrap-signer", builtinrbac.Signer, Expectation{
		Name: "cluster-info-sign", Actions: onClusterInfo("update"),
		Breaks: "the signer cannot sign cluster-info, and says so only at -v=3", Code: kubejoin.CodeSignerForbidden,
	})
}

// TokenCleaner expects that the token cleaner may delete expired tokens.
func TokenCleaner(as Credentials) []Expectation {
	return as.controller("token-cleaner", builtinrbac.TokenCleaner, Expectation{
		Name: "token-clean", Actions: each(Action{Resource: "secrets", Namespace: system}, "delete"),
		Breaks: "expired tokens and uploaded certificates stay for ever", Code: kubejoin.CodeTokenCleanerForbidden,
		Severity: kubejoin.Warning,
	})
}

// NodeCSR expects that a token may ask for a node certificate, that the request
// qualifies for automatic approval, and that a node's renewal does too.
func NodeCSR(groups ...string) []Expectation {
	return []Expectation{{
		Name: "csr-create", Identity: bootstrapper(groups), Actions: onRequests("", "create", "list", "watch"),
		Breaks: "the kubelet cannot obtain its certificate, though kubeadm's preflight passes",
		Code:   kubejoin.CodeJoinPermissionMissing,
		object: "kubeadm:kubelet-bootstrap", builtinRole: builtinrbac.NodeBootstrapper,
	}, {
		Name: "csr-auto-approve", Identity: bootstrapper(groups), Actions: onRequests("nodeclient", "create"),
		Breaks: "the node's certificate request stays Pending until someone approves it",
		Code:   kubejoin.CodeCSRNotAutoApproved, Severity: kubejoin.Warning,
		object: "kubeadm:node-autoapprove-bootstrap", builtinRole: builtinrbac.NodeClient,
	}, {
		Name: "csr-renew", Identity: Identity{Groups: []string{"system:nodes"}},
		Actions: onRequests("selfnodeclient", "create"),
		Breaks:  "renewals stay Pending, and each node drops out when its certificate expires",
		Code:    kubejoin.CodeCSRRenewalNotApproved, Severity: kubejoin.Warning,
		object: "kubeadm:node-autoapprove-certificate-rotation", builtinRole: builtinrbac.SelfNodeClient,
	}}
}

// CSRApprover expects that the controller manager may approve and issue node certificates.
func CSRApprover(as Credentials) []Expectation {
	return as.controller("certificate-controller", builtinrbac.Approver, Expectation{
		Name: "csr-issue",
		Actions: slices.Concat(onRequests("approval", "update"), onRequests("status", "update"),
			each(Action{APIGroup: certificates, Resource: "signers", Name: builtinrbac.KubeletSigner}, "approve", "sign"),
			each(Action{APIGroup: "authorization.k8s.io", Resource: "subjectaccessreviews"}, "create")),
		Breaks: "the controller manager cannot approve or issue node certificates", Code: kubejoin.CodeCSRNotAutoApproved,
		Severity: kubejoin.Warning,
	})
}

func tokenRead(name, object string, groups []string, action Action, breaks string) Expectation {
	return Expectation{
		Name: name, Identity: bootstrapper(groups), Actions: each(action, "get"),
		Breaks: breaks, Code: kubejoin.CodeJoinPermissionMissing, object: object,
	}
}

// KubeadmJoin expects that a token may read what kubeadm join reads. The
// kube-proxy ConfigMap is left out, since a join goes on without it.
func KubeadmJoin(groups ...string) []Expectation {
	return []Expectation{
		tokenRead("kubeadm-config-read", "kubeadm:nodes-kubeadm-config", groups,
			Action{Resource: "configmaps", Namespace: system, Name: "kubeadm-config"},
			"kubeadm join cannot read the cluster's configuration"),
		tokenRead("kubelet-config-read", "kubeadm:kubelet-config", groups,
			Action{Resource: "configmaps", Namespace: system, Name: "kubelet-config"},
			"kubeadm join cannot read the kubelet's configuration"),
		tokenRead("nodes-read", "kubeadm:get-nodes", groups,
			Action{Resource: "nodes"}, "kubeadm join stops before it starts the kubelet, though its preflight passes"),
	}
}

// NodeUpgrade expects that a node may read what "kubeadm upgrade node" reads with the
// kubelet's credentials. A join does not need it.
func NodeUpgrade() []Expectation {
	nodeRead := func(configMap, object string) Expectation {
		return Expectation{
			Name: "node-" + configMap + "-read", Identity: Identity{Groups: []string{"system:nodes"}},
			Actions: each(Action{Resource: "configmaps", Namespace: system, Name: configMap}, "get"),
			Breaks:  "kubeadm upgrade node cannot read the ConfigMap " + configMap, object: object,
		}
	}
	return []Expectation{
		nodeRead("kubeadm-config", "kubeadm:nodes-kubeadm-config"), nodeRead("kubelet-config", "kubeadm:kubelet-config"),
	}
}

// ControlPlaneJoin expects that a token may download the uploaded certificates.
// kubeadm grants this only with --upload-certs.
func ControlPlaneJoin(groups ...string) []Expectation {
	return []Expectation{tokenRead("kubeadm-certs-read", "kubeadm:kubeadm-certs", groups,
		Action{Resource: "secrets", Namespace: system, Name: "kubeadm-certs"},
		"a control-plane join cannot download the certificates")}
}

// Limits expects that neither anonymous clients nor tokens may read all Secrets
// of kube-system or write cluster-info.
func Limits(groups ...string) (limits []Expectation) {
	for _, who := range []struct {
		name     string
		identity Identity
	}{{"anonymous", Anonymous()}, {"token", bootstrapper(groups)}} {
		limits = append(limits, Expectation{
			Name: who.name + "-no-secrets", Identity: who.identity, Forbidden: true,
			Actions: each(Action{Resource: "secrets", Namespace: system}, "get", "list", "watch"),
			Breaks:  "it can read every bootstrap token and other credential there",
		}, Expectation{
			Name: who.name + "-no-cluster-info-write", Identity: who.identity, Forbidden: true,
			Actions: onClusterInfo("update", "patch", "delete"),
			Breaks:  "it can change what joining nodes are told about the cluster",
		})
	}
	return limits
}
