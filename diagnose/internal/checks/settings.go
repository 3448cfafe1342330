package checks

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// The checks of the kubelet's flags and configuration on a machine.

// kubeletVerdict believes the installed kubelet where it answers, and else our own rules.
func kubeletVerdict(s *snapshot.Snapshot) (o outcome) {
	machine := s.Host.Value
	settings, refusal := machine.Settings, machine.Refusal
	release := cmp.Or(kubeadm.Minor(machine.Kubelet.Value), minor(s))
	switch {
	case !refusal.Asked: // there is no kubelet to ask
		o = found(kubeletFlaws(settings.Validation(release))...)
	case !refusal.OK():
		o = found(kubeletFlaws(settings.Validation(release))...)
		o.lacks = needs{"the kubelet's verdict on its flags": refusal}
	case refusal.Value == "":
		o = saw("the installed kubelet accepts its flags and its configuration")
	default:
		c, place := refusedSetting(s)
		o = found(c.At(place, "the kubelet exits at start: %s", quote.Text(refusal.Value)))
	}
	o.findings = slices.Concat(o.findings, kubeletFlaws(settings.Startup(release)), kubeletRegisters(s, settings))
	return o
}

var flagError = regexp.MustCompile(`kubelet flag|unknown command`)

// refusedSetting returns the cause of the installed kubelet's refusal, and where the setting stands.
func refusedSetting(s *snapshot.Snapshot) (c cause.Cause, place string) {
	machine := s.Host.Value
	set := blame(machine.Settings, machine.Refusal.Value)
	switch {
	case machine.RefusedWord != "", set.Source == "" && flagError.MatchString(machine.Refusal.Value):
		return cause.KubeletFlagInvalid, cmp.Or(machine.RefusedWord, machine.Unit.Value.Source, "the kubelet's flags")
	case isNode(s) && set.Flag == "":
		return cause.KubeletConfigRefused, cmp.Or(set.Source, machine.KubeletConfig())
	}
	return causeOf(set), cmp.Or(set.Source, "ConfigMap kube-system/kubelet-config")
}

// kubeletFiles finds settings that name what this machine does not have.
func kubeletFiles(s *snapshot.Snapshot) (o outcome) {
	machine := s.Host.Value
	if toJoin(s) && s.Given.CoversJoin() {
		o.lacks = needs{"kubelet-config": s.Kubelet}
	}
	for _, field := range machine.MissingFiles {
		if f, matters := missingFile(s, field); matters {
			o.findings = append(o.findings, f)
		}
	}
	nodeIP := machine.Settings["--node-ip"]
	for text := range strings.SplitSeq(nodeIP.Value, ",") {
		addr, err := netip.ParseAddr(text)
		if err == nil && addr.IsGlobalUnicast() && machine.Addresses.OK() && !isOwnAddress(s, text) {
			o.findings = append(o.findings, cause.NodeIPInvalid.As(kubejoin.Warning).At(nodeIP.Source,
				"%s is not an address of this machine, so the Node gets no address", addr))
		}
	}
	return o
}

func missingFile(s *snapshot.Snapshot, field string) (f finding, matters bool) {
	machine := s.Host.Value
	set := machine.Settings[field]
	switch {
	case field == "resolvConf":
		return missingResolvConf(s), true
	case isNode(s) && field == "authentication.x509.clientCAFile" && machine.State.Has(host.KubeletConf):
		return cause.CAFileLost.At(quote.Text(set.Value), "it is not there, so the kubelet exits at start"), true
	case set.Value == cmp.Or(s.Given.CACertPath, host.CACert): // kubeadm writes that one
		return finding{}, false
	}
	c := cause.KubeletFileMissing
	if set.Flag != "" {
		c = cause.FlagFileMissing
	}
	return c.At(set.Source, "%s is not on this machine, so the kubelet exits at start", quote.Value(set.Value)), true
}

func missingResolvConf(s *snapshot.Snapshot) finding {
	machine := s.Host.Value
	file, target := machine.ResolvConf(), machine.ResolvConfLink
	c, problem := cause.ResolvConfMissing, "is not on this machine"
	if target != "" {
		c, problem = cause.ResolvConfDangling.With(
			cause.File,
			quote.Text(file),
		), "is a link to "+quote.Text(
			target,
		)+", which is not there"
	}
	if machine.HasResolved && strings.HasPrefix(cmp.Or(target, file), "/run/systemd/resolve/") {
		c = cause.ResolvedStopped
	}
	return c.ErrorIf(isNode(s) && s.Given.Question == snapshot.AboutMachine).At(
		cmp.Or(machine.Settings["resolvConf"].Source, file),
		"%s %s, so the node joins, and no Pod starts", quote.Value(file), problem)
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
