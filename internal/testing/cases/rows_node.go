package cases

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/token"
)

func certificates() []Row {
	unsigned, unapproved := is(k.CodeCSRNotIssued, "nothing has signed"), is(k.CodeCSRNotAutoApproved, "Pending")
	leave := (*fault.Stage).LeaveRequest
	blocked := func(says string) Want { return is(k.CodeJoinBlockedByAdmission, says) }
	policy := func(resource string) func(*fault.Stage) { return func(s *fault.Stage) { s.AddPolicy(resource) } }
	return []Row{
		both(is(k.CodeCSRNotIssued, "external CA"), Row{Fault: "no-signing-key", Gate: true, Versioned: true}),
		both(is(k.CodeCSRNotIssued, "csrsigning"), Row{
			Variant: "csrsigning off", Arrange: without("csrsigning", true), Gate: true,
		}),
		{Variant: "csrsigning off, unseen", Arrange: without("csrsigning", false), Rehearsal: &unsigned},
		both(unsigned, Row{
			Variant: "csrsigning off, and a stuck request", Arrange: all(without("csrsigning", false), leave), Gate: true,
		}),
		both(warns(k.CodeCSRNotAutoApproved, "csrapproving"), Row{
			Variant: "csrapproving off", Arrange: without("csrapproving", true), Rehearsal: &unapproved, Gate: true,
		}),
		both(unapproved, Row{Fault: "csr-not-approved", Variant: "a stuck request", Arrange: leave, Gate: true}),
		both(blocked(fault.DeadWebhook), Row{Fault: "webhook-blocks-requests", Gate: true}),
		both(blocked(fault.RefusingPolicy), Row{Variant: "a policy refuses requests",
			Arrange: policy("certificatesigningrequests"), Gate: true, Since: 30, Versioned: true}),
		{Fault: "webhook-blocks-nodes", Admin: blocked(fault.DeadWebhook), Rehearsal: ptr.To(blocked(fault.DeadWebhook)),
			Gate: true},
		{Variant: "a policy refuses Nodes", Arrange: policy("nodes"), Admin: blocked(fault.RefusingPolicy),
			Rehearsal: ptr.To(blocked(fault.RefusingPolicy)), Gate: true, Since: 30},
		{Fault: "no-node-authorizer", Admin: is(k.CodeNodePermissionMissing, "Node,RBAC"),
			Rehearsal: ptr.To(is(k.CodeNodePermissionMissing)), Gate: true, Versioned: true},
		{Fault: "signing-ca-untrusted", Rehearsal: ptr.To(is(k.CodeNodeCertificateRejected, "--client-ca-file"))},
		both(is(k.CodeNodeNameInvalid), Row{Fault: "node-name-invalid", Versioned: true}),
		{Fault: "provider-id-missing", Admin: is(k.CodeProviderIDMissing), Node: is(k.CodeProviderIDMissing), Join: Useless},
		{Fault: "pod-cidr-exhausted", Admin: is(k.CodePodRangeExhausted, "all 1 block"), Gate: true, Join: Useless},
		{Variant: "a Node's block lies outside the pod CIDR", Arrange: func(s *fault.Stage) {
			s.CreateNode("first", corev1.NodeSpec{PodCIDR: "10.9.0.0/24"})
			s.Must(s.StopManager())
		}, Admin: is(k.CodePodRangeExhausted, "10.9.0.0/24", "exits"), Rehearsal: &unapproved, Gate: true},
		both(is(k.CodeClusterInfoFull, "1 MiB"), Row{
			Variant: "cluster-info is full", Arrange: fillClusterInfo, Gate: true, Discovery: Retry,
		}),
		{Variant: "the token is upload-certs' placeholder", Arrange: holdPlaceholder, Node: is(k.CodeTokenRejected),
			Admin: is(k.CodeTokenUsageMissing, "Use another token"), Fix: true},
	}
}

func holdPlaceholder(s *fault.Stage) {
	_, err := s.UploadCerts()
	s.Must(err)
	entries, err := token.NewStore(s.Client.CoreV1().Secrets(metav1.NamespaceSystem)).List(context.Background(), nil)
	s.Must(err)
	for _, entry := range entries {
		if len(entry.Spec.Usages) == 0 {
			s.Join.Token = entry.Spec.Token
		}
	}
}

