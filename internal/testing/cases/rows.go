package cases

import (
	"slices"

	"k8s.io/utils/ptr"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
)

func is(code k.Code, says ...string) Want    { return Want{Code: code, Says: says} }
func warns(code k.Code, says ...string) Want { return Want{Code: code, Warning: true, Says: says} }

// both gives a row the same answer from the node and from the admin.
func both(want Want, row Row) Row {
	row.Node, row.Admin = want, want
	return row
}

// Rows returns the table.
func Rows() []Row {
	healthy := notFaults()
	for i := range healthy {
		healthy[i].Join = Registers
	}
	return slices.Concat(healthy, signer(), tokens(), trust(), network(), afterDiscovery(), certificates(),
		configurations(), backEnds(), controlPlane())
}

func notFaults() []Row {
	return []Row{
		{Variant: "healthy", Gate: true, Discovery: Pass},
		{Variant: "RBAC objects renamed", Arrange: RenameRBAC, Gate: true, Discovery: Pass},
		{Variant: "two tokens with one usage each", Arrange: twoTokens, Gate: true, Discovery: Pass},
		{Variant: "no signer Role in kube-system", Arrange: func(s *fault.Stage) {
			s.DeleteRole("kube-system", builtinrbac.Signer)
			s.Unsign()
		}, Gate: true, Discovery: Pass},
		{Variant: "control-plane join with its key", Arrange: (*fault.Stage).JoinControlPlane, Gate: true},
		{Variant: "control-plane join without a key", Arrange: func(s *fault.Stage) { s.Join.ControlPlane = true },
			Gate: true},
		{Variant: "bad flag in kubeadm-config, fixed by hand", Arrange: mendedByHand, Gate: true, Discovery: Pass},
		{Variant: "leader election off, with the old Lease left", Arrange: withoutLease("leader-elect", "False"), Gate: true},
		{Variant: "another Lease, with the old one left", Arrange: withoutLease("leader-elect-resource-name", "other"),
			Gate: true},
		{Variant: "a binding in place of the Node authorizer", Fault: "no-node-authorizer", Arrange: bindNodes, Gate: true},
		{Variant: "an earlier request was issued", Arrange: (*fault.Stage).LeaveRequest, Gate: true},
		{Variant: "an upper-case name", Arrange: func(s *fault.Stage) { s.Join.NodeName = "Worker-1" }, Gate: true},
		{Variant: "a Node of that name is not Ready", Arrange: func(s *fault.Stage) {
			s.Join.NodeName = "worker-1"
			s.AddNode("worker-1", "False")
		}, Gate: true},
		{Variant: "CA verification off", Arrange: waive, Node: warns(k.CodeCAPinningSkipped),
			Admin: warns(k.CodeCAPinningSkipped), Discovery: Pass},
	}
}

