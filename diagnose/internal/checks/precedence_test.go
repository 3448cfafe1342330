package checks_test

import (
	"testing"

	"github.com/kubejoin/kubejoin/internal/fact"
)

func TestWhichOfTwoSourcesIsBelieved(t *testing.T) {
	const clientCA = "authentication.x509.clientCAFile"
	lacksCA := func(path string) func(world) {
		return func(w world) {
			w.Given.CACertPath, w.m.MissingFiles = "/own/ca.crt", []string{clientCA}
			w.set(clientCA, path)
		}
	}
	judge(t, beforeJoin, []row{
		{"kubeadm writes the CA where the join says", lacksCA("/own/ca.crt"), "", ""},
		{"and then not at the usual place", lacksCA("/etc/kubernetes/pki/ca.crt"), "kubelet-config-invalid", ""},
		{"a setting that refuses cgroup v1", func(w world) { w.set("failCgroupV1", "true").m.Cgroups.Value.V2 = false },
			"cgroup-unsupported", "!/sys/fs/cgroup:"},
		{"the kubelet's release, not the cluster's", func(w world) {
			w.m.Kubelet.Value, w.m.Refusal = "v1.31.0", fact.Fact[string]{}
			w.set("featureGates.AppArmor", "true") // 1.34 has it no more
		}, "skip kubelet", ""},
	})
	judge(t, asNode, []row{{"the later of two complaints", func(w world) {
		gone(&w.subject.Node)
		w.earlier.Journal.Value = `"Unable to register node" err="older"` + "\n" + `"Unable to register node" err="newer"`
	}, "node-not-registered", "newer | !older"}})
}
