package discoverytest

import (
	"crypto/tls"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

// components stand in for the API server's and the controller manager's
// processes. They run inside reactors, so they read the tracker, never the
// clientset, whose lock is then held.
type components struct {
	cluster *Cluster
	stage   *fault.Stage
	etcdCA  *pki.Authority
	tracker clienttesting.ObjectTracker

	mu          sync.Mutex
	closed      bool
	certificate tls.Certificate
	signingCA   *pki.Authority
	serverArgs  dualstack.Args
	// network is what the manager was started with. While nil, it follows kubeadm-config.
	network  *dualstack.Network
	stopped  bool
	renewals int
	// failed identifies the state in which the signer's write last failed.
	failed string
}

func (c *components) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *components) RunManager(n dualstack.Network) error {
	c.with(func() { c.network, c.stopped, c.failed = &n, false, "" })
	return nil
}

func (c *components) StopManager() error {
	c.with(func() { c.stopped = true })
	return nil
}

func (c *components) RunAPIServer(arg dualstack.Arg) error {
	c.with(func() { c.serverArgs = append(c.serverArgs, arg) })
	return nil
}

func (c *components) ServeCertificate(certificate tls.Certificate) error {
	c.with(func() { c.certificate = certificate })
	return nil
}

func (c *components) servingCertificate(*tls.ClientHelloInfo) (certificate *tls.Certificate, _ error) {
	c.with(func() { certificate = ptr.To(c.certificate) })
	return certificate, nil
}

// serverFlag returns a flag of an API server that has arguments of its own, or "" for kubeadm's value.
func (c *components) serverFlag(flag string, own dualstack.Args) (value string) {
	c.with(func() { value, _ = slices.Concat(c.serverArgs, own).Get(flag) })
	return value
}

func (c *components) SecondAPIServer(certificate *tls.Certificate, args ...dualstack.Arg) (string, error) {
	listener, err := c.stage.Network.Listen()
	if err != nil {
		return "", err
	}
	if certificate == nil {
		certificate = ptr.To(c.stage.CA.Serving(c.stage.Now().Add(pki.Year)))
	}
	c.cluster.serveOn(listener, func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate, nil }, args)
	return listener.Addr().String(), nil
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

func (c *components) OtherCluster() (*rest.Config, error) {
	other, err := Start(WithClock(c.stage.Now))
	if err != nil {
		return nil, err
	}
	c.stage.Network.Own(closer(other.Close))
	c.stage.Network.Allow(other.stage.Address)
	return other.AdminConfig(), nil
}

// manager says how the controller manager fares, and what it was given. The caller holds the lock.
func (c *components) manager() (alive, signs bool, args dualstack.Args) {
	network := ptr.Deref(c.network, dualstack.Network{})
	if config := find[*corev1.ConfigMap](c.tracker, metav1.NamespaceSystem, kubeadm.ConfigMap); c.network == nil &&
		config != nil {
		network, _ = dualstack.FromKubeadm([]byte(config.Data[kubeadm.ClusterKey])) // it runs on, whatever is written there
	}
	alive, signs = !c.stopped, !c.closed
	for _, p := range dualstack.Analyze(network).Problems {
		alive, signs = alive && p.Component != dualstack.ControllerManager, signs && !p.StopsSigner()
	}
	return alive, alive && signs, network.ControllerManagerArgs
}

const managerName = "kube-controller-manager"

// lease is renewed at each reading while the manager lives.
func (c *components) lease() *coordinationv1.Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	renewed := c.stage.Now().Add(-time.Minute)
	if alive, _, _ := c.manager(); alive {
		renewed = c.stage.Now()
		c.renewals++
	}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: managerName, ResourceVersion: strconv.Itoa(c.renewals),
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: ptr.To("cp1_0"), LeaseDurationSeconds: ptr.To[int32](15),
			RenewTime: &metav1.MicroTime{Time: renewed}},
	}
}