func signer() []Row {
	missing := is(k.CodeSignatureMissing, "Config.Admin")
	return []Row{
		both(is(k.CodeNodeMaskFlagConflict, "--node-cidr-mask-size-ipv4"),
			Row{Fault: "node-mask-flag-conflict", Gate: true, Discovery: Retry}),
		{Fault: "node-mask-flag-conflict", Variant: "CA verification off", Arrange: waive, Gate: true, Discovery: Retry,
			Node:  is(k.CodeSignatureMissing, "Config.CAData", "kubejoin diagnose --kubeconfig"),
			Admin: is(k.CodeNodeMaskFlagConflict)},
		{Fault: "controller-manager-died", Rehearsal: ptr.To(is(k.CodeCSRNotAutoApproved, "is down")),
			Admin: is(k.CodeControllerManagerDown, "Lease"), Gate: true, Discovery: Pass},
		{Fault: "controller-manager-down", Node: missing, Admin: is(k.CodeControllerManagerDown), Gate: true,
			Discovery: Retry},
		both(is(k.CodeSignerDisabled, "--controllers=*,bootstrapsigner"),
			Row{Fault: "signer-disabled", Gate: true, Discovery: Retry}),
		{Fault: "signer-forbidden", Node: missing, Admin: is(k.CodeSignerForbidden, "not found"), Gate: true,
			Discovery: Retry, Fix: true},
		{Variant: "signer's RoleBinding gone", Arrange: func(s *fault.Stage) {
			s.DeleteBinding("kube-public", builtinrbac.Signer)
			s.Unsign()
		}, Node: missing, Admin: is(k.CodeSignerForbidden), Gate: true, Discovery: Retry, Fix: true},
		{Fault: "signer-not-retrying", Node: missing, Admin: is(k.CodeSignerNotSigning, "never retries", "annotate"),
			Gate: true, Discovery: Retry, Fix: true},
		{Fault: "webhook-down", Node: missing, Admin: is(k.CodeSignerBlockedByAdmission, fault.DeadWebhook), Gate: true,
			Discovery: Retry},
		{Fault: "webhook-slow", Join: Registers, Admin: warns(k.CodeAdmissionSlow, fault.SlowWebhook), Gate: true,
			Discovery: Pass},
		both(is(k.CodeSignatureStale), Row{Fault: "signature-stale", Gate: true, Discovery: Stop, Fix: true}),
		{Variant: "stale signature, signer forbidden", Arrange: func(s *fault.Stage) {
			s.DeleteRole("kube-public", builtinrbac.Signer)
			s.TouchKubeconfig()
		}, Node: is(k.CodeSignatureStale), Admin: is(k.CodeSignerForbidden), Gate: true, Discovery: Stop, Fix: true},
	}
}

func tokens() []Row {
	rejected := is(k.CodeTokenRejected)
	return []Row{
		{Fault: "token-unknown", Node: rejected, Admin: is(k.CodeTokenNotFound, "the live tokens are"), Discovery: Retry,
			Fix: true},
		{Fault: "token-expired", Node: rejected, Admin: is(k.CodeTokenExpired), Discovery: Retry, Fix: true},
		{Fault: "token-secret-wrong", Node: is(k.CodeSignatureInvalid, "secret is most likely wrong"),
			Admin: is(k.CodeTokenSecretWrong), Discovery: Stop, Fix: true},
		{Fault: "token-malformed", Node: rejected, Admin: is(k.CodeTokenMalformed, "auth-extra-groups"), Discovery: Pass,
			Fix: true},
		{Variant: "token-id differs from the Secret's name", Arrange: func(s *fault.Stage) {
			s.SetTokenKey("token-id", "other0")
		},
			Node: rejected, Admin: is(k.CodeTokenMalformed), Discovery: Retry, Fix: true},
		{Fault: "token-not-signing", Node: is(k.CodeSignatureMissing, "signing usage"), Admin: is(k.CodeTokenUsageMissing),
			Discovery: Retry, Fix: true},
		{Fault: "token-not-authenticating", Node: rejected, Admin: is(k.CodeTokenUsageMissing), Discovery: Pass, Fix: true},
		{Fault: "token-auth-disabled", Node: rejected, Admin: is(k.CodeTokenAuthDisabled, "inferred"), Gate: true,
			Discovery: Pass},
		both(is(k.CodeJoinPermissionMissing, "not in the group"),
			Row{Fault: "token-in-other-group", Discovery: Pass, Fix: true}),
	}
}

func trust() []Row {
	return []Row{
		both(is(k.CodeClusterInfoForbidden), Row{Fault: "cluster-info-forbidden", Gate: true, Discovery: Retry, Fix: true}),
		both(is(k.CodeAnonymousAuthDisabled), Row{Fault: "anonymous-auth-disabled", Gate: true, Discovery: Retry}),
		both(is(k.CodeClusterInfoMissing), Row{Fault: "cluster-info-missing", Gate: true, Discovery: Retry, Fix: true}),
		both(is(k.CodeClusterInfoMalformed), Row{Fault: "cluster-info-malformed", Gate: true, Discovery: Stop, Fix: true}),
		both(is(k.CodeCAPinMismatch), Row{Fault: "pin-mismatch", Discovery: Stop, Fix: true}),
		both(warns(k.CodeCAPinNotIssuer), Row{
			Fault: "pin-not-issuer", Join: Registers, Discovery: Stop, Kubeadm: Pass, Fix: true,
		}),
		both(is(k.CodeServingCertExpired), Row{Fault: "serving-cert-expired", Gate: true, Discovery: Retry, Fix: true}),
		both(is(k.CodeClusterInfoCAStale), Row{Fault: "cluster-info-ca-stale", Gate: true, Discovery: Retry, Fix: true}),
		both(is(k.CodeClusterInfoCAStale), Row{Fault: "cluster-info-ca-stale", Variant: "pin of the new CA",
			Arrange: pinTheCA, Gate: true, Discovery: Stop, Fix: true}),
		both(is(k.CodeServingCertNameMismatch, "127.0.0.1"), Row{Fault: "serving-cert-name-mismatch", Discovery: Retry}),
		both(is(k.CodeClockSkew), Row{Fault: "clock-skew", Join: NotRun, Discovery: Retry, OursOnly: true}),
	}
}

