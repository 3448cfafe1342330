package checks

import (
	"slices"
	"strings"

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
	always := func(g given) bool { return g.CoversJoin() }
	discovers := func(g given) bool { return g.CoversJoin() && !g.WithoutDiscovery }
	byToken := func(g given) bool { return discovers(g) && !g.ByFile }
	ofControlPlane := func(g given) bool { return g.CoversJoin() && g.ControlPlane }
	ofKubeadm := func(g given) bool { return g.CoversJoin() && !g.WithoutKubeadm }
	ofMachine := func(g given) bool { return g.Machine }
	ofKubelet := func(g given) bool { return g.CoversJoin() && g.Kubelet }
	return []step{
		{"parameters", func(g given) bool { return g.CoversJoin() && g.Join }, []check{{judge: parameters}}},
		{"endpoint", always, endpointChecks},
		{"admin-kubeconfig", func(g given) bool { return g.CoversJoin() && g.Admin }, []check{{judge: kubeconfig}}},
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
		{"earlier-join", func(g given) bool { return g.CoversJoin() && g.Machine }, onMachine(earlierChecks)},
		{"pods", nil, only(runsPods, podChecks...)},
		{"node", nil, only(hasNodeInQuestion, nodeChecks...)},
		{"nodes", nil, only(isAboutCluster, check{judge: stuckNodes})},
	}
}

func runsPods(s *snapshot.Snapshot) bool { return isNode(s) && s.Host.Value.Runtime.Name.OK() }

func hasNodeInQuestion(s *snapshot.Snapshot) bool { return s.Subject.Asked }

func isAboutCluster(s *snapshot.Snapshot) bool { return s.Given.Question == snapshot.AboutCluster }

// isOfMachine reports whether a check looks at nothing but the machine and what it was given.
func isOfMachine(check string) bool {
	return slices.Contains(
		[]string{"parameters", "programs", "container-runtime", "host", "kubelet", "pods"},
		stepName(check),
	)
}

// stepName returns the step of a check, such as "host" for "host/swap".
func stepName(check string) string {
	name, _, _ := strings.Cut(check, "/")
	return name
}

// stepIndex returns the place of a check's step, or -1.
func stepIndex(check string) int {
	return slices.IndexFunc(steps(), func(s step) bool { return s.name == stepName(check) })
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
