package discoverytest

import (
	"maps"
	"slices"

	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
)

// Fault is one way to break a join. Pass it to [New], or later to
// [Cluster.Break]. A fault changes the cluster or what the node was given, and
// expects kubeadm's objects. docs/testing.md lists the code that each leads to.
type Fault string

func (f Fault) apply(s *settings) { s.faults = append(s.faults, f) }

// Break applies a fault to a running cluster. Ask for the node's parameters and
// configurations afterwards, since it may change them.
func (c *Cluster) Break(f Fault) error {
	switch c.faults = append(c.faults, f); {
	case f == NodeNeverComes, machineFaults()[f] != nil:
		return nil
	case f == NodeStaysNotReady:
		return c.setNode(NodeName, notReady)
	}
	return c.stage.Break(string(f))
}

// Faults returns all faults, sorted.
func Faults() []Fault {
	all := append(slices.Collect(maps.Keys(machineFaults())), NodeNeverComes, NodeStaysNotReady)
	for _, name := range fault.Names() {
		all = append(all, Fault(name))
	}
	return slices.Sorted(slices.Values(all))
}

// Faults of the signer. In all but ControllerManagerDied and WebhookSlow, the
// node's token has no valid signature.
const (
	// NodeMaskFlagConflict: dual-stack pods and --node-cidr-mask-size crash the controller manager.
	NodeMaskFlagConflict Fault = "node-mask-flag-conflict"
	// ControllerManagerDown: it stopped before it signed.
	ControllerManagerDown Fault = "controller-manager-down"
	// ControllerManagerDied: it stopped after it signed.
	ControllerManagerDied Fault = "controller-manager-died"
	// SignerDisabled: it runs with --controllers=*.
	SignerDisabled Fault = "signer-disabled"
	// SignerForbidden: the signer's Role in kube-public is gone.
	SignerForbidden Fault = "signer-forbidden"
	// SignerNotRetrying: that Role is back, and the failed write is not repeated.
	SignerNotRetrying Fault = "signer-not-retrying"
	// SignatureStale: the signature is of an older kubeconfig.
	SignatureStale Fault = "signature-stale"
	// WebhookDown: a webhook that cannot be reached blocks the signer's write.
	WebhookDown Fault = "webhook-down"
	// WebhookSlow: a webhook that fails open holds a dry run of it for two seconds.
	WebhookSlow Fault = "webhook-slow"
)

// Faults of the token.
const (
	// TokenUnknown: the node holds a token that the cluster lacks.
	TokenUnknown Fault = "token-unknown"
	// TokenSecretWrong: it holds the right ID with another secret.
	TokenSecretWrong Fault = "token-secret-wrong"
	// TokenExpired: the token has expired, and its Secret is still there.
	TokenExpired Fault = "token-expired"
	// TokenMalformed: its Secret names an invalid group.
	TokenMalformed Fault = "token-malformed"
	// TokenNotSigning: it lacks the signing usage.
	TokenNotSigning Fault = "token-not-signing"
	// TokenNotAuthenticating: it lacks the authentication usage.
	TokenNotAuthenticating Fault = "token-not-authenticating"
	// TokenInOtherGroup: it is not in the group that the bindings name.
	TokenInOtherGroup Fault = "token-in-other-group"
	// TokenAuthDisabled: the API server runs without --enable-bootstrap-token-auth.
	TokenAuthDisabled Fault = "token-auth-disabled"
)

// Faults of cluster-info and of trust.
const (
	// AnonymousAuthDisabled: the API server runs with --anonymous-auth=false.
	AnonymousAuthDisabled Fault = "anonymous-auth-disabled"
	// ClusterInfoForbidden: nothing lets anonymous clients read cluster-info.
	ClusterInfoForbidden Fault = "cluster-info-forbidden"
	// ClusterInfoMissing: it does not exist.
	ClusterInfoMissing Fault = "cluster-info-missing"
	// ClusterInfoMalformed: its kubeconfig is signed, and does not parse.
	ClusterInfoMalformed Fault = "cluster-info-malformed"
	// ClusterInfoCAStale: it and the node's pin are of a previous CA.
	ClusterInfoCAStale Fault = "cluster-info-ca-stale"
	// PinMismatch: the node's pin is of another CA.
	PinMismatch Fault = "pin-mismatch"
	// PinNotIssuer: the pinned CA is in the bundle, and did not issue the serving certificate.
	PinNotIssuer Fault = "pin-not-issuer"
	// ServingCertExpired: the serving certificate has expired.
	ServingCertExpired Fault = "serving-cert-expired"
	// ServingCertNameMismatch: the node's endpoint is not among its names.
	ServingCertNameMismatch Fault = "serving-cert-name-mismatch"
	// ClockSkew: the node's clock is before its start.
	ClockSkew Fault = "clock-skew"
)

