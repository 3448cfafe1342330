package checks

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var kubeletChecks = []check{
	{part: "unit", judge: unit},
	{judge: kubeletVerdict},
	{part: "configuration", judge: kubeletFiles},
}

func unit(s *seen) outcome {
	m := s.Host.Value
	switch u := m.Unit.Value; {
	case u.Masked:
		return found(cause.UnitMasked.At(quote.Text(u.Source), "the kubelet's unit is masked, so kubeadm cannot start it"))
	case m.Unit.Absent() && u.Source != "":
		return found(cause.KubeletFlagInvalid.FixedBy("Create the file, or put - before its path in the unit.").At(
			quote.Text(u.Source), "the kubelet's unit requires this EnvironmentFile, which is not there"))
	case !m.Unit.OK():
		return unsure("the kubelet's systemd unit could not be read: %s", m.Unit.Failure.Text)
	case u.Wrapped:
		return unsure("%s starts %s, whose flags for the kubelet cannot be seen", u.Source, quote.Text(u.Program))
	case m.Settings.Get("--bootstrap-kubeconfig", "") == "" || m.Settings.Get("--kubeconfig", "") == "":
		return found(cause.BootstrapFlagsMissing.At(u.Source,
			"the kubelet's unit lacks --bootstrap-kubeconfig or --kubeconfig, so the kubelet never asks for its certificate"))
	case s.ViaProxy != nil:
		return found(cause.ProxyRefused.FixedBy("Add the API server's address to NO_PROXY there.").At(u.ProxySource,
			"the kubelet's unit sets a proxy, and %s", s.ViaProxy.Text))
	}
	return outcome{}
}

// kubeletVerdict believes the installed kubelet where it answers, and else our own rules.
func kubeletVerdict(s *seen) (o outcome) {
	m := s.Host.Value
	release := cmp.Or(kubeadm.Minor(m.Kubelet.Value), minor(s))
	switch set := blame(m.Settings, m.Refusal.Value); {
	case !m.Refusal.OK():
		o = outcome{findings: kubeletFlaws(m.Settings.Validation(release)), lacks: needs{"the kubelet's verdict on its flags": m.Refusal}}
	case m.Refusal.Value == "":
		o = saw("the installed kubelet accepts the flags and the configuration of this join")
	case set.Source == "" && strings.Contains(m.Refusal.Value, "kubelet flag"):
		o = found(cause.KubeletFlagInvalid.At(cmp.Or(m.Unit.Value.Source, "the kubelet's flags"),
			"the kubelet exits at start: %s", quote.Text(m.Refusal.Value)))
	default:
		o = found(causeOf(set).At(cmp.Or(set.Source, "ConfigMap kube-system/kubelet-config"),
			"the kubelet exits at start: %s", quote.Text(m.Refusal.Value)))
	}
	o.findings = slices.Concat(o.findings, kubeletFlaws(m.Settings.Startup(release)), kubeletRegisters(s, m.Settings))
	return o
}

// kubeletFiles finds settings that name what this machine does not have.
func kubeletFiles(s *seen) outcome {
	m, o := s.Host.Value, outcome{lacks: needs{"kubelet-config": s.Kubelet}}
	for _, field := range m.MissingFiles {
		switch set := m.Settings[field]; {
		case field == "resolvConf":
			o.findings = append(o.findings, cause.ResolvConfMissing.As(kubejoin.Warning).At(set.Source,
				"%s is not on this machine, so the node joins, and no Pod starts", quote.Value(set.Value)))
		case set.Value != cmp.Or(s.Given.CACertPath, host.CACert): // kubeadm writes that one
			o.findings = append(o.findings, causeOf(set).FixedBy(cause.KubeletFileMissing.Fix).At(set.Source,
				"%s is not on this machine, so the kubelet exits at start", quote.Value(set.Value)))
		}
	}
	for text := range strings.SplitSeq(m.Settings["--node-ip"].Value, ",") {
		if addr, err := netip.ParseAddr(text); err == nil && addr.IsGlobalUnicast() && m.Addresses.OK() && !isOwnAddress(s, text) {
			o.findings = append(o.findings, cause.NodeIPInvalid.As(kubejoin.Warning).At(m.Settings["--node-ip"].Source,
				"%s is not an address of this machine, so the Node gets no address", addr))
		}
	}
	return o
}

// blame returns the setting that the kubelet's refusal names.
func blame(settings kubelet.Settings, refusal string) (blamed kubelet.Setting) {
	said, _, _ := strings.Cut(refusal, "--node-labels in the") // what follows lists the labels that are allowed
	best := 0
	consider := func(name string, weight int, set kubelet.Setting) {
		whole := regexp.MustCompile(`(?i)(\A|[^\w-])` + regexp.QuoteMeta(name) + `(\z|[^\w-])`)
		if score := weight + len(name); len(name) > 2 && score > best && whole.MatchString(said) {
			blamed, best = set, score
		}
	}
	for _, field := range slices.Sorted(maps.Keys(settings)) {
		set := settings[field]
		parent, key, isEntry := strings.Cut(field, ".")
		switch {
		case parent == "featureGates" || parent == "--node-labels":
			consider(key, 100, set)
		case set.Flag != "":
			consider("--"+set.Flag, 0, set)
		case field != "kind" && field != "apiVersion" && set.Value != "0s":
			consider(field, 0, set)
			if isEntry {
				consider(key, 0, set)
			}
		}
	}
	return blamed
}
