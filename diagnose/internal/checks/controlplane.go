package checks

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var controlPlaneChecks = []check{
	{needs: func(s *snapshot.Snapshot) needs { return needs{"kubeadm-config": s.Cluster} }, judge: controlPlaneEndpoint},
	{part: "certificates", when: func(s *snapshot.Snapshot) bool { return s.Given.CertificateKey }, judge: upload},
	{
		part:  "rbac",
		with:  cause.WithAdmin,
		needs: func(s *snapshot.Snapshot) needs { return needs{"permissions": s.Reviews.ClusterAdmins} },
		judge: func(s *snapshot.Snapshot) (o outcome) {
			for _, f := range s.Reviews.ClusterAdmins.Value {
				o.findings = append(o.findings, cause.ClusterAdminsUnbound.At(f.Subject, "%s", f.Message))
			}
			return o
		},
	},
	{part: "addresses", judge: sharedAddresses},
}

func controlPlaneEndpoint(s *snapshot.Snapshot) outcome {
	switch c := s.Cluster.Value; {
	case !c.Readable:
		return unsure("kubeadm-config could not be read")
	case c.Network.ControlPlaneEndpoint == "":
		return found(cause.ControlPlaneEndpointMissing.At(kubeadmConfig,
			"the cluster has no controlPlaneEndpoint, so kubeadm refuses a second control-plane node"))
	}
	return saw("the cluster has a controlPlaneEndpoint")
}

func upload(s *snapshot.Snapshot) outcome {
	cluster := s.Cluster.Value
	flaw := func(c cause.Cause, message string) outcome {
		if c.Fix = cause.KubeadmCertsMissing.Fix; cluster.ExternalEtcd {
			c.Fix = cause.UploadWithConfig
		}
		return found(c.At("Secret kube-system/"+certkey.SecretName, "%s", message))
	}
	entries, byState := s.Upload.Value, map[snapshot.Sealed][]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		byState[entries[name]] = append(byState[entries[name]], quote.Text(name))
	}
	isExternal := cluster.ExternalEtcd || !cluster.Readable && entries["external-etcd-ca.crt"] != ""
	missing := slices.DeleteFunc(certkey.Entries(isExternal), func(name string) bool {
		isNeeded := name == "ca.crt" || name == "sa.key" || slices.Contains(cluster.EtcdFiles, name)
		return entries[name] != "" && (entries[name] != snapshot.Empty || !isNeeded)
	})
	switch mayJoin := s.Reviews.Join.OK() && !snapshot.Denied(s.Reviews.Join); {
	case s.Upload.Absent():
		return flaw(cause.KubeadmCertsMissing, "it does not exist: an upload lasts two hours, or none was made")
	case s.Upload.Failure.Is(fact.Forbidden) && s.Session.Value.Accepted && mayJoin:
		return flaw(cause.KubeadmCertsMissing, "the token has its other permissions, but may not read this Secret. "+
			"kubeadm grants that with each upload, so none was made")
	case !s.Upload.OK():
		return outcome{lacks: needs{certkey.SecretName: s.Upload}}
	case len(s.Reviews.Certs.Value) > 0 && !isInOtherGroup(s):
		return found(cause.From(s.Reviews.Certs.Value...)...)
	case len(byState[snapshot.Closed]) > 0 && len(byState[snapshot.Opens]) == 0:
		return flaw(cause.CertificateKeyMismatch,
			"--certificate-key cannot decrypt this Secret. Each run of upload-certs creates a new key")
	case len(byState[snapshot.Closed]) > 0:
		return flaw(cause.KubeadmCertsIncomplete,
			"--certificate-key cannot decrypt these entries: "+quote.List(byState[snapshot.Closed]))
	case len(missing) > 0:
		return flaw(cause.KubeadmCertsIncomplete, "it lacks: "+quote.List(missing))
	}
	return outcome{
		saw:   "--certificate-key decrypts the uploaded certificates",
		lacks: needs{"permissions": s.Reviews.Certs},
	}
}