func network() []Row {
	return []Row{
		both(is(k.CodeEndpointUnreachable, "refused", "this machine's own"),
			Row{Fault: "endpoint-refuses", Discovery: Retry}),
		both(is(k.CodeEndpointUnreachable, "timed out"), Row{Fault: "endpoint-silent", Discovery: Retry}),
		both(is(k.CodeEndpointUnreachable, "does not resolve"),
			Row{Fault: "endpoint-unresolved", Discovery: Retry, OursOnly: true}),
		both(warns(k.CodeEndpointFlaky), Row{Fault: "endpoint-flaky", Join: ByChance}),
		both(is(k.CodeProxyRefused, "403"), Row{Fault: "proxy-refuses", Discovery: Retry}),
		both(is(k.CodeAdvertisedServerUnreachable), Row{
			Fault: "advertised-server-dead", Gate: true, Discovery: Pass, Fix: true,
		}),
		{Fault: "kubeconfig-server-dead", Join: Registers,
			Admin: is(k.CodeKubeconfigServerUnreachable, "refused", "this host's own"),
			Gate:  true},
		{Fault: "kubeconfig-other-cluster", Join: Registers, Admin: is(k.CodeKubeconfigOtherCluster)},
	}
}

func afterDiscovery() []Row {
	unbind := func(variant, namespace, name, says string) Row {
		return both(is(k.CodeJoinPermissionMissing, says),
			Row{Variant: variant, Arrange: func(s *fault.Stage) {
				s.DeleteBinding(namespace, name)
			}, Gate: true, Discovery: Pass, Fix: true})
	}
	return []Row{
		both(is(k.CodeJoinPermissionMissing, "kubeadm-config"), Row{
			Fault: "join-permission-missing", Gate: true, Discovery: Pass, Fix: true,
		}),
		unbind("no binding for kubelet-config", "kube-system", "kubeadm:kubelet-config", "kubelet-config"),
		unbind("no binding for Nodes", "", "kubeadm:get-nodes", "get nodes"),
		unbind("no binding for CSRs", "", "kubeadm:kubelet-bootstrap", "create certificatesigningrequests"),
		both(warns(k.CodeCSRNotAutoApproved), Row{Fault: "csr-not-approved",
			Rehearsal: ptr.To(is(k.CodeCSRNotAutoApproved, "Pending now")), Gate: true, Discovery: Pass, Fix: true}),
		both(is(k.CodeJoinConfigMissing), Row{Fault: "kubeadm-config-missing", Gate: true, Discovery: Pass, Fix: true}),
		both(is(k.CodeJoinConfigMissing), Row{Fault: "kubelet-config-missing", Gate: true, Discovery: Pass, Fix: true}),
		both(is(k.CodeNodeNameTaken), Row{Fault: "node-name-taken"}),
		both(is(k.CodeCertificateKeyMismatch), Row{Fault: "certificate-key-mismatch", Fix: true}),
		both(is(k.CodeKubeadmCertsMissing), Row{Fault: "kubeadm-certs-expired", Fix: true}),
		both(is(k.CodeKubeadmCertsMissing), Row{Fault: "kubeadm-certs-never-uploaded", Fix: true}),
		both(is(k.CodeControlPlaneEndpointMissing), Row{Fault: "control-plane-endpoint-missing"}),
	}
}
