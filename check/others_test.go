package check_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/check"
	"github.com/kubejoin/kubejoin/rbac"
)

func TestRBACWithoutDiscovery(t *testing.T) {
	files := []check.File{{Name: "rbac.yaml", Data: rbac.Objects(rbac.NodeCSR()...).YAML()}}
	for _, without := range []bool{false, true} {
		report, err := check.Files(t.Context(), files, check.Options{WithoutKubeadm: !without, WithoutDiscovery: without})
		require.NoError(t, err)
		assert.Equal(t, without, report.Err() == nil, report)
	}
}

func TestRBACWithoutKubeadm(t *testing.T) {
	const group = "system:bootstrappers:agents"
	var manifests []byte
	for _, object := range rbac.Objects(append(rbac.Discovery(), rbac.NodeCSR(group)...)...).Objects() {
		text, err := yaml.Marshal(object)
		require.NoError(t, err)
		manifests = append(append(manifests, "---\n"...), text...)
	}
	own := []rbac.Expectation{
		{Name: "pods", Identity: rbac.Anonymous(), Actions: []rbac.Action{{Verb: "list", Resource: "pods"}}},
	}
	for name, c := range map[string]struct {
		options check.Options
		fails   bool
	}{
		"with kubeadm":        {check.Options{Groups: []string{group}}, true},
		"without":             {check.Options{WithoutKubeadm: true}, false},
		"for another group":   {check.Options{WithoutKubeadm: true, Groups: []string{group + "2"}}, true},
		"with an expectation": {check.Options{WithoutKubeadm: true, Expectations: own}, true},
	} {
		report, err := check.Files(t.Context(), []check.File{{Name: "rbac.yaml", Data: manifests}}, c.options)
		require.NoError(t, err)
		assert.Equal(t, c.fails, report.Err() != nil, "%s: %v", name, report)
	}
}
