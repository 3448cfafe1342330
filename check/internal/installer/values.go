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

// literal returns a scalar's text, or "" for a template or any other value.
func literal(v document.Value) string {
	if v.IsTemplate() {
		return ""
	}
	return v.Peek()
}

// minor is that of the cluster's Kubernetes, or zero.
func (m *Model) minor() int { return kubeadm.Minor(m.Network.KubernetesVersion) }

// require refuses a literal value that is not valid.
func (m *Model) require(v document.Value, valid func(string) bool, what, fix string) {
	if text := literal(v); text != "" && !valid(text) {
		m.refuse(v, kubeadm.Refuses+"it is no "+what, fix)
	}
}

var (
	releaseOrLabel = regexp.MustCompile(
		`\A(ci/.+|(release/)?(v?\d+\.\d+\.\d+([-+][\w.+-]+)?|(stable|latest)(-1(\.\d+)?)?))\z`)
	// A registry's host may have capitals and a port. The folders after it may not.
	repository = regexp.MustCompile(
		`\A(([a-zA-Z\d.-]+|\[[a-fA-F\d:]+\])(:\d+)?|[a-z\d][a-z\d._-]*)(/[a-z\d][a-z\d._-]*)*\z`)
)

func (m *Model) checkVersion(v document.Value) {
	m.require(v, releaseOrLabel.MatchString, "whole version", "Write all three numbers, as in v1.34.3.")
}

func (m *Model) checkRepository(v document.Value) {
	m.require(v, repository.MatchString, "image repository",
		"Write HOST or HOST/FOLDER, without a scheme or a slash at the end.")
}

func (m *Model) checkAbsolute(v document.Value) {
	m.require(v, kubeadm.IsAbsolute, "absolute path", "Begin it with /.")
}

func (m *Model) checkAlgorithm(v document.Value) {
	known := []string{"RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256"}
	if m.minor() == 0 || m.minor() >= 34 {
		known = append(known, "ECDSA-P384")
	}
	m.require(v, func(name string) bool { return slices.Contains(known, name) }, "known algorithm",
		"Use one of: "+strings.Join(known, ", ")+".")
}

func isDNSName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func (m *Model) checkDomain(v document.Value) {
	m.require(v, isDNSName, "DNS name in lower case", "Write a name such as cluster.local.")
}

func (m *Model) checkCertificateName(name string, at document.Value) {
	if !at.IsTemplate() && !placeholder.In(name) && netutils.ParseIPSloppy(name) == nil &&
		!isDNSName(strings.TrimPrefix(name, "*.")) {
		m.refuse(at, kubeadm.Refuses+"it is neither an IP address nor a DNS name in lower case",
			"Write only the host, without a scheme or a port.")
	}
}

func (m *Model) checkGate(name string, at document.Value) {
	if !kubeadm.HasGate(m.minor(), name) && !placeholder.In(name) {
		m.refuse(at, kubeadm.Refuses+"it has no feature gate "+quote.Value(name),
			"Remove it. A component's own gates go into that component's arguments.")
	}
}

func (m *Model) checkToken(v document.Value) {
	if _, err := token.Parse(literal(v)); err != nil && (literal(v) != "" || v.Exists() && v.Is("")) {
		m.own.Found(cause.TokenMalformed.FixedBy("Use one from:\nkubeadm token generate"), v.Subject(),
			kubeadm.Refuses+err.Error())
	}
}

func (m *Model) checkCertificateKey(v document.Value) {
	if _, err := certkey.New(literal(v)); err != nil && literal(v) != "" {
		m.own.Found(cause.CertificateKeyMalformed.FixedBy("Use one from:\nkubeadm certs certificate-key"), v.Subject(),
			kubeadm.Refuses+err.Error())
	}
}

func (m *Model) checkNodeName(v document.Value) {
	if name := literal(v); name != "" && !kubeadm.IsNodeName(name) {
		m.own.Found(cause.NodeNameInvalid, v.Subject(), kubeadm.Refuses+kubeadm.NodeNameRule)
	}
}

func (m *Model) checkPort(v document.Value) {
	if _, err := strconv.ParseUint(literal(v), 0, 16); err != nil && literal(v) != "" {
		m.own.Found(cause.EndpointMalformed.FixedBy("Write a port such as 6443."), v.Subject(),
			kubeadm.Refuses+"it is not a port from 1 to 65535")
	}
}

func (m *Model) checkRun(at document.Value, run kubeadm.Run) {
	run.Phases = kubeadm.InitPhases
	for _, r := range run.Refusals() {
		m.own.Found(cause.ArgumentInvalid.FixedBy(r.Fix), at.Subject(), kubeadm.Refuses+r.Message)
	}
}
