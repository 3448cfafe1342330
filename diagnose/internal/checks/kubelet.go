package checks

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var kubeletChecks = []check{
	{part: "unit", judge: unit},
	{
		part: "patches",
		when: func(s *snapshot.Snapshot) bool { return s.Host.Value.BadPatch != host.Flaw{} },
		judge: func(s *snapshot.Snapshot) outcome {
			flaw := s.Host.Value.BadPatch
			return found(cause.PatchInvalid.At(quote.Text(flaw.Place), "kubeadm stops at these patches: %s", flaw.Problem))
		},
	},
	{
		when:  func(s *snapshot.Snapshot) bool { return asked(s) && (toJoin(s) || s.Host.Value.State.Configured) },
		judge: kubeletVerdict,
	},
	{part: "configuration", judge: kubeletFiles},
	{part: "journal", when: func(s *snapshot.Snapshot) bool { return isNode(s) }, judge: kubeletState},
}

func unit(s *snapshot.Snapshot) outcome {
	m := s.Host.Value
	switch u := m.Unit.Value; {
	case u.Masked && isNode(s):
		return found(cause.UnitMasked.FixedBy(cause.UnitMasked.Fix+"\nsystemctl enable --now kubelet").
			At(quote.Text(u.Source), "the kubelet's unit is masked, so it does not start"))
	case u.Masked:
		return found(cause.UnitMasked.At(quote.Text(u.Source), "the kubelet's unit is masked, so kubeadm cannot start it"))
	case u.Flaw.Place != "" && m.Kubelet.Absent(): // its package brings the unit
	case u.Flaw.Place != "" && u.Source == "" && !strings.Contains(u.Flaw.Place, "/"):
		return found(cause.UnitMissing.At(u.Flaw.Place, "%s", u.Flaw.Problem))
	case u.Flaw.Place != "":
		return found(cause.KubeletUnitInvalid.At(u.Flaw.Place, "systemd cannot start the kubelet: %s", u.Flaw.Problem))
	case !m.Unit.OK():
		return unsure("the kubelet's systemd unit could not be read: %s", m.Unit.Failure.Text)
	case u.Wrapped:
		return unsure("%s starts %s, whose flags for the kubelet cannot be seen", u.Source, quote.Text(u.Program))
	case m.Settings.Get("--bootstrap-kubeconfig", "") == "" && !m.State.Certificate.OK() ||
		m.Settings.Get("--kubeconfig", "") == "":
		return found(cause.BootstrapFlagsMissing.At(u.Source,
			"the kubelet's unit lacks --bootstrap-kubeconfig or --kubeconfig, so the kubelet never asks for its certificate"))
	case toJoin(s) && (m.Settings["--kubeconfig"].Value != host.KubeletConf ||
		m.Settings.Get("--bootstrap-kubeconfig", host.BootstrapConf) != host.BootstrapConf):
		return found(cause.KubeconfigElsewhere.At(m.Settings["--kubeconfig"].Source, "%s, so kubeadm waits in vain",
			cause.KubeconfigElsewhere.Means))
	case s.ViaProxy != nil:
		return found(cause.ProxyRefused.FixedBy("Add the API server's address to NO_PROXY there.").At(u.ProxySource,
			"the kubelet's unit sets a proxy, and %s", s.ViaProxy.Text))
	case u.Disabled && m.State.Running:
		return found(cause.KubeletInactive.As(kubejoin.Warning).
			At("kubelet.service", "it is not enabled, so it does not start after a reboot"))
	}
	return outcome{}
}

var flagError = regexp.MustCompile(`kubelet flag|unknown command`)

const correctAndRestart = "Correct what its line names: on this machine, in the kubelet's flags, or in " +
	host.ConfigFile + " and kubelet-config. Then start it again:\nsystemctl restart kubelet"

