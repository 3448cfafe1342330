// Package diagnose says why a node cannot join its cluster.
//
//	report, err := diagnose.Run(ctx, diagnose.Config{Join: params})
//
// The first finding is the cause. Diagnosis works from the node's join
// parameters, from an admin's client configuration, or from both. With an admin
// alone it is the readiness check between kubeadm init and the first join.
//
// It changes nothing: its requests are reads, reviews and dry runs. Only a
// rehearsal writes, and only one CertificateSigningRequest. A token
// is sent only to a server that a pin, a signature with CA verification off, or a CA
// from the caller has verified, and on a transport of its own.
package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/cluster-bootstrap/token/util"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/kube/builtinrbac"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

const (
	defaultTimeout = 5 * time.Second
	// defaultGrace is just over the two seconds between renewals of the
	// controller manager's Lease, so that one which has died shows.
	defaultGrace = 2400 * time.Millisecond
)

// Config says what diagnosis may use. It needs Admin, or an endpoint or a
// discovery file in Join.
type Config struct {
	// Join is what the node was given. Parts may be missing; the checks that
	// need them are then skipped.
	Join joinconfig.Params
	// TokenID stands for a token of which only the ID is known, as from kubeadm's
	// error. It needs Admin, who reads the rest from the cluster.
	TokenID string
	// ClusterAPI says that the node is a Machine, whose token Cluster API manages.
	// The fixes then say what to do there.
	ClusterAPI bool
	// WithoutKubeadm says that something else than kubeadm joins with the token, such
	// as k0s or Karmada's agent. Its ConfigMaps, its permissions and its rules for names
	// are then not asked for. It cannot go with Machine or a control-plane join.
	WithoutKubeadm bool
	// Groups are those of the tokens that will join, beyond system:bootstrappers. They
	// are used where Join has no token. None means those of the cluster's tokens.
	Groups []string
	// Expectations are the caller's own. One with a zero Identity is about the token.
	// With WithoutKubeadm they replace all that a kubelet needs after discovery.
	Expectations []rbac.Expectation
	// Rehearse asks for a real node certificate, of the shortest lifetime, and tries
	// a dry run of the Node's registration with it. The key never leaves memory. It
	// is left out for a name that a Ready Node holds.
	Rehearse bool
	// Machine, if set, is examined as the one that is to join. machine.Local returns it.
	Machine Machine
	// CAData is a PEM bundle that the caller trusts to vouch for the cluster.
	CAData []byte
	// Admin, if set, is used to read token Secrets, the controller manager's
	// Lease and Pods, Nodes and RBAC, and for dry runs as the signer and as the node.
	// For a control-plane join it also finds etcd, which is then asked for its members.
	Admin *rest.Config
	// LocalCertificates lets etcd be asked with the client certificate in this
	// machine's kubeadm folder. Otherwise one is made from the uploaded etcd CA.
	LocalCertificates bool
	// ControllerManagerArgs is the controller manager's whole command line, for a
	// hosted control plane whose Pods the cluster does not show.
	ControllerManagerArgs []string

	// RequestTimeout bounds each request. Zero is five seconds. A whole diagnosis
	// ends within twice that, plus Grace and a second, plus twenty times what
	// the first answer took, so that a slow link gets the same verdict.
	RequestTimeout time.Duration
	// Grace is how long to wait for a signature that is missing for no visible reason.
	// Zero is 2.4 seconds, and a negative value is no wait.
	Grace time.Duration
	// OnWait, if set, is called when that wait begins.
	OnWait func(atMost time.Duration)

	// LookupHost finds the addresses of the endpoint's name, so that each is tried.
	// Nil uses the system's resolver, unless Dial is set or a proxy applies.
	LookupHost func(ctx context.Context, host string) ([]string, error)
	// Proxy, Dial, Now and Logger are as in discovery.Config. Admin's own proxy
	// and dialer come first for its requests.
	Proxy  func(*http.Request) (*url.URL, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	Now    func() time.Time
	Logger *slog.Logger
}

// LogValue logs the configuration without its secrets.
func (c Config) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("join", c.Join), slog.Bool("admin", c.Admin != nil))
}

func (c Config) route() transport.Route { return transport.Route{Proxy: c.Proxy, Dial: c.Dial} }

