package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/rbac"
)

// advertised is never dialled. kubeadm and the API server refuse a loopback one.
const advertised = "192.0.2.10"

// APIVersion returns the newest configuration format of this kubeadm.
func (c *ControlPlane) APIVersion() joinconfig.APIVersion {
	if c.Since(31) {
		return joinconfig.V1beta4
	}
	return joinconfig.V1beta3
}

// CRISocket is a socket that does not exist, so that kubeadm looks for none.
func (c *ControlPlane) CRISocket() string { return "unix://" + c.Path("no.sock") }

// WriteConfig writes kubeadm's configuration for a network, and returns its path.
func (c *ControlPlane) WriteConfig(name string, n dualstack.Network) (string, error) {
	cluster := map[string]any{
		"apiVersion": string(c.APIVersion()), "kind": "ClusterConfiguration", "kubernetesVersion": c.Version,
		"controlPlaneEndpoint": c.Address, "certificatesDir": c.Path("pki"),
	}
	if c.Since(31) {
		cluster["encryptionAlgorithm"] = "ECDSA-P256"
	}
	fault.SetNetwork(cluster, n)
	text, err := yaml.Marshal(cluster)
	if err != nil {
		return "", err
	}
	text = fmt.Appendf(text, "---\napiVersion: %s\nkind: InitConfiguration\nlocalAPIEndpoint: {advertiseAddress: %q}\n"+
		"nodeRegistration: {name: cp1, criSocket: %q}\n",
		c.APIVersion(), cmp.Or(n.AdvertiseAddress, advertised), c.CRISocket())
	return c.Path(name), os.WriteFile(c.Path(name), text, 0o600)
}

// ConfigFile is the configuration that the cluster was made from.
func (c *ControlPlane) ConfigFile() string { return c.Path("kubeadm.yaml") }

func (c *ControlPlane) makeCredentials() error {
	config, err := c.WriteConfig(filepath.Base(c.ConfigFile()), fault.Healthy())
	if err != nil {
		return err
	}
	if _, err := c.Run("kubeadm", "init", "phase", "certs", "all", "--config", config); err != nil {
		return err
	}
	for _, who := range []string{"super-admin", "controller-manager"} {
		if _, err := c.Run("kubeadm", "init", "phase", "kubeconfig", who, "--config", config, "--kubeconfig-dir",
			c.Path("conf")); err != nil {
			return err
		}
	}
	// kubeadm points the controller manager at the advertise address.
	name := c.Path("conf/controller-manager.conf")
	kubeconfig, err := clientcmd.LoadFromFile(name)
	if err != nil {
		return err
	}
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server = "https://" + c.Address
	}
	return clientcmd.WriteToFile(*kubeconfig, name)
}

// Phase runs a phase of kubeadm init against the cluster.
func (c *ControlPlane) Phase(words ...string) error {
	_, err := c.phase(words...)
	return err
}

func (c *ControlPlane) phase(words ...string) (string, error) {
	return c.Run("kubeadm", append(append([]string{"init", "phase"}, words...), "--config", c.ConfigFile(),
		"--kubeconfig", c.AdminFile())...)
}

// RegisterNode does what the control plane's own kubelet would. The phase that
// uploads the kubelet's configuration may wait for the Node, to annotate it.
func (c *ControlPlane) RegisterNode() error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "cp1", Labels: map[string]string{corev1.LabelHostname: "cp1"}},
	}
	_, err := c.Client.CoreV1().Nodes().Create(context.Background(), node, metav1.CreateOptions{})
	return err
}

func (c *ControlPlane) upload() error {
	if err := c.RegisterNode(); err != nil {
		return err
	}
	if err := c.Phase("upload-config", "all"); err != nil {
		return err
	}
	// kubeadm has copied our unusual certificatesDir into the kubelet's configuration.
	s := &fault.Stage{Client: c.Client}
	s.SetKubelet("authentication", map[string]any{
		"x509":      map[string]string{"clientCAFile": "/etc/kubernetes/pki/ca.crt"},
		"anonymous": map[string]bool{"enabled": false},
	})
	s.EditStored(kubeadm.StoredKubelet, func(doc map[string]any) { delete(doc, "resolvConf") })
	if !s.Must(rbac.Ensure(context.Background(), c.Client.RbacV1(), rbac.PolicyOf(fault.ClusterAdmins()))) {
		return errors.New("could not complete what kubeadm init leaves")
	}
	return c.Phase("bootstrap-token")
}

// UploadCerts has kubeadm upload the certificates, and returns its key.
func (c *ControlPlane) UploadCerts() (joinconfig.CertificateKey, error) {
	out, err := c.phase("upload-certs", "--upload-certs")
	if err != nil {
		return joinconfig.CertificateKey{}, err
	}
	words := strings.Fields(out)
	return joinconfig.ParseCertificateKey(words[len(words)-1])
}

// ManifestArgs returns the arguments that kubeadm gives a component, such as
// controller-manager, for the configuration in a file.
func (c *ControlPlane) ManifestArgs(component, config string) (dualstack.Args, error) {
	dir, err := os.MkdirTemp(c.Dir, "dry-run-")
	if err != nil {
		return nil, err
	}
	cmd := c.Command(context.Background(), "kubeadm", "init", "phase", "control-plane", component, "--config", config,
		"--dry-run")
	cmd.Env = append(cmd.Env, "KUBEADM_INIT_DRYRUN_DIR="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("kubeadm: %w: %s", err, out)
	}
	var pod corev1.Pod
	err = filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.Name() != "kube-"+component+".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		return cmp.Or(err, yaml.Unmarshal(text, &pod))
	})
	if err != nil || len(pod.Spec.Containers) == 0 {
		return nil, cmp.Or(err, os.ErrNotExist)
	}
	return dualstack.ParseArgs(pod.Spec.Containers[0].Command), nil
}
