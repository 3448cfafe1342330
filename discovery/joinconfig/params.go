// Package joinconfig reads and writes what a node is told in order to join.
//
// [Parse] reads a kubeadm join command as people paste it, a JoinConfiguration,
// cloud-init or Ignition data, or Cluster API's KubeadmConfig or bootstrap Secret.
// [Params] renders a command, a JoinConfiguration or cloud-init user data, and
// [Params.Compare] reports drift from what a controller holds.
//
// [PublishConfig] and [EnsureCertificates] write what a joining node reads from its
// cluster: kubeadm's two ConfigMaps, and the certificates of the control plane.
//
// Bootstrap data can hold CA keys. No error or finding repeats any of the input
// but the names of flags and fields.
package joinconfig

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// Params are the parameters of one join. Token discovery sets Endpoint, Token,
// and Pins or InsecureSkipPinning. File discovery sets DiscoveryFile instead.
type Params struct {
	// Endpoint is host:port.
	Endpoint string
	// Token verifies the signature of cluster-info.
	Token token.Token
	// TLSBootstrapToken authenticates the node. Zero means Token.
	TLSBootstrapToken   token.Token
	Pins                []discovery.Pin
	InsecureSkipPinning bool
	// DiscoveryFile is a path or an https URL.
	DiscoveryFile string
	// DiscoveryTimeout is zero for kubeadm's five minutes. A command
	// cannot carry it, and leaves it out.
	DiscoveryTimeout time.Duration
	// NodeName is empty when the node's host name is to be used.
	NodeName     string
	ControlPlane bool
	// CertificateKey is zero when a control-plane node gets its certificates by hand.
	CertificateKey CertificateKey
	// AdvertiseAddress and BindPort are those of a control-plane node's API server.
	AdvertiseAddress string
	BindPort         int32

	// The remaining fields are kubeadm's of the same names. Zero is its default.
	CRISocket             string
	IgnorePreflightErrors []string
	SkipPhases            []string
	PatchesDirectory      string
	// DryRun needs a command or V1beta4, and RootFS a command.
	DryRun bool
	RootFS string

	// A command cannot carry the fields below.

	// KubeletArgs are kubeletExtraArgs. Only V1beta4 can repeat a name.
	KubeletArgs []Arg
	// Taints is nil for kubeadm's default, which an empty list turns off.
	Taints          []corev1.Taint
	ImagePullPolicy corev1.PullPolicy
	CACertPath      string
	// ImagePullSerial and Timeouts need V1beta4. The keys of Timeouts are kubeadm's,
	// such as tlsBootstrap; that of discovery is DiscoveryTimeout.
	ImagePullSerial *bool
	Timeouts        map[string]time.Duration
}

// Arg is an argument of the kubelet. The name has no leading dashes.
type Arg = dualstack.Arg

// BootstrapToken returns the token with which the node authenticates.
func (p Params) BootstrapToken() token.Token {
	if p.TLSBootstrapToken.IsZero() {
		return p.Token
	}
	return p.TLSBootstrapToken
}

// DiscoveryConfig returns the configuration for token discovery.
func (p Params) DiscoveryConfig() discovery.Config {
	return discovery.Config{Endpoint: p.Endpoint, Token: p.Token, Pins: p.Pins,
		InsecureSkipPinning: p.InsecureSkipPinning, Timeout: p.DiscoveryTimeout}
}

// DiscoveryFileConfig returns the configuration for file discovery.
func (p Params) DiscoveryFileConfig() discovery.FileConfig {
	return discovery.FileConfig{Location: p.DiscoveryFile, Timeout: p.DiscoveryTimeout}
}

// LogValue logs the parameters with their secrets masked.
func (p Params) LogValue() slog.Value {
	file, _, _ := strings.Cut(p.DiscoveryFile, "?")
	return slog.GroupValue(slog.String("endpoint", quote.Text(p.Endpoint)), slog.Any("token", p.Token),
		slog.Any("tlsBootstrapToken", p.BootstrapToken()), slog.Any("pins", p.Pins),
		slog.String("discoveryFile", quote.Text(file)),
		slog.String("nodeName", quote.Text(p.NodeName)), slog.Bool("controlPlane", p.ControlPlane))
}

// Held is what a controller holds for a node.
type Held struct {
	// Tokens are those that it keeps alive, as a token.Store returns them.
	Tokens []token.Spec
	// Pins are those of the cluster's CAs. None leaves the node's pins uncompared.
	Pins []discovery.Pin
	// BootTime is how long the node may yet take to use its token.
	BootTime time.Duration
	// Now is the time. Zero means time.Now.
	Now time.Time
}

// Compare reports how the parameters that a node was given differ from what its
// controller holds. It contacts nothing, so it sees drift while both tokens are
// still alive.
func (p Params) Compare(held Held) kubejoin.Report {
	if held.Now.IsZero() {
		held.Now = time.Now()
	}
	var list findings.List
	for _, t := range []token.Token{p.Token, p.BootstrapToken()} {
		if !t.IsZero() {
			held.compare(t, &list)
		}
	}
	if p.BootstrapToken().IsZero() {
		list.Skip("join/token", "the parameters hold no token to compare")
	}
	known := func(pin discovery.Pin) bool { return slices.Contains(held.Pins, pin) }
	if len(p.Pins) > 0 && len(held.Pins) > 0 && !slices.ContainsFunc(p.Pins, known) {
		list.Found(cause.HeldPinDiffers,
			"join parameters", "none of the node's pins is that of a CA that the controller holds")
	}
	list.Conclude("join", "the node's tokens and pins, beside those that its controller holds")
	return list.Report()
}

func (h Held) compare(t token.Token, list *findings.List) {
	subject := "token " + t.ID()
	i := slices.IndexFunc(h.Tokens, func(s token.Spec) bool { return s.Token.Equal(t) })
	if i < 0 {
		var ids []string
		for _, s := range h.Tokens {
			ids = append(ids, s.Token.ID())
		}
		message := fmt.Sprintf("the node holds token %s, but its controller keeps alive: %s", t.ID(), quote.List(ids))
		if slices.Contains(ids, t.ID()) {
			message = fmt.Sprintf("the node and its controller hold different secrets for token %s", t.ID())
		}
		list.Found(cause.JoinTokenDrift, subject, message)
		return
	}
	switch spec := h.Tokens[i]; {
	case spec.NeverExpires:
	case spec.Expires.IsZero():
		list.Skip("join/expiry", "the spec of %s has no expiry; pass the one that the Store returned", subject)
	case !spec.Expires.After(h.Now):
		list.Found(cause.HeldTokenExpired, subject,
			"it expired at "+spec.Expires.UTC().Format(time.RFC3339))
	case !spec.Expires.After(h.Now.Add(h.BootTime)):
		list.Found(cause.HeldTokenExpiresSoon, subject,
			fmt.Sprintf("it expires in %s, and the node may take %s to boot", spec.Expires.Sub(h.Now).Round(time.Second),
				h.BootTime))
	}
}
