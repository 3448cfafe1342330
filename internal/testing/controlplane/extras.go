package controlplane

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
)

func (c *ControlPlane) stopExtras() {
	c.other.Stop()
	for _, p := range c.extras {
		p.Stop()
	}
	c.other, c.extras = nil, nil
}

// writePair writes NAME.crt and NAME.key.
func (c *ControlPlane) writePair(name string, certificate *x509.Certificate, private crypto.PrivateKey) error {
	key, err := keyutil.MarshalPrivateKeyToPEM(private)
	return cmp.Or(err, os.WriteFile(c.Path(name+".key"), key, 0o600),
		os.WriteFile(c.Path(name+".crt"), trust.PEM([]*x509.Certificate{certificate}), 0o600))
}

// SecondAPIServer starts one that the next stage stops.
func (c *ControlPlane) SecondAPIServer(certificate *tls.Certificate, args ...dualstack.Arg) (string, error) {
	addresses, err := FreeAddresses(1)
	words := append(dualstack.Args(args).Strings(), "--endpoint-reconciler-type=none")
	if certificate != nil {
		err = cmp.Or(err, c.writePair("second", certificate.Leaf, certificate.PrivateKey))
		words = append(words, "--tls-cert-file=second.crt", "--tls-private-key-file=second.key")
	}
	if err != nil {
		return "", err
	}
	server, err := c.SpawnAPIServer(addresses[0], words...)
	if err != nil {
		return "", err
	}
	c.extras = append(c.extras, server)
	config := rest.CopyConfig(c.Admin)
	config.Host, config.Insecure, config.CAData = "https://"+addresses[0], true, nil
	client := kubernetes.NewForConfigOrDie(config).Discovery().RESTClient()
	return addresses[0], Await("the second API server", func() bool {
		return client.Get().AbsPath("/readyz").MaxRetries(0).Do(context.Background()).Error() == nil
	})
}

// SignWith restarts the controller manager with another CA.
func (c *ControlPlane) SignWith(ca *pki.Authority) error {
	c.signingArgs = []string{"--cluster-signing-cert-file=signing.crt", "--cluster-signing-key-file=signing.key"}
	return cmp.Or(c.writePair("signing", ca.Certificate, ca.Key), c.RunManager(c.network))
}

// AgeRequests waits.
func (c *ControlPlane) AgeRequests() error {
	end := time.Now().Add(3500 * time.Millisecond)
	return Await("the requests to age", func() bool { return time.Now().After(end) })
}

// RunEtcd starts members over TLS, with kubeadm's certificates, which the next
// stage stops. They hold no data of the API server's. Their peer URLs have the
// advertised address, so it works only in a sandbox, which has that address.
func (c *ControlPlane) RunEtcd(flaw fault.EtcdFlaw) (urls []string, err error) {
	const members = 3
	addresses, err := FreeAddresses(2 * members)
	if err != nil {
		return nil, err
	}
	var peers, initial []string
	for i := range members {
		peer := "https://" + addresses[members+i]
		if flaw != fault.LoopbackPeer {
			peer = strings.Replace(peer, "127.0.0.1", advertised, 1)
		}
		urls, peers, initial = append(urls, "https://"+addresses[i]), append(peers, peer),
			append(initial, fmt.Sprint("cp", i+1, "=", peer))
	}
	for i := range members {
		dir, _ := os.MkdirTemp(c.Dir, "etcd-")
		member, err := c.Spawn("etcd", fmt.Sprint("--name=cp", i+1), "--data-dir="+dir, "--unsafe-no-fsync",
			"--strict-reconfig-check=false",
			"--listen-client-urls="+urls[i], "--advertise-client-urls="+urls[i], "--listen-peer-urls="+peers[i],
			"--initial-advertise-peer-urls="+peers[i], "--initial-cluster="+strings.Join(initial, ","),
			"--client-cert-auth", "--trusted-ca-file=pki/etcd/ca.crt", "--cert-file=pki/etcd/server.crt",
			"--key-file=pki/etcd/server.key",
			"--peer-trusted-ca-file=pki/etcd/ca.crt", "--peer-cert-file=pki/etcd/peer.crt", "--peer-key-file=pki/etcd/peer.key")
		if err != nil {
			return nil, err
		}
		c.extras = append(c.extras, member)
	}
	if err := c.awaitEtcd(urls); err != nil {
		return nil, err
	}
	switch flaw {
	case fault.LeftLearner:
		_, err = c.Etcdctl(urls[0], "member", "add", "left", "--learner", "--peer-urls=https://"+advertised+":1")
	case fault.DeadMember:
		c.extras[len(c.extras)-1].Stop()
		err = c.awaitEtcd(urls[:members-1])
	}
	return urls, err
}

func (c *ControlPlane) awaitEtcd(urls []string) error {
	return Await("etcd", func() bool {
		_, err := c.Etcdctl(strings.Join(urls, ","), "endpoint", "health")
		return err == nil
	})
}

// Etcdctl runs etcdctl against members of RunEtcd.
func (c *ControlPlane) Etcdctl(urls string, args ...string) (string, error) {
	return c.Run("etcdctl", append(args, "--endpoints="+urls, "--cacert=pki/etcd/ca.crt",
		"--cert=pki/etcd/healthcheck-client.crt", "--key=pki/etcd/healthcheck-client.key")...)
}

// FillEtcd raises the alarm with which the API server's etcd says that it is out of space, or clears it.
func (c *ControlPlane) FillEtcd(full bool) error {
	if !full {
		_, err := c.Run("etcdctl", "alarm", "disarm", "--endpoints="+c.etcdURL)
		return err
	}
	resp, err := http.Post(c.etcdURL+"/v3/maintenance/alarm", "application/json",
		strings.NewReader(`{"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": 1}`))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// SignalEtcd sends the API server's etcd a signal.
func (c *ControlPlane) SignalEtcd(signal os.Signal) error { return c.etcd.cmd.Process.Signal(signal) }

// EtcdPort returns the port of that etcd, which has no TLS.
func (c *ControlPlane) EtcdPort() string { return c.etcdURL[strings.LastIndexByte(c.etcdURL, ':')+1:] }
