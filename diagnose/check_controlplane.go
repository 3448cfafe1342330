package diagnose

import (
	"fmt"
	"maps"
	"net"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

func checkControlPlaneEndpoint(e *evidence, v *verdict) {
	switch cluster := e.objects.cluster; {
	case cluster == nil:
		v.Skip(stepControlPlane, "kubeadm-config could not be read")
	case cluster.ControlPlaneEndpoint == "":
		v.Error(kubejoin.CodeControlPlaneEndpointMissing, "ConfigMap kube-system/kubeadm-config",
			"the cluster has no controlPlaneEndpoint, so kubeadm refuses a second control-plane node",
			"Set controlPlaneEndpoint in kubeadm-config to a stable address that the API server's certificate names, or join "+
				"as a worker.")
	default:
		v.Saw(stepControlPlane, "the cluster has a controlPlaneEndpoint")
	}
}

func checkUploadedCertificates(e *evidence, v *verdict) {
	const subject = "Secret kube-system/" + certkey.SecretName
	fix := "Upload the certificates again on a control-plane node, and join with the key that this prints:\n" +
		"kubeadm init phase upload-certs --upload-certs"
	if cluster := e.objects.cluster; cluster != nil && cluster.ExternalEtcd {
		fix = "Upload the certificates again on a control-plane node, with --config and the file that the cluster was made " +
			"from, and join with the key that is printed. " +
			"Without that file, kubeadm leaves out those of external etcd: kubeadm init phase upload-certs --upload-certs " +
			"--config FILE"
	}
	if !e.downloadsCertificates() {
		return
	}
	certs := e.objects.certs
	switch mayJoin := e.reviews.join.ok() && !denied(e.reviews.join); {
	case certs.absent():
		v.Error(kubejoin.CodeKubeadmCertsMissing, subject,
			"it does not exist: an upload lasts two hours, or none was made", fix)
	case apierrors.IsForbidden(certs.err) && e.session.objects.certs.made && mayJoin:
		v.Error(kubejoin.CodeKubeadmCertsMissing, subject,
			"the token has its other permissions, but may not read this Secret. kubeadm grants that with each upload, so none "+
				"was made", fix)
	case settled(e, v, stepControlPlane, certkey.SecretName, certs):
		if !e.outsideNodeGroup() {
			v.reviewed(stepControlPlane, e.reviews.certs)
		}
		if code, message := e.openUpload(certs.value.Data); code != "" {
			v.Error(code, subject, message, fix)
		}
	}
}

func (e *evidence) openUpload(data map[string][]byte) (kubejoin.Code, string) {
	cipher, err := certkey.New(e.Join.CertificateKey.Reveal())
	if err != nil {
		return kubejoin.CodeCertificateKeyMalformed, err.Error()
	}
	var opened int
	var closed, lacking []string
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if cipher.Opens(data[name]) {
			opened++
		} else if len(data[name]) > 0 { // kubeadm uploads a file that it does not have as empty
			closed = append(closed, quote.Text(name))
		}
	}
	_, external := data["external-etcd-ca.crt"]
	if cluster := e.objects.cluster; cluster != nil {
		external = cluster.ExternalEtcd
	}
	usesEtcdFile := func(name string) bool { // plain HTTP needs none
		field := map[string]string{"external-etcd-ca.crt": "caFile", "external-etcd.crt": "certFile",
			"external-etcd.key": "keyFile"}[name]
		return field != "" && e.objects.cluster != nil &&
			e.objects.kubeadmConfig.doc.Lenient().Get("etcd", "external", field).Peek() != ""
	}
	for _, name := range certkey.Entries(external) {
		if value, ok := data[name]; !ok || len(value) == 0 && (name == "ca.crt" || name == "sa.key" || usesEtcdFile(name)) {
			lacking = append(lacking, name)
		}
	}
	switch {
	case opened == 0 && len(closed) > 0:
		return kubejoin.CodeCertificateKeyMismatch,
			"--certificate-key cannot decrypt this Secret. Each run of upload-certs creates a new key"
	case len(closed) > 0:
		return kubejoin.CodeKubeadmCertsIncomplete, "--certificate-key cannot decrypt these entries: " + quote.List(closed)
	case len(lacking) > 0:
		return kubejoin.CodeKubeadmCertsIncomplete, "it lacks: " + quote.List(lacking)
	}
	return "", ""
}

const clusterAdmins = "kubeadm:cluster-admins"

// needsClusterAdmins reports whether the join goes on with an admin.conf of that group, as from 1.29.
func (e *evidence) needsClusterAdmins() bool {
	minor := e.admin.objects.minor()
	return e.Join.ControlPlane && (minor == 0 || minor >= 29)
}

func clusterAdminsNeed() rbac.Expectation {
	return rbac.Expectation{
		Name: "cluster-admins", Identity: rbac.Identity{User: "kubernetes-admin", Groups: []string{clusterAdmins}},
		Code: kubejoin.CodeJoinPermissionMissing, Breaks: "a control-plane join stops once it uses its new admin.conf",
		Actions: []rbac.Action{
			{Verb: "list", Resource: "pods", Namespace: metav1.NamespaceSystem}, {Verb: "patch", Resource: "nodes"},
		},
	}
}

func checkClusterAdmins(e *evidence, v *verdict) {
	r := e.reviews.clusterAdmins
	for _, f := range r.value {
		v.Error(f.Code, f.Subject, f.Message,
			"Bind the group as kubeadm init does. With /etc/kubernetes/super-admin.conf as the kubeconfig:\n"+
				"kubectl create clusterrolebinding "+clusterAdmins+" --clusterrole=cluster-admin --group="+clusterAdmins)
	}
	if r.err != nil {
		v.unread(stepControlPlane+"/rbac", "permissions", r.err)
	}
}

// checkSharedAddresses finds one host's address in what every control-plane node is given.
func checkSharedAddresses(e *evidence, v *verdict) {
	cluster := e.objects.cluster
	if cluster == nil {
		return
	}
	own := net.ParseIP(e.Join.AdvertiseAddress)
	for _, arg := range slices.Concat(cluster.APIServerArgs, cluster.ControllerManagerArgs, cluster.SchedulerArgs) {
		addr := net.ParseIP(arg.Value)
		if arg.Name != "bind-address" || addr == nil || addr.IsUnspecified() || addr.IsLoopback() || addr.Equal(own) ||
			e.isOwnAddress(arg.Value) {
			continue
		}
		// Without this node's addresses, only a patch for the node could make it right.
		v.Add(severity(e.Join.PatchesDirectory == ""), kubejoin.CodeAdvertiseAddressInvalid,
			"ConfigMap kube-system/kubeadm-config",
			fmt.Sprintf("%s gives every control-plane node --bind-address=%s. That is one host's address, so the component "+
				"cannot listen on this node", arg.At.Path(), addr),
			"Remove that argument from kubeadm-config, or set it to 0.0.0.0. To bind one address on each node, use kubeadm's "+
				"--patches.")
	}
	if own == nil {
		return
	}
	n := dualstack.Network{KubernetesVersion: cluster.Version, ServiceSubnet: cluster.ServiceSubnet,
		AdvertiseAddress: e.Join.AdvertiseAddress}
	for _, p := range dualstack.Analyze(n).Problems {
		if p.Code == kubejoin.CodeAdvertiseAddressInvalid || p.Code == kubejoin.CodeAdvertiseFamilyMismatch {
			v.Error(kubejoin.CodeAdvertiseAddressInvalid, "--apiserver-advertise-address", p.Message,
				"Give a routable address of this node, in the family of the first service CIDR.")
		}
	}
}
