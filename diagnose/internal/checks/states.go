package checks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
)

// The states of a step, of which a later one outranks an earlier. They are the values of diagnose.State.
const (
	NotCovered = "not-covered"
	Passed     = "passed"
	Skipped    = "skipped"
	Warned     = "warned"
	Broke      = "broke"
)

// failedStep has the codes that say that a step has failed, whichever check has seen that.
var failedStep = map[kubejoin.Code]string{
	kubejoin.CodeRuntimeUnreachable:     "container-runtime",
	kubejoin.CodeKubeletNotRunning:      "kubelet",
	kubejoin.CodeKubeletConfigInvalid:   "kubelet",
	kubejoin.CodeKubeletFlagInvalid:     "kubelet",
	kubejoin.CodeControlPlaneNotRunning: "control-plane",
}

// States returns the state of each step of which a report says anything.
func States(report kubejoin.Report) map[string]string {
	states := map[string]string{}
	set := func(check, state string) {
		name := stepName(check)
		if name == "join" { // as package joinconfig calls it
			name = "parameters"
		}
		if states[name] != Broke {
			states[name] = state
		}
	}
	for _, left := range report.NotCovered {
		set(left.Check, NotCovered)
	}
	for _, observation := range report.Checked {
		set(observation.Check, Passed)
	}
	for _, skip := range report.Skipped {
		set(skip.Check, Skipped)
	}
	for _, f := range report.Findings {
		check := cmp.Or(f.Check, stepOf(f.Code))
		switch f.Severity {
		case kubejoin.Warning:
			set(check, Warned)
		case kubejoin.Error:
			set(check, Broke)
			if step := failedStep[f.Code]; states[step] == Passed {
				states[step] = Broke
			}
		}
	}
	return states
}

// stepOf places a finding that names no check, such as one of a stored report, by how its code begins.
func stepOf(code kubejoin.Code) string {
	for line := range strings.Lines(`parameters join-command- join-params- endpoint-malformed ca-pin-malformed ca-pinning-
		parameters certificate-key-malformed certificate-key-unused discovery-file- unknown-field
		endpoint endpoint- proxy- api-server-
		admin-kubeconfig kubeconfig- credential-
		server-identity cluster-info-ca- clock- serving-cert- ca-pin-
		advertised-server advertised- cluster-info-loopback
		cluster-info cluster-info- anonymous-
		permissions join-permission- permission- token-cleaner-
		token token-
		controller-manager argument- range- node-mask- signer-disabled pod-range-exhausted controller-
		signature signature- signer- admission-
		configuration join-config-
		node-name node-name-invalid node-name-taken provider-id-
		control-plane control-plane- kubeadm-certs- certificate-key- advertise-address-
		etcd etcd-
		programs program- version-
		container-runtime runtime- cgroup-driver-
		host swap- cgroup- kernel- port- host-limit-
		kubelet kubelet- node-ip-
		certificate-issuance csr- join-blocked- node-certificate-missing
		earlier-join leftover- node-already-
		registration node-`) {
		words := strings.Fields(line)
		if slices.ContainsFunc(words[1:], func(start string) bool { return strings.HasPrefix(string(code), start) }) {
			return words[0]
		}
	}
	return ""
}
