package diagnose

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func checkUnit(_ *evidence, f *host.Facts, v *verdict) {
	const fix = "Install kubeadm's drop-in, 10-kubeadm.conf, which comes with its package. Or remove the later drop-in " +
		"that replaces ExecStart."
	unit := f.Unit.Value
	switch {
	case unit.Masked:
		v.Error(kubejoin.CodeProgramMissing, quote.Text(unit.Source),
			"the kubelet's unit is masked, so kubeadm cannot start it", "Unmask it:\nsystemctl unmask kubelet")
	case errors.Is(f.Unit.Err, fs.ErrNotExist) && unit.Source != "":
		v.Error(kubejoin.CodeKubeletFlagInvalid, quote.Text(unit.Source),
			"the kubelet's unit requires this EnvironmentFile, which is not there",
			"Create the file, or put - before its path in the unit.")
	case !known(v, stepKubelet+"/unit", "the kubelet's systemd unit", f.Unit):
	case unit.Wrapped:
		v.Skip(stepKubelet+"/unit", "%s starts %s, whose flags for the kubelet cannot be seen", unit.Source,
			quote.Text(unit.Program))
	default:
		var lacking []string
		for _, name := range []string{"--bootstrap-kubeconfig", "--kubeconfig"} {
			if f.Settings.Get(name, "") == "" {
				lacking = append(lacking, name)
			}
		}
		if len(lacking) > 0 {
			v.Error(kubejoin.CodeKubeletFlagInvalid, unit.Source,
				"the kubelet's unit lacks "+strings.Join(lacking, " and ")+", so the kubelet never asks for its certificate", fix)
		}
	}
}

// checkKubelet believes the installed kubelet where it answers, and else our own rules.
func checkKubelet(e *evidence, f *host.Facts, v *verdict) {
	minor := cmp.Or(kubeadm.Minor(f.Kubelet.Value), e.objects.minor())
	flaws := f.Settings.Validation(minor)
	switch {
	case errors.Is(f.Refusal.Err, exec.ErrNotFound),
		!known(v, stepKubelet, "the kubelet's verdict on its flags", f.Refusal):
	case f.Refusal.Value == "":
		flaws = nil
		v.Saw(stepKubelet, "the installed kubelet accepts the flags and the configuration of this join")
	default:
		flaws = nil
		set := blame(f)
		code, fix := kubeletFix(set)
		if set.Source == "" && strings.Contains(f.Refusal.Value, "kubelet flag") {
			code, fix, set.Source = kubejoin.CodeKubeletFlagInvalid, "Correct or remove that flag.",
				cmp.Or(f.Unit.Value.Source, "the kubelet's flags")
		}
		v.Error(code, cmp.Or(set.Source, "ConfigMap kube-system/kubelet-config"),
			"the kubelet exits at start: "+quote.Text(f.Refusal.Value), fix)
	}
	reportKubeletFlaws(v, append(flaws, f.Settings.Startup(minor)...))
	if !e.knowsKubeletConfig() {
		v.Skip(stepKubelet+"/configuration", "kubelet-config could not be read")
	}
	for _, field := range f.MissingFiles {
		set := f.Settings[field]
		code, fix := kubeletFix(set)
		switch message := quote.Value(set.Value) + " is not on this machine, so "; {
		case field == "resolvConf":
			v.Warn(kubejoin.CodeKubeletConfigInvalid, set.Source, message+"the node joins, and no Pod starts",
				"Create that file, or give the kubelet --resolv-conf=/etc/resolv.conf.")
		case set.Value != cmp.Or(e.Join.CACertPath, host.CACert): // kubeadm writes that one
			v.Error(code, set.Source, message+"the kubelet exits at start", "Put the file there. Or else: "+fix)
		}
	}
	checkKubeletRegisters(e, v, f.Settings)
	nodeIP := f.Settings["--node-ip"]
	for text := range strings.SplitSeq(nodeIP.Value, ",") {
		if addr, err := netip.ParseAddr(text); err == nil && addr.IsGlobalUnicast() && f.Addresses.Err == nil &&
			!e.isOwnAddress(text) {
			v.Warn(kubejoin.CodeNodeIPInvalid, nodeIP.Source, addr.String()+
				" is not an address of this machine, so the Node gets no address", "Give one of this machine's addresses.")
		}
	}
	if failure := e.machine.viaProxy; failure != nil {
		v.Error(kubejoin.CodeProxyRefused, e.machine.proxy.Source, "the kubelet's unit sets a proxy, and "+failure.Text,
			"Add the API server's address to NO_PROXY there.")
	}
}

// blame returns the setting that the kubelet's refusal names.
func blame(f *host.Facts) (blamed kubelet.Setting) {
	said, _, _ := strings.Cut(f.Refusal.Value, "--node-labels in the") // what follows lists the labels that are allowed
	best := 0
	consider := func(name string, weight int, set kubelet.Setting) {
		whole := regexp.MustCompile(`(?i)(\A|[^\w-])` + regexp.QuoteMeta(name) + `(\z|[^\w-])`)
		if score := weight + len(name); len(name) > 2 && score > best && whole.MatchString(said) {
			blamed, best = set, score
		}
	}
	for _, field := range slices.Sorted(maps.Keys(f.Settings)) {
		set := f.Settings[field]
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
