package discoverytest

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

const clusterConfiguration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: %s
networking: {podSubnet: %s, serviceSubnet: %s}
`

func (c *Cluster) add(s *fault.Stage, objects ...runtime.Object) {
	for _, object := range objects {
		if err := c.clientset.Tracker().Add(object); !apierrors.IsAlreadyExists(err) {
			s.Must(err)
		}
	}
}

func (c *Cluster) seedConfigMaps(s *fault.Stage) {
	configMap := func(stored kubeadm.Stored, text string) runtime.Object {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: stored.Name},
			Data: map[string]string{stored.Key: text}}
	}
	network := fault.Healthy()
	c.add(s, configMap(kubeadm.StoredCluster,
		fmt.Sprintf(clusterConfiguration, s.Address, network.PodSubnet, network.ServiceSubnet)),
		configMap(kubeadm.StoredKubelet, "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"))
}

// seed adds the rest of what kubeadm init leaves, and gives the node a token.
func (c *Cluster) seed(s *fault.Stage) {
	ctx := context.Background()
	clusterInfo, err := discovery.ClusterInfo(c.Server(), c.CAData())
	if !s.Must(err) {
		return
	}
	clusterInfo.UID = types.UID(rand.Text())
	c.add(s, append(builtinrbac.Objects(), clusterInfo, fault.ClusterAdmins())...)
	s.Must(rbac.Ensure(ctx, s.Client.RbacV1(), rbac.Objects(rbac.WorkerJoin()...)))
	spec, err := token.NewStore(s.Client.CoreV1().Secrets(metav1.NamespaceSystem)).WithClock(s.Now).Create(ctx,
		token.NodeSpec(24*time.Hour))
	s.Must(err)
	s.Join.Token = spec.Token
}

// UploadCerts seals stand-ins for the certificates, under a new key.
func (c *components) UploadCerts() (key joinconfig.CertificateKey, err error) {
	ctx, client := context.Background(), c.stage.Client
	random := make([]byte, 32)
	_, _ = rand.Read(random) // it never fails
	digits := hex.EncodeToString(random)
	cipher, err := certkey.New(digits)
	if err != nil {
		return key, err
	}
	upload := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: certkey.SecretName},
		Data: map[string][]byte{}}
	for _, name := range certkey.Entries(false) {
		upload.Data[name] = cipher.Seal([]byte(name))
	}
	upload.Data["etcd-ca.crt"], upload.Data["etcd-ca.key"] = cipher.Seal(c.etcdCA.PEM()), cipher.Seal(c.etcdCA.KeyPEM())
	secrets := client.CoreV1().Secrets(metav1.NamespaceSystem)
	if _, err = secrets.Create(ctx, upload, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		_, err = secrets.Update(ctx, upload, metav1.UpdateOptions{})
	}
	if err != nil {
		return key, err
	}
	// kubeadm times the upload out with a token that has no usage.
	if _, err := token.NewStore(secrets).WithClock(c.stage.Now).Create(ctx,
		token.Spec{TTL: 2 * time.Hour, Description: "Proxy for managing TTL for the kubeadm-certs secret"}); err != nil {
		return key, err
	}
	if err := rbac.Ensure(ctx, client.RbacV1(), rbac.Objects(rbac.ControlPlaneJoin()...)); err != nil {
		return key, err
	}
	return joinconfig.ParseCertificateKey(digits)
}