func configurations() []Row {
	const (
		kubelet = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		proxy   = "apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\n"
	)
	undecodable, invalid := is(k.CodeJoinConfigMissing), is(k.CodeKubeletConfigInvalid)
	row := func(want Want, variant string, arrange func(*fault.Stage)) Row {
		r := both(want, Row{Variant: variant, Arrange: arrange, Gate: true, Versioned: true})
		if want.Code == "" {
			r.Join = Registers
		}
		return r
	}
	store := func(stored kubeadm.Stored, text string) func(*fault.Stage) {
		return func(s *fault.Stage) { s.Store(stored, text) }
	}
	cluster := func(change func(map[string]any)) func(*fault.Stage) {
		return func(s *fault.Stage) { s.EditStored(kubeadm.StoredCluster, change) }
	}
	set := func(field string, value any) func(*fault.Stage) {
		return func(s *fault.Stage) { s.SetKubelet(field, value) }
	}
	tooNew := row(invalid, "kubelet-config has a gated field",
		set("crashLoopBackOff", map[string]string{"maxContainerRestartPeriod": "10s"}))
	tooNew.Since = 32
	return []Row{
		both(is(k.CodeJoinConfigMissing, "maxPods"), Row{Fault: "kubelet-config-undecodable", Gate: true, Versioned: true}),
		both(is(k.CodeKubeletConfigInvalid, "IPv6DualStack"),
			Row{Fault: "kubelet-config-invalid", Gate: true, Versioned: true}),
		row(undecodable, "kubeadm-config is of v1beta2", cluster(func(doc map[string]any) {
			doc["apiVersion"] = kubeadm.Group + "/v1beta2"
		})),
		row(undecodable, "kubeadm-config has arguments in the other shape", cluster(func(doc map[string]any) {
			doc["scheduler"] = map[string]any{"extraArgs": map[string]string{"v": "2"}}
			if doc["apiVersion"] == kubeadm.Group+"/v1beta3" {
				doc["scheduler"] = map[string]any{"extraArgs": []map[string]string{{"name": "v", "value": "2"}}}
			}
		})),
		row(Want{}, "kubeadm-config has an unknown key", cluster(func(doc map[string]any) { doc["networkingg"] = 1 })),
		row(undecodable, "kubelet-config is of another version",
			store(kubeadm.StoredKubelet, strings.Replace(kubelet, "v1beta1", "v1alpha1", 1))),
		row(Want{}, "kubelet-config has an unknown key", set("maxPodz", "200")),
		row(invalid, "kubelet-config contradicts itself", set("imageGCLowThresholdPercent", 90)),
		row(invalid, "kubelet-config has an unknown eviction signal",
			set("evictionHard", map[string]string{"memory": "1Mi"})),
		tooNew,
		row(undecodable, "kube-proxy has a wrong type", store(kubeadm.StoredProxy, proxy+"conntrack: {min: '1'}\n")),
		row(undecodable, "kube-proxy has no kind", store(kubeadm.StoredProxy, "mode: ipvs\n")),
		row(Want{}, "kube-proxy has an unknown key", store(kubeadm.StoredProxy, proxy+"modee: ipvs\n")),
		row(Want{}, "kube-proxy is empty", store(kubeadm.StoredProxy, "")),
		row(Want{}, "kube-proxy has a wrong type, and is not readable", all(store(kubeadm.StoredProxy, proxy+"mode: 1\n"),
			func(s *fault.Stage) { s.DeleteBinding(metav1.NamespaceSystem, "kubejoin:kube-proxy") })),
	}
}

func backEnds() []Row {
	differ := func(says string, row Row) Row {
		row.Join = ByChance
		return both(is(k.CodeEndpointInconsistent, says), row)
	}
	return []Row{
		differ("expired", Row{Fault: "back-end-cert-expired"}),
		differ("rejected the token", Row{Fault: "back-end-token-auth-disabled"}),
		differ("anonymous", Row{Variant: "a back end takes no anonymous request", Arrange: func(s *fault.Stage) {
			s.Balance(s.SecondAPIServer(nil, dualstack.Arg{Name: "anonymous-auth", Value: "false"}))
		}}),
		differ("another cluster", Row{Variant: "a back end is of another cluster", Arrange: func(s *fault.Stage) {
			if other, err := s.OtherCluster(); s.Must(err) {
				s.Balance(strings.TrimPrefix(other.Host, "https://"), nil)
			}
		}}),
		{Variant: "a healthy pair of back ends", Arrange: func(s *fault.Stage) {
			s.Balance(s.SecondAPIServer(nil))
		}, Join: Registers, Gate: true},
	}
}

func controlPlane() []Row {
	join := (*fault.Stage).JoinControlPlane
	withEtcd := func(flaw fault.EtcdFlaw) func(*fault.Stage) {
		return all(join, func(s *fault.Stage) { s.UseEtcd(flaw) })
	}
	member := func(says string) Want { return is(k.CodeEtcdMemberUnhealthy, says, "etcdctl member") }
	return []Row{
		{Variant: "etcd is healthy", Arrange: withEtcd(""), Join: Registers, Gate: true},
		{Fault: "etcd-member-dead", Admin: member("not healthy"), Versioned: true},
		{Variant: "etcd has a learner", Arrange: withEtcd(fault.LeftLearner), Admin: member("learner")},
		{Variant: "etcd's peer URLs are loopback", Arrange: withEtcd(fault.LoopbackPeer), Admin: member("loopback"),
			Join: NotRun},
		{Fault: "cluster-admins-unbound", Admin: is(k.CodeJoinPermissionMissing, "kubeadm:cluster-admins"), Fix: true,
			Versioned: true},
		both(is(k.CodeAdvertiseAddressInvalid, "192.0.2.77"),
			Row{Variant: "the shared bind-address is one host's", Join: NotRun, Arrange: all(join, func(s *fault.Stage) {
				n := fault.Healthy()
				n.APIServerArgs = dualstack.Args{{Name: "bind-address", Value: "192.0.2.77"}}
				s.Record(n)
			})}),
	}
}