// Faults of the network.
const (
	// EndpointRefuses: the node's endpoint refuses connections.
	EndpointRefuses Fault = "endpoint-refuses"
	// EndpointSilent: it never answers.
	EndpointSilent Fault = "endpoint-silent"
	// EndpointUnresolved: its name does not resolve.
	EndpointUnresolved Fault = "endpoint-unresolved"
	// EndpointFlaky: it is a load balancer, and every third connection goes to a dead back end.
	EndpointFlaky Fault = "endpoint-flaky"
	// AdvertisedServerDead: the address inside cluster-info refuses connections.
	AdvertisedServerDead Fault = "advertised-server-dead"
	// ProxyRefuses: the node's proxy answers 403.
	ProxyRefuses Fault = "proxy-refuses"
	// KubeconfigServerDead: the server of the admin's configuration refuses connections.
	KubeconfigServerDead Fault = "kubeconfig-server-dead"
	// KubeconfigOtherCluster: the admin's configuration is of another cluster.
	KubeconfigOtherCluster Fault = "kubeconfig-other-cluster"
)

// Faults of what follows discovery. In the last four the node joins the control plane.
const (
	// JoinPermissionMissing: the token may not read kubeadm-config.
	JoinPermissionMissing Fault = "join-permission-missing"
	// CSRNotApproved: nothing lets the token's certificate request be approved.
	CSRNotApproved Fault = "csr-not-approved"
	// KubeadmConfigMissing: the kubeadm-config ConfigMap does not exist.
	KubeadmConfigMissing Fault = "kubeadm-config-missing"
	// KubeletConfigMissing: the kubelet-config ConfigMap does not exist.
	KubeletConfigMissing Fault = "kubelet-config-missing"
	// NodeNameTaken: a Ready Node has the node's name.
	NodeNameTaken Fault = "node-name-taken"
	// CertificateKeyMismatch: the node's key is of an earlier upload.
	CertificateKeyMismatch Fault = "certificate-key-mismatch"
	// KubeadmCertsExpired: the upload has been deleted.
	KubeadmCertsExpired Fault = "kubeadm-certs-expired"
	// KubeadmCertsNeverUploaded: the node has a key, and no upload was made.
	KubeadmCertsNeverUploaded Fault = "kubeadm-certs-never-uploaded"
	// ControlPlaneEndpointMissing: the cluster has no controlPlaneEndpoint.
	ControlPlaneEndpointMissing Fault = "control-plane-endpoint-missing"
)

// Faults of the node's certificate and its Node. In the last two the node joins the control plane.
const (
	// NoSigningKey: the controller manager has no key to sign with, as in kubeadm's external CA mode.
	NoSigningKey Fault = "no-signing-key"
	// WebhookBlocksRequests: a webhook that cannot be reached blocks certificate requests.
	WebhookBlocksRequests Fault = "webhook-blocks-requests"
	// WebhookBlocksNodes: it blocks new Nodes.
	WebhookBlocksNodes Fault = "webhook-blocks-nodes"
	// NoNodeAuthorizer: the API server runs with --authorization-mode=RBAC.
	NoNodeAuthorizer Fault = "no-node-authorizer"
	// SigningCAUntrusted: node certificates come from a CA that the API server does not trust.
	SigningCAUntrusted Fault = "signing-ca-untrusted"
	// KubeletConfigUndecodable: in kubelet-config, maxPods is a string.
	KubeletConfigUndecodable Fault = "kubelet-config-undecodable"
	// KubeletConfigInvalid: it names a feature gate that was removed.
	KubeletConfigInvalid Fault = "kubelet-config-invalid"
	// NodeNameInvalid: the node's name has an underscore.
	NodeNameInvalid Fault = "node-name-invalid"
	// BackEndCertExpired: the endpoint is a load balancer, and one of two API servers has an expired certificate.
	BackEndCertExpired Fault = "back-end-cert-expired"
	// BackEndTokenAuthDisabled: one of the two authenticates no bootstrap token.
	BackEndTokenAuthDisabled Fault = "back-end-token-auth-disabled"
	// PodCIDRExhausted: another Node holds the only block of the pod CIDR.
	PodCIDRExhausted Fault = "pod-cidr-exhausted"
	// ProviderIDMissing: the node's Node is there, and waits for a cloud provider.
	ProviderIDMissing Fault = "provider-id-missing"
	// EtcdMemberDead: one of three members of etcd is dead, and has no Pod.
	EtcdMemberDead Fault = "etcd-member-dead"
	// ClusterAdminsUnbound: nothing binds the group kubeadm:cluster-admins.
	ClusterAdminsUnbound Fault = "cluster-admins-unbound"
)
