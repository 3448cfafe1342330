package checks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
)

// A step is one stage of a join, and the checks that look at it.
type step struct {
	name string
	// applies is nil for a step that is shown only where its checks have something to say.
	applies func(snapshot.Given) bool
	checks  []check
}

func steps() []step {
	type given = snapshot.Given
	always := func(g given) bool { return g.Cluster }
	discovers := func(g given) bool { return g.Cluster && !g.WithoutDiscovery }
	byToken := func(g given) bool { return discovers(g) && !g.ByFile }
	ofControlPlane := func(g given) bool { return g.Cluster && g.ControlPlane }
	ofKubeadm := func(g given) bool { return g.Cluster && !g.WithoutKubeadm }
	ofMachine := func(g given) bool { return g.Machine }
	ofKubelet := func(g given) bool { return g.Cluster && g.Kubelet }
	return []step{
		{"parameters", func(g given) bool { return g.Cluster && g.Join }, []check{{judge: parameters}}},
		{"endpoint", always, endpointChecks},
		{"admin-kubeconfig", func(g given) bool { return g.Cluster && g.Admin }, []check{{judge: kubeconfig}}},
		{"cluster-info", discovers, clusterInfoChecks},
		{"server-identity", always, identityChecks},
		{"token", always, tokenChecks},
		{"controller-manager", always, managerChecks},
		{"signature", byToken, signatureChecks},
		{"advertised-server", byToken, []check{{judge: advertisedServer}}},
		{"permissions", always, permissionChecks},
		{"configuration", ofKubeadm, configurationChecks},
		{"node-name", func(g given) bool { return g.NodeName != "" && ofKubeadm(g) }, []check{{judge: nodeName}}},
		{"control-plane", ofControlPlane, controlPlaneChecks},
		{"etcd", ofControlPlane, []check{{judge: etcdMembers}}},
		{"programs", ofMachine, onMachine(programChecks)},
		{"container-runtime", ofMachine, onMachine(runtimeChecks)},
		{"host", ofMachine, onMachine(hostChecks)},
		{"kubelet", ofMachine, onMachine(kubeletChecks)},
		{"certificate-issuance", ofKubelet, certificateChecks},
		{"registration", ofKubelet, []check{{judge: registration}}},
		{"earlier-join", func(g given) bool { return g.Cluster && g.Machine }, onMachine(earlierChecks)},
		{"pods", nil, only(func(s *snapshot.Snapshot) bool { return isNode(s) && s.Host.Value.Runtime.Name.OK() }, podChecks...)},
		{"node", nil, only(func(s *snapshot.Snapshot) bool { return s.Subject.Asked }, nodeChecks...)},
		{
			"nodes",
			nil,
			only(func(s *snapshot.Snapshot) bool { return s.Given.AnyNode && !s.Given.Join && s.Given.Node == "" }, check{judge: stuckNodes}),
		},
	}
}

// Steps returns the names of the steps of a join, in order, and of any others that are wanted.
func Steps(given snapshot.Given, others ...string) (names []string) {
	for _, s := range steps() {
		if s.applies != nil && s.applies(given) || slices.Contains(others, s.name) {
			names = append(names, s.name)
		}
	}
	return names
}

// IsOptional reports whether a step is shown wherever a report has anything of it.
func IsOptional(name string) bool {
	return slices.ContainsFunc(steps(), func(s step) bool { return s.name == name && s.applies == nil })
}

// State is how far a step got. Package diagnose exports its values.
type State string

// The states, of which a later one outranks an earlier.
const (
	NotCovered State = "not-covered"
	Passed     State = "passed"
	Skipped    State = "skipped"
	Warned     State = "warned"
	Broke      State = "broke"
)

// States returns the state of each step of which a report says anything.
func States(report kubejoin.Report) map[string]State {
	states := map[string]State{}
	set := func(check string, state State) {
		if name, _, _ := strings.Cut(check, "/"); name == "join" { // as package joinconfig calls it
			states["parameters"] = state
		} else if states[name] != Broke {
			states[name] = state
		}
	}
	for _, left := range report.NotCovered {
		set(left.Check, NotCovered)
	}
	for _, seen := range report.Checked {
		set(seen.Check, Passed)
	}
	for _, skip := range report.Skipped {
		set(skip.Check, Skipped)
	}
	for _, f := range report.Findings {
		if f.Severity > kubejoin.Info {
			set(cmp.Or(f.Check, stepOf(f.Code)),
				map[kubejoin.Severity]State{kubejoin.Warning: Warned, kubejoin.Error: Broke}[f.Severity])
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
