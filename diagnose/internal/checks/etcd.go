package checks

import (
	"cmp"
	"net"
	"net/url"
	"strconv"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/release"
)

// etcdMembers finds what keeps etcd from taking this node as a new member.
func etcdMembers(s *snapshot.Snapshot) outcome {
	podsAreVisible := s.Admin.Pods.OK() && (s.Given.Machine || len(s.Admin.Pods.Value) > 0)
	switch {
	case s.Cluster.Value.ExternalEtcd:
		return saw("etcd is external, so the join adds no member")
	case !s.Admin.Etcd.Asked:
		return outcome{without: cause.WithAdmin}
	case podsAreVisible && len(s.Admin.PodsOf(snapshot.Etcd)) == 0:
		return found(cause.EtcdNotFound.Stated("Pods in kube-system"))
	case !s.Admin.Etcd.OK():
		return lacking("etcd", s.Admin.Etcd.Failure)
	}
	o := saw("none of its %d member(s) is in the way of another", len(s.Admin.Etcd.Value))
	for _, member := range s.Admin.Etcd.Value {
		if c, problem := memberProblem(s, member); problem != "" {
			id := strconv.FormatUint(member.ID, 16)
			o.findings = append(o.findings, c.With(cause.Value, id).At("etcd member "+member.String(), "%s", problem))
		}
	}
	return o
}

// memberProblem says what is wrong with a member. The problem is "" if nothing is.
func memberProblem(s *snapshot.Snapshot, member snapshot.Member) (c cause.Cause, problem string) {
	peer, own := peerHost(member), s.Given.AdvertiseAddress
	isUnfinished := member.IsLearner || len(member.ClientURLs) == 0
	switch {
	case isUnfinished && peer != "" && peer == own: // this node's own, which kubeadm takes up again
		return c, ""
	case member.IsLearner:
		return cause.EtcdMemberInTheWay, "it is a learner that an earlier join left behind, and etcd allows only one " +
			"at a time"
	case isUnfinished:
		return cause.EtcdMemberInTheWay, "it was added and never started"
	case member.Health != nil && quorumSuffices(s):
		return cause.EtcdMemberDown.As(kubejoin.Warning),
			"it is not healthy, though this kubeadm needs only a quorum: " + member.Health.Text
	case member.Health != nil:
		return cause.EtcdMemberInTheWay,
			"it is not healthy, and kubeadm checks every member before it adds one: " + member.Health.Text
	case isLoopback(peer) && !isLoopback(own):
		return cause.EtcdMemberOnLoopback, "its peer URL is a loopback address, which a new member cannot reach"
	}
	return c, ""
}

// quorumSuffices reports whether most members are healthy, and the joining kubeadm asks for no more.
func quorumSuffices(s *snapshot.Snapshot) bool {
	healthy := 0
	for _, member := range s.Admin.Etcd.Value {
		if member.Health == nil && !member.IsLearner {
			healthy++
		}
	}
	version := cmp.Or(s.Host.Value.Kubeadm.Value, s.Cluster.Value.Network.KubernetesVersion)
	return 2*healthy > len(s.Admin.Etcd.Value) && minor(s) > 0 && kubeadm.IsPatched(version, release.EtcdQuorumSuffices)
}

func peerHost(member snapshot.Member) string {
	if len(member.PeerURLs) == 0 {
		return ""
	}
	peer, err := url.Parse(member.PeerURLs[0])
	if err != nil {
		return ""
	}
	return peer.Hostname()
}

func isLoopback(host string) bool { return endpoint.IsLoopback(net.JoinHostPort(host, "1")) }