// sharedAddresses finds one host's address in what every control-plane node is given.
func sharedAddresses(s *snapshot.Snapshot) (o outcome) {
	cluster, own := s.Cluster.Value, net.ParseIP(s.Given.AdvertiseAddress)
	for _, path := range slices.Sorted(maps.Keys(cluster.BindAddresses)) {
		addr := net.ParseIP(cluster.BindAddresses[path])
		if addr != nil && !addr.IsUnspecified() && !addr.IsLoopback() && !addr.Equal(own) && !isOwnAddress(s, addr.String()) {
			// Without this node's addresses, only a patch for the node could make it right.
			o.findings = append(o.findings, cause.SharedBindAddress.ErrorIf(s.Given.PatchesDirectory == "").At(kubeadmConfig,
				"%s gives every control-plane node --bind-address=%s. That is one host's address, so the component cannot "+
					"listen on this node", path, addr))
		}
	}
	for _, p := range dualstack.Analyze(dualstack.Network{KubernetesVersion: cluster.Network.KubernetesVersion,
		ServiceSubnet: cluster.Network.ServiceSubnet, AdvertiseAddress: s.Given.AdvertiseAddress}).Problems {
		if cluster.Readable &&
			(p.Code == kubejoin.CodeAdvertiseAddressInvalid || p.Code == kubejoin.CodeAdvertiseFamilyMismatch) {
			o.findings = append(o.findings, cause.AdvertiseAddressInvalid.At("--apiserver-advertise-address", "%s", p.Message))
		}
	}
	return o
}

func isLoopback(host string) bool { return endpoint.IsLoopback(net.JoinHostPort(host, "1")) }

func etcdMembers(s *snapshot.Snapshot) outcome {
	switch {
	case s.Cluster.Value.ExternalEtcd:
		return saw("etcd is external, so the join adds no member")
	case !s.Admin.Etcd.Asked:
		return outcome{without: cause.WithAdmin}
	case s.Admin.Pods.OK() && len(s.Admin.PodsOf(snapshot.Etcd)) == 0 && (s.Given.Machine || len(s.Admin.Pods.Value) > 0):
		return found(cause.EtcdNotFound.At("Pods in kube-system", "%s", cause.EtcdNotFound.Means))
	case !s.Admin.Etcd.OK():
		return lacking("etcd", s.Admin.Etcd.Failure)
	}
	o := saw("none of its %d member(s) is in the way of another", len(s.Admin.Etcd.Value))
	healthy := len(slices.DeleteFunc(slices.Clone(s.Admin.Etcd.Value),
		func(m snapshot.Member) bool { return m.Health != nil || m.IsLearner }))
	quorumSuffices := 2*healthy > len(s.Admin.Etcd.Value) && minor(s) > 0 &&
		kubeadm.IsPatched(cmp.Or(s.Host.Value.Kubeadm.Value, s.Cluster.Value.Network.KubernetesVersion),
			release.EtcdQuorumSuffices)
	for _, m := range s.Admin.Etcd.Value {
		peer, message := "", ""
		if u, err := url.Parse(append(m.PeerURLs, "")[0]); err == nil {
			peer = u.Hostname()
		}
		fix := fmt.Sprintf("start that member again or, if its machine is gone, remove it: etcdctl member remove %x", m.ID)
		switch isUnfinished := m.IsLearner || len(m.ClientURLs) == 0; {
		case isUnfinished && peer != "" && peer == s.Given.AdvertiseAddress: // this node's own, which kubeadm takes up again
		case m.IsLearner:
			message = "it is a learner that an earlier join left behind, and etcd allows only one at a time"
		case isUnfinished:
			message = "it was added and never started"
		case m.Health != nil && quorumSuffices:
			o.findings = append(o.findings, cause.EtcdMemberUnhealthy.As(kubejoin.Warning).FixedBy("Before the join, "+fix).At(
				"etcd member "+m.String(), "it is not healthy, though this kubeadm needs only a quorum: %s", m.Health.Text))
		case m.Health != nil:
			message = "it is not healthy, and kubeadm checks every member before it adds one: " + m.Health.Text
		case isLoopback(peer) && !isLoopback(s.Given.AdvertiseAddress):
			message, fix = "its peer URL is a loopback address, which a new member cannot reach", fmt.Sprintf("give it its "+
				"host's address, also in %s/etcd.yaml: etcdctl member update %x --peer-urls=https://ADDRESS:2380", host.Manifests,
				m.ID)
		}
		if message != "" {
			o.findings = append(o.findings,
				cause.EtcdMemberUnhealthy.FixedBy("Take a snapshot of etcd first. Then, with etcdctl "+
					"set up for a healthy member, "+fix).At("etcd member "+m.String(), "%s", message))
		}
	}
	return o
}