// kubeletVerdict believes the installed kubelet where it answers, and else our own rules.
func kubeletVerdict(s *snapshot.Snapshot) (o outcome) {
	m := s.Host.Value
	release := cmp.Or(kubeadm.Minor(m.Kubelet.Value), minor(s))
	switch set := blame(m.Settings, m.Refusal.Value); {
	case !m.Refusal.Asked: // there is no kubelet to ask
		o.findings = kubeletFlaws(m.Settings.Validation(release))
	case !m.Refusal.OK():
		o = outcome{
			findings: kubeletFlaws(m.Settings.Validation(release)),
			lacks:    needs{"the kubelet's verdict on its flags": m.Refusal},
		}
	case m.Refusal.Value == "":
		o = saw("the installed kubelet accepts its flags and its configuration")
	case m.RefusedWord != "", set.Source == "" && flagError.MatchString(m.Refusal.Value):
		o = found(cause.KubeletFlagInvalid.At(cmp.Or(m.RefusedWord, m.Unit.Value.Source, "the kubelet's flags"),
			"the kubelet exits at start: %s", quote.Text(m.Refusal.Value)))
	case isNode(s) && set.Flag == "":
		o = found(cause.KubeletConfigInvalid.FixedBy(correctAndRestart).At(cmp.Or(set.Source,
			m.Settings.Get("--config", host.ConfigFile)), "the kubelet exits at start: %s", quote.Text(m.Refusal.Value)))
	default:
		o = found(causeOf(set).At(cmp.Or(set.Source, "ConfigMap kube-system/kubelet-config"),
			"the kubelet exits at start: %s", quote.Text(m.Refusal.Value)))
	}
	o.findings = slices.Concat(o.findings, kubeletFlaws(m.Settings.Startup(release)), kubeletRegisters(s, m.Settings))
	return o
}

// kubeletFiles finds settings that name what this machine does not have.
func kubeletFiles(s *snapshot.Snapshot) outcome {
	m, o := s.Host.Value, outcome{}
	if toJoin(s) && s.Given.Cluster {
		o.lacks = needs{"kubelet-config": s.Kubelet}
	}
	for _, field := range m.MissingFiles {
		switch set := m.Settings[field]; {
		case field == "resolvConf":
			o.findings = append(o.findings, cause.ResolvConfMissing.ErrorIf(isNode(s) && s.Given.Bare).At(set.Source,
				"%s is not on this machine, so the node joins, and no Pod starts", quote.Value(set.Value)))
		case isNode(s) && set.Value == host.CACert && m.State.Has(host.KubeletConf):
			o.findings = append(o.findings, cause.KubeletFileMissing.FixedBy("Copy it from any other node. Then:\n"+
				"systemctl restart kubelet").At(host.CACert, "it is not there, so the kubelet exits at start"))
		case set.Value != cmp.Or(s.Given.CACertPath, host.CACert): // kubeadm writes that one
			o.findings = append(o.findings, causeOf(set).FixedBy(cause.KubeletFileMissing.Fix).At(set.Source,
				"%s is not on this machine, so the kubelet exits at start", quote.Value(set.Value)))
		}
	}
	for text := range strings.SplitSeq(m.Settings["--node-ip"].Value, ",") {
		addr, err := netip.ParseAddr(text)
		if err == nil && addr.IsGlobalUnicast() && m.Addresses.OK() && !isOwnAddress(s, text) {
			o.findings = append(o.findings, cause.NodeIPInvalid.As(kubejoin.Warning).At(m.Settings["--node-ip"].Source,
				"%s is not an address of this machine, so the Node gets no address", addr))
		}
	}
	return o
}

