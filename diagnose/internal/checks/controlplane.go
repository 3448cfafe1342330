package checks

import (
	"maps"
	"net"
	"slices"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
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

// upload judges the certificates that a control-plane join downloads.
func upload(s *snapshot.Snapshot) outcome {
	const subject = "Secret kube-system/" + certkey.SecretName
	missing, incomplete, otherKey := cause.KubeadmCertsMissing, cause.UploadIncomplete, cause.CertificateKeyMismatch
	if s.Cluster.Value.ExternalEtcd {
		missing, incomplete, otherKey = cause.ExternalUploadMissing, cause.KubeadmCertsIncomplete,
			cause.ExternalUploadOfOtherKey
	}
	mayJoin := s.Session.Value.Accepted && s.Reviews.Join.OK() && !snapshot.Denied(s.Reviews.Join)
	closed, lacked := uploadedAs(s, snapshot.Closed), lackedEntries(s)
	switch {
	case s.Upload.Absent():
		return found(missing.At(subject, "it does not exist: an upload lasts two hours, or none was made"))
	case s.Upload.Failure.Is(fact.Forbidden) && mayJoin:
		return found(missing.At(subject, "the token has its other permissions, but may not read this Secret. "+
			"kubeadm grants that with each upload, so none was made"))
	case !s.Upload.OK():
		return outcome{lacks: needs{certkey.SecretName: s.Upload}}
	case len(s.Reviews.Certs.Value) > 0 && !isInOtherGroup(s):
		return found(cause.Adopt(s.Reviews.Certs.Value...)...)
	case len(closed) > 0 && len(uploadedAs(s, snapshot.Opens)) == 0:
		return found(otherKey.At(subject,
			"--certificate-key cannot decrypt this Secret. Each run of upload-certs creates a new key"))
	case len(closed) > 0:
		return found(incomplete.At(subject, "--certificate-key cannot decrypt these entries: %s", quote.List(closed)))
	case len(lacked) > 0:
		return found(incomplete.At(subject, "it lacks: %s", quote.List(lacked)))
	}
	return outcome{
		saw:   "--certificate-key decrypts the uploaded certificates",
		lacks: needs{"permissions": s.Reviews.Certs},
	}
}

// uploadedAs names the entries of the upload that are in a state.
func uploadedAs(s *snapshot.Snapshot, state snapshot.Sealed) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Upload.Value)) {
		if s.Upload.Value[name] == state {
			names = append(names, quote.Text(name))
		}
	}
	return names
}

// lackedEntries names the entries that the join needs, and that the upload does not have.
func lackedEntries(s *snapshot.Snapshot) (lacked []string) {
	cluster, entries := s.Cluster.Value, s.Upload.Value
	isExternal := cluster.ExternalEtcd || !cluster.Readable && entries["external-etcd-ca.crt"] != ""
	for _, name := range certkey.Entries(isExternal) {
		needsContent := name == "ca.crt" || name == "sa.key" || slices.Contains(cluster.EtcdFiles, name)
		if entries[name] == "" || entries[name] == snapshot.Empty && needsContent {
			lacked = append(lacked, name)
		}
	}
	return lacked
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
