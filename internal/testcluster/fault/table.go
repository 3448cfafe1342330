package fault

import (
	"net"
	"net/url"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/token"
)

const (
	system = metav1.NamespaceSystem
	public = metav1.NamespacePublic
)

// MaskConflict is the network whose mask flag kills the controller manager.
func MaskConflict() dualstack.Network {
	return dualstack.Network{
		PodSubnet: "10.244.0.0/16,fd00:244::/56", ServiceSubnet: "10.96.0.0/16,fd00:96::/112",
		ControllerManagerArgs: dualstack.Args{{Name: "node-cidr-mask-size", Value: "24"}},
	}
}

// WithControllers is the healthy network with a --controllers flag.
func WithControllers(list string) dualstack.Network {
	n := Healthy()
	n.ControllerManagerArgs = dualstack.Args{{Name: "controllers", Value: list}}
	return n
}

// Healthy is the network that a stage starts with.
func Healthy() dualstack.Network {
	return dualstack.Network{PodSubnet: "10.244.0.0/16", ServiceSubnet: "10.96.0.0/16"}
}

// faults holds what each name does. discoverytest documents them.
func faults() map[string]func(*Stage) {
	return map[string]func(*Stage){
		"node-mask-flag-conflict": func(s *Stage) { s.reconfigureManager(MaskConflict()) },
		"signer-disabled":         func(s *Stage) { s.reconfigureManager(WithControllers("*")) },
		"controller-manager-died": func(s *Stage) { s.Must(s.StopManager()) },
		"controller-manager-down": func(s *Stage) {
			s.Must(s.StopManager())
			s.Unsign()
		},
		"signer-forbidden": func(s *Stage) {
			s.DeleteRole(public, builtinrbac.Signer)
			s.Unsign()
		},
		"signer-not-retrying": func(s *Stage) { s.whileSignerForbidden(s.Unsign) },
		"signature-stale":     func(s *Stage) { s.whileSignerForbidden(s.TouchKubeconfig) },
		"webhook-down": func(s *Stage) {
			s.addWebhook(DeadWebhook, "configmaps", s.address(s.Network.Dead()), admissionv1.Fail)
			s.Unsign()
		},
		"webhook-slow": func(s *Stage) {
			s.addWebhook(SlowWebhook, "configmaps", s.address(s.Network.Silent()), admissionv1.Ignore)
		},

		"token-unknown": func(s *Stage) { s.holdToken("gone00." + s.Join.Token.RevealSecret()) },
		"token-secret-wrong": func(s *Stage) {
			s.holdToken(s.Join.Token.ID() + "." + strings.Repeat("x", api.BootstrapTokenSecretBytes))
		},
		"token-expired": func(s *Stage) {
			s.Must(s.RunManager(WithControllers("*,bootstrapsigner"))) // the cleaner would delete the Secret
			s.EditToken(func(secret *corev1.Secret) { token.SetExpiry(secret, s.Now().Add(-time.Hour)) })
		},
		"token-malformed":          func(s *Stage) { s.SetTokenKey(api.BootstrapTokenExtraGroupsKey, "nodes") },
		"token-not-signing":        func(s *Stage) { s.SetTokenKey(api.BootstrapTokenUsageSigningKey, "false") },
		"token-not-authenticating": func(s *Stage) { s.SetTokenKey(api.BootstrapTokenUsageAuthentication, "false") },
		"token-in-other-group": func(s *Stage) {
			s.SetTokenKey(api.BootstrapTokenExtraGroupsKey, "system:bootstrappers:other")
		},
		"token-auth-disabled": func(s *Stage) {
			s.Must(s.RunAPIServer(dualstack.Arg{Name: "enable-bootstrap-token-auth", Value: "false"}))
		},

		"join-permission-missing": func(s *Stage) { s.DeleteBinding(system, "kubeadm:nodes-kubeadm-config") },
		"csr-not-approved":        func(s *Stage) { s.DeleteBinding("", "kubeadm:node-autoapprove-bootstrap") },
		"kubeadm-config-missing":  func(s *Stage) { s.deleteConfigMap(system, kubeadm.ConfigMap) },
		"kubelet-config-missing":  func(s *Stage) { s.deleteConfigMap(system, "kubelet-config") },
		"node-name-taken": func(s *Stage) {
			s.Join.NodeName = "worker-1"
			s.AddNode(s.Join.NodeName, corev1.ConditionTrue)
		},

		"anonymous-auth-disabled": func(s *Stage) {
			s.Must(s.RunAPIServer(dualstack.Arg{Name: "anonymous-auth", Value: "false"}))
		},
		"cluster-info-forbidden": func(s *Stage) { s.DeleteBinding(public, "kubeadm:bootstrap-signer-clusterinfo") },
		"cluster-info-missing":   func(s *Stage) { s.deleteConfigMap(public, api.ConfigMapClusterInfo) },
		"cluster-info-malformed": func(s *Stage) {
			s.editConfigMap(public, api.ConfigMapClusterInfo, func(data map[string]string) {
				data[api.KubeConfigKey] = "clusters: ["
			})
		},
		"cluster-info-ca-stale": func(s *Stage) { s.Publish(s.Address, s.pinOtherCA().PEM()) },
		"pin-mismatch":          func(s *Stage) { s.pinOtherCA() },
		"pin-not-issuer":        func(s *Stage) { s.Publish(s.Address, append(s.pinOtherCA().PEM(), s.CA.PEM()...)) },
		"serving-cert-expired":  func(s *Stage) { s.Must(s.ServeCertificate(s.CA.Serving(s.Now().Add(-time.Hour)))) },
		"serving-cert-name-mismatch": func(s *Stage) {
			_, port, _ := net.SplitHostPort(s.Address)
			s.Join.Endpoint = net.JoinHostPort("localhost", port)
		},
		"clock-skew": func(s *Stage) { s.Skew = -2 * pki.Year },

		"endpoint-refuses":    func(s *Stage) { s.Join.Endpoint = s.address(s.Network.Dead()) },
		"endpoint-silent":     func(s *Stage) { s.Join.Endpoint = s.address(s.Network.Silent()) },
		"endpoint-unresolved": func(s *Stage) { s.Join.Endpoint = "api.cluster.invalid:6443" },
		"endpoint-flaky": func(s *Stage) {
			s.Join.Endpoint = s.address(s.Network.Balancer(s.Address, s.Address, s.address(s.Network.Dead())))
		},
		"advertised-server-dead": func(s *Stage) { s.Publish(s.address(s.Network.Dead()), s.CA.PEM()) },
		"proxy-refuses": func(s *Stage) {
			s.Join.Endpoint = "api.cluster.invalid:6443" // the variables never send loopback through a proxy
			s.Proxy = &url.URL{Scheme: "http", Host: s.address(s.Network.RefusingProxy())}
		},
		"kubeconfig-server-dead": func(s *Stage) {
			s.Admin = rest.CopyConfig(s.Admin)
			s.Admin.Host = "https://" + s.address(s.Network.Dead())
		},
		"kubeconfig-other-cluster": func(s *Stage) {
			if other, err := s.OtherCluster(); s.Must(err) {
				s.Admin = other
			}
		},

		"no-signing-key": func(s *Stage) {
			n := Healthy()
			n.ControllerManagerArgs = dualstack.Args{{Name: "cluster-signing-cert-file"}, {Name: "cluster-signing-key-file"}}
			s.Record(n)
			s.Must(s.RunManager(n))
		},
		"webhook-blocks-requests": func(s *Stage) {
			s.addWebhook(DeadWebhook, "certificatesigningrequests", s.address(s.Network.Dead()), admissionv1.Fail)
		},
		"webhook-blocks-nodes": func(s *Stage) {
			s.addWebhook(DeadWebhook, "nodes", s.address(s.Network.Dead()), admissionv1.Fail)
		},
		"no-node-authorizer": func(s *Stage) {
			s.Must(s.RunAPIServer(dualstack.Arg{Name: "authorization-mode", Value: "RBAC"}))
		},
		"signing-ca-untrusted":       func(s *Stage) { s.Must(s.SignWith(pki.New("another-ca", s.Now()))) },
		"kubelet-config-undecodable": func(s *Stage) { s.SetKubelet("maxPods", "200") },
		"kubelet-config-invalid":     func(s *Stage) { s.SetKubelet("featureGates", map[string]bool{"IPv6DualStack": true}) },
		"node-name-invalid":          func(s *Stage) { s.Join.NodeName = "worker_1" },
		"back-end-cert-expired": func(s *Stage) {
			s.Balance(s.SecondAPIServer(ptr.To(s.CA.Serving(s.Now().Add(-time.Hour)))))
		},
		"back-end-token-auth-disabled": func(s *Stage) {
			s.Balance(s.SecondAPIServer(nil, dualstack.Arg{Name: "enable-bootstrap-token-auth", Value: "false"}))
		},
		"pod-cidr-exhausted": func(s *Stage) {
			n := dualstack.Network{PodSubnet: "10.244.0.0/24", ServiceSubnet: Healthy().ServiceSubnet}
			s.CreateNode("first", corev1.NodeSpec{PodCIDR: n.PodSubnet})
			s.Record(n)
			s.Must(s.RunManager(n))
		},
		"provider-id-missing": func(s *Stage) {
			s.Join.NodeName = "worker-1"
			s.CreateNode(s.Join.NodeName, corev1.NodeSpec{Taints: []corev1.Taint{
				{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule},
			}})
		},
		"etcd-member-dead": func(s *Stage) {
			s.JoinControlPlane()
			s.UseEtcd(DeadMember)
		},
		"cluster-admins-unbound": func(s *Stage) {
			s.JoinControlPlane()
			s.DeleteBinding("", ClusterAdmins().Name)
		},
		"certificate-key-mismatch": func(s *Stage) {
			s.JoinControlPlane()
			_, err := s.UploadCerts()
			s.Must(err)
		},
		"kubeadm-certs-expired": func(s *Stage) {
			s.JoinControlPlane()
			s.Must(s.Client.CoreV1().Secrets(system).Delete(background(), certkey.SecretName, metav1.DeleteOptions{}))
		},
		"kubeadm-certs-never-uploaded": func(s *Stage) {
			s.Join.ControlPlane = true
			s.Must(s.Join.CertificateKey.UnmarshalText([]byte(strings.Repeat("c0", 32))))
		},
		"control-plane-endpoint-missing": func(s *Stage) {
			s.Join.ControlPlane = true
			s.EditStored(kubeadm.StoredCluster, func(doc map[string]any) { delete(doc, "controlPlaneEndpoint") })
		},
	}
}

func (s *Stage) reconfigureManager(n dualstack.Network) {
	s.Record(n)
	s.Must(s.RunManager(n))
	s.Unsign()
}

func (s *Stage) pinOtherCA() *pki.Authority {
	other := pki.New("another-ca", s.Now())
	s.Join.Pins = []discovery.Pin{discovery.PinOf(other.Certificate)}
	return other
}

func (s *Stage) holdToken(text string) {
	s.Must(s.Join.Token.UnmarshalText([]byte(text)))
	s.Join.TLSBootstrapToken = token.Token{}
}

func (s *Stage) address(address string, err error) string {
	s.Must(err)
	return address
}

// JoinControlPlane uploads the certificates and gives the node their key.
func (s *Stage) JoinControlPlane() {
	key, err := s.UploadCerts()
	s.Must(err)
	s.Join.ControlPlane, s.Join.CertificateKey = true, key
}

// ClusterAdmins returns the binding that kubeadm init makes for admin.conf.
func ClusterAdmins() *rbacv1.ClusterRoleBinding {
	const group = "kubeadm:cluster-admins"
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: group},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group}},
	}
}
