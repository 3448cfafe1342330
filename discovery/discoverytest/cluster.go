// Package discoverytest is an in-process HTTPS cluster for unit tests.
//
//	cluster := discoverytest.New(t, discoverytest.SignerForbidden)
//	_, err := discovery.DiscoverOnce(ctx, cluster.DiscoveryConfig())
//
// A [Cluster] signs cluster-info, authenticates bootstrap tokens, issues node
// certificates and authorizes requests, all from the objects in a fake clientset, which may be the caller's
// own. Each [Fault] breaks it in one way. An operator's test that only wants to
// know whether a node could join calls [AssertJoinable].
//
// It is no API server: it has no watches over HTTP, validation or token cleaner,
// and it calls no webhook.
package discoverytest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testcluster/loopback"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/token"
)

// Cluster is a running test cluster, and one node that is about to join it.
// Its server and clientset are safe for concurrent use. [Cluster.Break] must not
// run beside its other methods.
type Cluster struct {
	stage      fault.Stage
	clientset  *fake.Clientset
	adminToken *string // behind a pointer, which no verb prints
	components *components
	faults     []Fault

	mu       sync.Mutex
	requests []Request
}

// Option configures a cluster. Every [Fault] is one.
type Option interface{ apply(*settings) }

type settings struct {
	clientset                      *fake.Clientset
	seed, configMaps, controlPlane bool
	now                            func() time.Time
	faults                         []Fault
}

type option func(*settings)

func (o option) apply(s *settings) { o(s) }

// WithClientset serves the caller's clientset, and puts no object into it. The
// clientset gains a signer, and reactors that answer access reviews, discard dry
// runs and apply field selectors. Kubernetes' built-in RBAC is assumed.
func WithClientset(clientset *fake.Clientset) Option {
	return option(func(s *settings) { s.clientset = clientset })
}

// WithKubeadmConfigMaps adds kubeadm-config and kubelet-config to the caller's
// clientset, if it lacks them. All else must come from the code under test.
func WithKubeadmConfigMaps() Option { return option(func(s *settings) { s.configMaps = true }) }

// WithKubeadmObjects adds to the caller's clientset all that kubeadm init leaves and
// it lacks: cluster-info, RBAC, the two configurations and a token. Even an empty
// clientset is then joinable, so test code that makes any of these with
// [WithKubeadmConfigMaps]. A cluster with a clientset of its own always has them.
func WithKubeadmObjects() Option { return option(func(s *settings) { s.seed = true }) }

// WithControlPlaneJoin uploads certificates, and has the node join the control
// plane with their key.
func WithControlPlaneJoin() Option { return option(func(s *settings) { s.controlPlane = true }) }

// WithClock sets the clock of the cluster and the node. Certificates are valid
// for a year on either side of its first reading.
func WithClock(now func() time.Time) Option { return option(func(s *settings) { s.now = now }) }