// Run gathers evidence and judges it. Every fault of the cluster or the network
// is a finding. The error is for an unusable Config or an ended context.
func Run(ctx context.Context, config Config) (kubejoin.Report, error) {
	if err := config.validate(); err != nil {
		return kubejoin.Report{}, fmt.Errorf("diagnose: %w", err)
	}
	config.RequestTimeout, config.Grace = cmp.Or(config.RequestTimeout, defaultTimeout), cmp.Or(config.Grace, defaultGrace)
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if report := parameters(config.Join); report.Err() != nil {
		return kubejoin.Merge(withSkips(config, report, "the join parameters are malformed")), ctx.Err()
	}
	report, err := config.run(ctx)
	if err != nil {
		return kubejoin.Report{}, fmt.Errorf("diagnose: %w", err)
	}
	if ctx.Err() != nil {
		return kubejoin.Report{}, ctx.Err()
	}
	return report, nil
}

// run gathers, then judges. It does both again if a signature comes late, since
// that may open further steps.
func (c Config) run(ctx context.Context) (kubejoin.Report, error) {
	ctx, limit := newDeadline(ctx, 2*c.RequestTimeout+max(c.Grace, 0)+time.Second)
	defer limit.stop()
	e, err := gather(ctx, c, limit, nil)
	defer e.close()
	if err != nil {
		return kubejoin.Report{}, err
	}
	if e.signerSuspect() && c.Grace > 0 && e.awaitSignature(ctx, e.signerIsKnownToFail(e.judge())) {
		if e, err = gather(ctx, c, limit, e); err != nil {
			return kubejoin.Report{}, err
		}
		defer e.close()
	}
	e.examineMachine(ctx)
	e.rehearse(ctx)
	e.cutShort = ctx.Err() != nil
	return scrub(e.judge(), e.Join, e.session.token), nil
}

// hasJoin reports whether any of a node's parameters were given.
func (c Config) hasJoin() bool {
	return c.Join.Endpoint != "" || c.Join.DiscoveryFile != "" || !c.Join.BootstrapToken().IsZero() || c.TokenID != ""
}
func (c Config) validate() error {
	switch join := c.Join; {
	case c.Admin == nil && join.Endpoint == "" && join.DiscoveryFile == "":
		return errors.New("there is no endpoint, discovery file or admin configuration to start from")
	case join.Endpoint != "" && join.DiscoveryFile != "":
		return errors.New("there are both an endpoint and a discovery file")
	case c.TokenID != "" && (c.Admin == nil || !join.BootstrapToken().IsZero()):
		return errors.New("a token ID needs an admin configuration, and no whole token beside it")
	case c.TokenID != "" && !util.IsValidBootstrapTokenID(c.TokenID):
		return errors.New("the token ID is not six characters of a-z and 0-9")
	case c.WithoutKubeadm && (c.Machine != nil || join.ControlPlane):
		return errors.New("a machine and a control-plane join can be judged only for kubeadm")
	case c.RequestTimeout < 0:
		return errors.New("the request timeout is negative")
	}
	return builtinrbac.CheckGroups(c.Groups)
}

// ofKubelet reports whether what joins is a kubelet.
func (c Config) ofKubelet() bool { return !c.WithoutKubeadm || len(c.Expectations) == 0 || c.Rehearse }

// parameters checks what was given, and does not mind what was not.
func parameters(join joinconfig.Params) (report kubejoin.Report) {
	for _, f := range join.Check().Findings {
		if f.Code != kubejoin.CodeJoinParamsIncomplete {
			report.Findings = append(report.Findings, f)
		}
	}
	return report
}

func checkParameters(e *evidence, v *verdict) {
	v.Include(parameters(e.Join))
	if e.byFile() && e.node.file != nil && e.Join.BootstrapToken().IsZero() &&
		!kubeconfig.HasCredentials(e.node.file.User) {
		v.Error(kubejoin.CodeJoinParamsIncomplete, "discovery file",
			"it holds no credentials and no token was given, so the kubelet cannot ask for its certificate",
			"Add --tls-bootstrap-token. To make a token, on a control-plane node:\nkubeadm token create")
	}
	v.Saw(stepParameters, "what was given is well formed")
}

// scrub is the last guard against a server that repeats a secret out of context.
func scrub(report kubejoin.Report, join joinconfig.Params, sent token.Token) kubejoin.Report {
	var pairs []string
	for _, secret := range []string{sent.RevealSecret(), join.Token.RevealSecret(),
		join.TLSBootstrapToken.RevealSecret(), join.CertificateKey.Reveal()} {
		if secret != "" {
			pairs = append(pairs, secret, "****************")
		}
	}
	mask := strings.NewReplacer(pairs...).Replace
	for i := range report.Findings {
		f := &report.Findings[i]
		f.Subject, f.Message, f.Fix = mask(f.Subject), mask(f.Message), mask(f.Fix)
	}
	for i := range report.Checked {
		report.Checked[i].Saw = mask(report.Checked[i].Saw)
	}
	for i := range report.Skipped {
		report.Skipped[i].Reason = mask(report.Skipped[i].Reason)
	}
	return report
}
