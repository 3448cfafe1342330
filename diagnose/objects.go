package diagnose

import (
	"context"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// A configMap is one that kubeadm join decodes.
type configMap struct {
	read[*corev1.ConfigMap]
	// doc is its document, unless flaw says why kubeadm cannot decode it.
	doc  document.Value
	flaw error
}

func getConfigMap(ctx context.Context, c client, stored kubeadm.Stored) configMap {
	m := configMap{read: get(ctx, c.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get, stored.Name)}
	if m.ok() {
		m.doc, m.flaw = stored.Decode(m.value.Data)
	}
	return m
}

// objects are what a join reads after discovery.
type objects struct {
	kubeadmConfig, kubeletConfig configMap
	certs                        read[*corev1.Secret]
	node                         read[*corev1.Node]
	// requests are those for kubelets' client certificates.
	requests read[[]certificatesv1.CertificateSigningRequest]
	// cluster and network are what kubeadm-config records. Without that, cluster is nil.
	cluster *kubeadm.Cluster
	network dualstack.Network
}

// or fills in from the other's reads what these did not settle.
func (o objects) or(other objects) objects {
	if !o.kubeadmConfig.outranks(other.kubeadmConfig.read) {
		o.kubeadmConfig, o.cluster, o.network = other.kubeadmConfig, other.cluster, other.network
	}
	if !o.kubeletConfig.outranks(other.kubeletConfig.read) {
		o.kubeletConfig = other.kubeletConfig
	}
	o.certs, o.node, o.requests = better(o.certs, other.certs), better(o.node, other.node),
		better(o.requests, other.requests)
	return o
}

func (e *evidence) readObjects(ctx context.Context, c client) (o objects) {
	together(
		func() { o.kubeadmConfig = getConfigMap(ctx, c, kubeadm.StoredCluster) },
		func() { o.kubeletConfig = getConfigMap(ctx, c, kubeadm.StoredKubelet) },
		func() {
			if e.downloadsCertificates() {
				o.certs = get(ctx, c.CoreV1().Secrets(metav1.NamespaceSystem).Get, certkey.SecretName)
			}
		},
		func() {
			if kubeadm.IsNodeName(e.nodeName()) {
				o.node = get(ctx, c.CoreV1().Nodes().Get, e.nodeName())
			}
		},
		func() {
			ofKubelets := metav1.ListOptions{FieldSelector: "spec.signerName=" + builtinrbac.KubeletSigner}
			o.requests = list(ctx, c.CertificatesV1().CertificateSigningRequests().List, ofKubelets,
				func(l *certificatesv1.CertificateSigningRequestList) []certificatesv1.CertificateSigningRequest {
					return l.Items
				})
		},
	)
	if config := o.kubeadmConfig; config.ok() {
		text := config.value.Data[kubeadm.ClusterKey]
		if network, err := dualstack.FromKubeadm([]byte(text)); err == nil {
			o.network = network
			o.cluster, _ = kubeadm.ReadCluster(text)
		}
	}
	return o
}

// minor returns the cluster's minor version as kubeadm-config records it, or zero.
func (o objects) minor() int { return kubeadm.Minor(o.network.KubernetesVersion) }

func isReady(node *corev1.Node) bool { return readiness(node) == corev1.ConditionTrue }

// readiness is Unknown for a Node whose kubelet does not report.
func readiness(node *corev1.Node) corev1.ConditionStatus {
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			return c.Status
		}
	}
	return corev1.ConditionUnknown
}