// New starts a cluster on a free loopback port, and closes it when the test ends.
func New(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	c, err := Start(options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Start is [New] without a test. The caller closes the cluster.
func Start(options ...Option) (*Cluster, error) {
	s := settings{now: time.Now}
	for _, o := range options {
		if o != nil {
			o.apply(&s)
		}
	}
	if s.now == nil {
		return nil, errors.New("discoverytest: the clock is nil")
	}
	if s.clientset == nil {
		s.clientset, s.seed = fake.NewClientset(), true
	}
	secret := rand.Text()
	c := &Cluster{clientset: s.clientset, adminToken: &secret}
	if err := c.start(s); err != nil {
		c.Close()
		return nil, fmt.Errorf("discoverytest: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(s settings) error {
	ca := pki.New("kubernetes", s.now())
	c.components = &components{
		stage: &c.stage, tracker: c.clientset.Tracker(), certificate: ca.Serving(s.now().Add(pki.Year)), cluster: c,
		signingCA: ca, etcdCA: pki.New("etcd-ca", s.now())}
	c.stage = fault.Stage{
		Components: c.components, Client: c.clientset, CA: ca, Network: new(loopback.Network), Now: s.now,
	}
	listener, err := c.stage.Network.Listen()
	if err != nil {
		return err
	}
	c.stage.Address = listener.Addr().String()
	c.stage.Join = joinconfig.Params{Endpoint: c.stage.Address, Pins: []discovery.Pin{discovery.PinOf(ca.Certificate)}}
	c.stage.Admin = &rest.Config{
		Host: c.Server(), BearerToken: *c.adminToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca.PEM()},
		Dial: c.Dial, Proxy: http.ProxyURL(nil), QPS: -1,
	}
	c.addReactors()
	c.serveOn(listener, c.components.servingCertificate, nil)
	if s.seed || s.configMaps {
		err = c.stage.Arrange(c.seedConfigMaps)
	}
	if s.seed && err == nil {
		err = c.stage.Arrange(c.seed)
	}
	if s.controlPlane && err == nil {
		err = c.stage.Arrange((*fault.Stage).JoinControlPlane)
	}
	for _, f := range s.faults {
		if err == nil {
			err = c.Break(f)
		}
	}
	return err
}

// Close stops the cluster, and closes its connections. Its signer signs no more.
func (c *Cluster) Close() {
	c.components.with(func() { c.components.closed = true })
	c.stage.Network.Close()
}

// Clientset returns the cluster's objects. Requests made through it skip
// authentication, authorization and admission.
func (c *Cluster) Clientset() *fake.Clientset { return c.clientset }

// Server returns the API server's URL.
func (c *Cluster) Server() string { return "https://" + c.stage.Address }

// CAData returns the cluster's CA certificate in PEM.
func (c *Cluster) CAData() []byte { return c.stage.CA.PEM() }

// Endpoint returns the host:port that the node was given.
func (c *Cluster) Endpoint() string { return c.stage.Join.Endpoint }

// Pin returns the pin that the node was given.
func (c *Cluster) Pin() discovery.Pin { return c.stage.Join.Pins[0] }

// Token returns the token that the node was given. It is zero in a cluster
// without kubeadm's objects.
func (c *Cluster) Token() token.Token { return c.stage.Join.Token }

// Params returns all that the node was given.
func (c *Cluster) Params() joinconfig.Params { return c.stage.Diagnose().Join }

// DiscoveryConfig returns the node's parameters, dialer, proxy and clock for package discovery.
func (c *Cluster) DiscoveryConfig() discovery.Config { return c.stage.Discovery() }

// DiagnoseConfig returns the same for package diagnose. For the admin's view,
// set its Admin to [Cluster.AdminConfig]. It waits for no signature, since this signer
// is done at once, and a request that a fault holds times out without the wait.
func (c *Cluster) DiagnoseConfig() diagnose.Config {
	config := c.stage.Diagnose()
	config.Grace = -1
	for _, f := range c.faults {
		switch {
		case f == EndpointSilent:
			config.Dial = c.dialImpatiently
		case f == NodeNeverComes, f == NodeStaysNotReady:
			config.Node, config.Admin = NodeName, c.AdminConfig()
		case machineFaults()[f] != nil:
			config.Machine = Machine(c.faults...)
		}
	}
	return config
}

// AdminConfig returns the client configuration of a member of system:masters.
func (c *Cluster) AdminConfig() *rest.Config {
	config := rest.CopyConfig(c.stage.Admin)
	if slices.Contains(c.faults, WebhookSlow) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{next, c.components} })
	}
	return config
}

// AdminKubeconfig returns the same as a file's content, for a program under test.
func (c *Cluster) AdminKubeconfig() ([]byte, error) {
	admin := c.stage.Admin
	return clientcmd.Write(kubeconfig.Single(
		&api.Cluster{Server: admin.Host, CertificateAuthorityData: admin.CAData}, &api.AuthInfo{Token: admin.BearerToken}))
}

// Dial reaches the cluster's own loopback addresses and nothing else. It looks up no name.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return c.stage.Network.Dial(ctx, network, address)
}

// Request is one request that the server got.
type Request struct {
	Method string
	// Path is without the query.
	Path   string
	DryRun bool
	// Credentials reports whether it had an Authorization header, valid or not.
	Credentials bool
}

// Requests returns what the server has got so far, in order.
func (c *Cluster) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}
