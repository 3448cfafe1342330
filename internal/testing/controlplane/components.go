package controlplane

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
)

const managerName = "kube-controller-manager"

// auditPolicy records everything but the components' routine, and so every
// request of a test's client.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: ["system:apiserver", "system:kube-controller-manager"]}
- {level: Metadata}
`

// SpawnAPIServer starts an API server on the cluster's etcd. Later arguments win.
func (c *ControlPlane) SpawnAPIServer(address string, args ...string) (*Process, error) {
	_, port, _ := net.SplitHostPort(address)
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--authorization-mode") }) {
		args = append(args, "--authorization-mode=Node,RBAC") // a second one would add to it
	}
	return c.Spawn("kube-apiserver", append([]string{
		"--etcd-servers=" + c.etcdURL, "--bind-address=127.0.0.1", "--secure-port=" + port,
		"--advertise-address=" + advertised,
		"--enable-bootstrap-token-auth", "--enable-admission-plugins=NodeRestriction",
		"--client-ca-file=pki/ca.crt", "--tls-cert-file=pki/apiserver.crt", "--tls-private-key-file=pki/apiserver.key",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-account-key-file=pki/sa.pub",
		"--service-account-signing-key-file=pki/sa.key", "--service-cluster-ip-range=10.96.0.0/16",
	}, args...)...)
}

// StopAPIServer kills the API server.
func (c *ControlPlane) StopAPIServer() { c.server.Stop() }

// RestartAPIServer starts the API server again, and waits until it is ready.
func (c *ControlPlane) RestartAPIServer() (err error) {
	c.server.Stop()
	if err := os.WriteFile(c.Path("audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	args := append(c.serverArgs.Strings(), "--audit-policy-file=audit.yaml", "--audit-log-path=audit.log",
		"--audit-log-maxsize=10000")
	if c.server, err = c.SpawnAPIServer(c.Address, args...); err != nil {
		return err
	}
	err = Await("the API server", func() bool {
		return c.server.Exited() ||
			c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(context.Background()).Error() == nil
	})
	if err != nil || c.server.Exited() {
		return errors.Join(err, fmt.Errorf("the API server is not ready: %s", c.server.Tail()))
	}
	return nil
}

// RunAPIServer restarts the API server with one more argument.
func (c *ControlPlane) RunAPIServer(arg dualstack.Arg) error {
	c.serverArgs = append(c.serverArgs, arg)
	return c.restartBoth()
}

// restartBoth spares the tests a manager whose watches are backing off.
func (c *ControlPlane) restartBoth() error {
	c.KillManager()
	if err := c.RestartAPIServer(); err != nil {
		return err
	}
	return c.RunManager(c.network)
}

// ServeCertificate replaces the files, which the API server watches.
func (c *ControlPlane) ServeCertificate(certificate tls.Certificate) error {
	c.otherCertificate = !certificate.Leaf.Equal(c.certificate.Leaf)
	if err := c.writePair("pki/apiserver", certificate.Leaf, certificate.PrivateKey); err != nil {
		return err
	}
	return Await("the new certificate", func() bool {
		conn, err := tls.Dial("tcp", c.Address, trust.Unverified())
		if err != nil {
			return false
		}
		defer conn.Close()
		return bytes.Equal(conn.ConnectionState().PeerCertificates[0].Raw, certificate.Leaf.Raw)
	})
}

// NetworkArgs returns what kubeadm passes to the controller manager for a
// network, also for one that it would refuse. A test holds this to kubeadm.
func NetworkArgs(n dualstack.Network) dualstack.Args {
	args := dualstack.Args{{Name: "controllers", Value: "*,bootstrapsigner,tokencleaner"},
		{Name: "use-service-account-credentials", Value: "true"}}
	if n.PodSubnet != "" {
		args = append(args, dualstack.Args{{Name: "allocate-node-cidrs", Value: "true"},
			{Name: "cluster-cidr", Value: n.PodSubnet},
			{Name: "service-cluster-ip-range", Value: n.ServiceSubnet}}...)
	}
	return append(slices.DeleteFunc(args, func(a dualstack.Arg) bool {
		_, replaced := n.ControllerManagerArgs.Get(a.Name)
		return replaced
	}), n.ControllerManagerArgs...)
}

// allStarted matches the first sign that every controller has been built. A few
// informers start before that, but not the one for Deployments.
var allStarted = regexp.MustCompile(`Caches populated.*\*v1\.Deployment\b`)

// SpawnManager starts a controller manager, and returns when it has started its
// controllers or exited.
func (c *ControlPlane) SpawnManager(args ...string) (*Process, error) {
	p, err := c.Spawn(managerName, append([]string{
		"--kubeconfig=conf/controller-manager.conf", "--secure-port=0", "--service-account-private-key-file=pki/sa.key",
		"--root-ca-file=pki/ca.crt",
		"--cluster-signing-cert-file=pki/ca.crt", "--cluster-signing-key-file=pki/ca.key", "--flex-volume-plugin-dir=flex",
		"--kube-api-qps=500", "--kube-api-burst=500", "--v=2",
	}, args...)...)
	if err != nil {
		return nil, err
	}
	err = Await("the controller manager", func() bool { return p.Exited() || allStarted.MatchString(p.Log()) })
	if err != nil {
		p.Stop()
	}
	return p, err
}

// Manager returns the controller manager that was started last.
func (c *ControlPlane) Manager() *Process { return c.manager }

// KillManager ends the controller manager at once.
func (c *ControlPlane) KillManager() { c.manager.Stop() }

// RunManager starts the controller manager again.
func (c *ControlPlane) RunManager(n dualstack.Network) (err error) {
	c.KillManager()
	c.network = n
	// Its successor would wait for the Lease to run out.
	err = c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(context.Background(), managerName,
		metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	c.manager, err = c.SpawnManager(append(NetworkArgs(n).Strings(), c.signingArgs...)...)
	return err
}

// StopManager kills the controller manager and waits for its Lease to run out.
func (c *ControlPlane) StopManager() error {
	c.KillManager()
	lease, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(context.Background(), managerName,
		metav1.GetOptions{})
	if err != nil {
		return err
	}
	end := lease.Spec.RenewTime.Add(time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second)
	return Await("the Lease to run out", func() bool { return time.Now().After(end) })
}
