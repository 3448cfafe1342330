package discoverytest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"

	"github.com/kubejoin/kubejoin/discovery/discoverytest"
)

func TestAClientLearnsTheResources(t *testing.T) {
	client, err := discovery.NewDiscoveryClientForConfig(discoverytest.New(t).AdminConfig())
	require.NoError(t, err)
	_, lists, err := client.ServerGroupsAndResources()
	require.NoError(t, err)
	namespaced := map[string]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			namespaced[list.GroupVersion+" "+resource.Name] = resource.Namespaced
		}
	}
	assert.Subset(t, namespaced, map[string]bool{"v1 secrets": true, "v1 nodes": false,
		"rbac.authorization.k8s.io/v1 roles": true, "rbac.authorization.k8s.io/v1 clusterroles": false})
}