// kubeletState says whether a node's kubelet runs, and else what it last said.
func kubeletState(s *snapshot.Snapshot) outcome {
	e := s.Host.Value.State
	f, named, mayBeMended := ofJournal(s)
	switch {
	case named && !mayBeMended:
		return outcome{fromLogs: []finding{f}}
	case e.Running:
		return outcome{saw: "its unit is active", lacks: needs{"the kubelet's journal": e.Journal}}
	case !e.Configured && e.Has(host.KubeletConf) && e.Certificate.OK():
		return found(cause.NodeFileLost.At(host.ConfigFile, "it is not there, so the kubelet exits at start"))
	case !e.Configured:
		return found(cause.JoinFailed.FixedBy("Diagnose again with the arguments of the join, or explain kubeadm's output: "+
			"kubejoin explain FILE").At(host.ConfigFile, "it is not there, so kubeadm stopped before it started the kubelet"))
	case (e.Joining || named) && e.Age < startUp: // at a boot, its first start may come before the runtime's
		return waiting("the kubelet to start")
	case e.Certificate.Failure != nil && strings.Contains(e.Journal.Value, "existing bootstrap client config"):
		return found(cause.NodeCertificateLost.At(quote.Text(e.CertificateFile), "%s: %s", cause.NodeCertificateLost.Means,
			e.Certificate.Failure.Text))
	case named:
		return outcome{fallbacks: []finding{cause.KubeletStopped.FixedBy(correctAndRestart).At(f.Subject, "%s", f.Message)}}
	case s.Subject.Failure != nil && e.Certificate.OK():
		return found(cause.NodeFileLost.At(s.Host.Value.Settings.Get("--kubeconfig", host.KubeletConf), "%s",
			s.Subject.Failure.Text))
	case s.Host.Value.Unit.Value.Disabled:
		return outcome{fallbacks: []finding{cause.KubeletInactive.At("kubelet.service", "it is neither running nor enabled")}}
	}
	return outcome{
		fallbacks: []finding{cause.KubeletInactive.At("kubelet.service", "it is not running, and its journal names no cause")},
	}
}

// What other checks see as it is now, whatever a log says of the past: always, and where the programs were asked.
var (
	seenNow = cause.Codes{kubejoin.CodeSwapEnabled, kubejoin.CodeRuntimeUnreachable, kubejoin.CodeRuntimeCRIUnavailable,
		kubejoin.CodePortInUse, kubejoin.CodeTokenRejected, kubejoin.CodeProxyRefused, kubejoin.CodeNodeNameMismatch,
		kubejoin.CodeKubeletUnitInvalid, kubejoin.CodeImageUnavailable, kubejoin.CodeSystemPodFailed,
		kubejoin.CodeCNIConfigMissing, kubejoin.CodeCNIPluginMissing, kubejoin.CodeEndpointUnreachable,
		kubejoin.CodeNodeCertificateRejected, kubejoin.CodeCgroupDriverMismatch}
	askedNow = cause.Codes{kubejoin.CodeKubeletFlagInvalid, kubejoin.CodeNodeIPInvalid, kubejoin.CodeKernelSettingMissing}
)

// ofJournal returns the cause that the kubelet's latest start shows. A kubelet that has its Node has none. One that
// another check would see too may have been mended since, and is returned only if the kubelet ended with it.
func ofJournal(s *snapshot.Snapshot) (f finding, named, mayBeMended bool) {
	e := s.Host.Value.State
	if e.Running && !e.Restarted && isReady(s) && e.Age > startUp {
		return f, false, false
	}
	// A kubelet logs that symptom only with its cause, which is a denial.
	f, named = explain(e.Journal.Value, kubejoin.CodeCSRNotAutoApproved)
	if f.Subject = "journalctl -u kubelet"; f.Code == kubejoin.CodeKubeletNotRunning { // a log's fix leads here
		f.Fix, f.Symptom = correctAndRestart, true
	}
	isStillSo := isNode(s) && strings.Contains(e.Journal.Value, "is not allowed to set")
	mayBeMended = slices.Contains(seenNow, f.Code) || asked(s) && slices.Contains(askedNow, f.Code) && !isStillSo
	return f, named && (!mayBeMended || !e.Running && exits(e.Journal.Value)), mayBeMended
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
