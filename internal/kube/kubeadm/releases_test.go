package kubeadm

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatDiffersByRelease(t *testing.T) {
	for minor, want := range map[int]string{ // it reads v1beta2 and v1beta4, takes a file of v1beta4, and has two gates
		0: "false true true true false", 25: "true false false false false", 28: "false true false true false",
		31: "false true true true false", 34: "false true true false false", 35: "false true true false true",
	} {
		assert.Equal(t, want, fmt.Sprint(Reads(minor, "v1beta2"), Reads(minor, "v1beta4"), TakesFile(minor, "v1beta4"),
			HasGate(minor, "EtcdLearnerMode"), HasGate(minor, "Moon")), minor)
	}
	assert.True(t, TakesFile(30, "v1beta3") && !SortsArguments("") && SortsArguments("v1.31.0") && !SortsArguments("1.37"))
	assert.True(t, IsAbsolute("/a") && IsAbsolute(`\a`) && IsAbsolute("C:a") && !IsAbsolute("a/b"))
}

func TestWhatARunRefuses(t *testing.T) {
	for i, c := range []struct {
		run     Run
		refused bool
	}{
		{Run{IgnoredChecks: []string{"All", "Swap"}}, true}, {Run{IgnoredChecks: []string{"all,all"}}, false},
		{Run{IgnoredChecks: []string{"all", "{{ more }}"}}, false}, {Run{SkippedPhases: []string{"preflight/a"}}, true},
		{Run{SkippedPhases: []string{"", "preflight", "certs", "certs/ca"}}, false},
		{Run{PullPolicy: "never"}, true}, {Run{PullPolicy: "{{ policy }}"}, false},
	} {
		c.run.Phases = InitPhases
		assert.Equal(t, c.refused, len(c.run.Refusals()) > 0, i)
	}
}

func TestWhatAJoinCannotDecode(t *testing.T) {
	const ofCluster, ofKubelet = "apiVersion: kubeadm.k8s.io/v1beta4\n", "apiVersion: kubelet.config.k8s.io/v1beta1\n"
	for _, c := range []struct {
		stored     Stored
		text, want string
	}{
		{StoredCluster, ofCluster, "<nil>"},
		{StoredCluster, "kind: ClusterConfiguration", "lacks its apiVersion"},
		{StoredCluster, "apiVersion: a/v1beta4", "does not read"},
		{StoredCluster, "apiVersion: kubeadm.k8s.io/v1", "does not read"},
		{StoredCluster, ofCluster + "kind: Other", "is not ClusterConfiguration"},
		{StoredCluster, ofCluster + "networking: []", "networking must be a map"},
		{StoredKubelet, ofKubelet, "lacks its apiVersion or its kind"},
		{StoredKubelet, "apiVersion: a/v1\nkind: Other", "<nil>"},
		{StoredKubelet, "apiVersion: kubelet.config.k8s.io/v1beta2\nkind: Other", "does not read"},
		{StoredKubelet, ofKubelet + "kind: KubeletConfiguration\nmaxPods: a", "maxPods must be a whole number"},
	} {
		_, err := c.stored.Decode(map[string]string{c.stored.Key: c.text})
		assert.Contains(t, fmt.Sprint(err), c.want, c.text)
	}
	_, err := StoredProxy.Decode(nil)
	assert.ErrorContains(t, err, "lacks the key config.conf")
}
