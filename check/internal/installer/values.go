package installer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/certkey"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// These are kubeadm's rules for single values, wherever those are written.

// Literal returns a scalar's text, or "" for a template or any other value.
func Literal(v document.Value) string {
	if v.IsTemplate() {
		return ""
	}
	return v.Peek()
}

// Minor is that of the cluster's Kubernetes, or zero.
func (m *Model) Minor() int { return kubeadm.Minor(m.Network.KubernetesVersion) }

// require refuses a literal value that is not valid.
func (m *Model) require(v document.Value, valid func(string) bool, what, fix string) {
	if text := Literal(v); text != "" && !valid(text) {
		m.Refuse(v, kubeadm.Refuses+"it is no "+what, fix)
	}
}

var (
	releaseOrLabel = regexp.MustCompile(
		`\A(ci/.+|(release/)?(v?\d+\.\d+\.\d+([-+][\w.+-]+)?|(stable|latest)(-1(\.\d+)?)?))\z`)
	// A registry's host may have capitals and a port. The folders after it may not.
	repository = regexp.MustCompile(
		`\A(([a-zA-Z\d.-]+|\[[a-fA-F\d:]+\])(:\d+)?|[a-z\d][a-z\d._-]*)(/[a-z\d][a-z\d._-]*)*\z`)
)

// CheckVersion judges a version of Kubernetes.
func (m *Model) CheckVersion(v document.Value) {
	m.require(v, releaseOrLabel.MatchString, "whole version", "Write all three numbers, as in v1.34.3.")
}

// CheckRepository judges an image repository.
func (m *Model) CheckRepository(v document.Value) {
	m.require(v, repository.MatchString, "image repository",
		"Write HOST or HOST/FOLDER, without a scheme or a slash at the end.")
}

// CheckAbsolute judges a path.
func (m *Model) CheckAbsolute(v document.Value) {
	m.require(v, kubeadm.IsAbsolute, "absolute path", "Begin it with /.")
}

func (m *Model) checkAlgorithm(v document.Value) {
	known := []string{"RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256"}
	if m.Minor() == 0 || m.Minor() >= 34 {
		known = append(known, "ECDSA-P384")
	}
	m.require(v, func(name string) bool { return slices.Contains(known, name) }, "known algorithm",
		"Use one of: "+strings.Join(known, ", ")+".")
}

func isDNSName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// CheckDomain judges the cluster's DNS domain.
func (m *Model) CheckDomain(v document.Value) {
	m.require(v, isDNSName, "DNS name in lower case", "Write a name such as cluster.local.")
}

// CheckCertificateName judges one of a certificate's names.
func (m *Model) CheckCertificateName(name string, at document.Value) {
	if !at.IsTemplate() && !placeholder.In(name) && netutils.ParseIPSloppy(name) == nil &&
		!isDNSName(strings.TrimPrefix(name, "*.")) {
		m.Refuse(at, kubeadm.Refuses+"it is neither an IP address nor a DNS name in lower case",
			"Write only the host, without a scheme or a port.")
	}
}

// CheckGate judges a feature gate of kubeadm's own.
func (m *Model) CheckGate(name string, at document.Value) {
	if !kubeadm.HasGate(m.Minor(), name) && !placeholder.In(name) {
		m.Refuse(at, kubeadm.Refuses+"it has no feature gate "+quote.Value(name),
			"Remove it. A component's own gates go into that component's arguments.")
	}
}

// CheckToken judges a bootstrap token.
func (m *Model) CheckToken(v document.Value) {
	if _, err := token.Parse(Literal(v)); err != nil && (Literal(v) != "" || v.Exists() && v.Is("")) {
		m.Own.Found(cause.TokenInFileMalformed, v.Subject(),
			kubeadm.Refuses+err.Error())
	}
}

// CheckCertificateKey judges a certificate key.
func (m *Model) CheckCertificateKey(v document.Value) {
	if _, err := certkey.New(Literal(v)); err != nil && Literal(v) != "" {
		m.Own.Found(cause.KeyInFileMalformed, v.Subject(),
			kubeadm.Refuses+err.Error())
	}
}

// CheckNodeName judges a node's name.
func (m *Model) CheckNodeName(v document.Value) {
	if name := Literal(v); name != "" && !kubeadm.IsNodeName(name) {
		m.Own.Found(cause.NodeNameInvalid, v.Subject(), kubeadm.Refuses+kubeadm.NodeNameRule)
	}
}

// CheckPort judges a port.
func (m *Model) CheckPort(v document.Value) {
	if _, err := strconv.ParseUint(Literal(v), 0, 16); err != nil && Literal(v) != "" {
		m.Own.Found(cause.PortInFileMalformed, v.Subject(),
			kubeadm.Refuses+"it is not a port from 1 to 65535")
	}
}

// CheckRun judges the settings of kubeadm init itself.
func (m *Model) CheckRun(at document.Value, run kubeadm.Run) {
	run.Phases = kubeadm.InitPhases
	for _, r := range run.Refusals() {
		m.Own.Found(cause.KubeadmRule.With(cause.Advice, r.Fix), at.Subject(), kubeadm.Refuses+r.Message)
	}
}
