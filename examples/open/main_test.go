package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
)

func TestPlan(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, plan(&out, dualstack.Network{
		PodSubnet: "10.244.0.0/16,fd00:244::/56", ServiceSubnet: "10.96.0.0/16,fd00:96::/112",
	}))
	assert.Contains(t, out.String(), "--node-cidr-mask-size-ipv4=24 --node-cidr-mask-size-ipv6=64")
	assert.ErrorContains(t, plan(&out, dualstack.Network{PodSubnet: "fd00:244::/56", ServiceSubnet: "fd00:96::/64"}),
		"service-range-size")
}

func TestOpenPrintsACommandThatWorks(t *testing.T) {
	cluster := discoverytest.New(t, discoverytest.WithClientset(fake.NewClientset()))
	network := dualstack.Network{KubernetesVersion: "v1.34.3"}
	var first, second bytes.Buffer
	require.NoError(t, open(t.Context(), &first, cluster.AdminConfig(), network))
	require.NoError(t, open(t.Context(), &second, cluster.AdminConfig(), network))
	assert.Equal(t, first.String(), second.String())

	params, report, err := joinconfig.Parse(first.Bytes())
	require.NoError(t, err)
	require.Empty(t, report.Findings)
	result, err := discovery.DiscoverOnce(t.Context(), params.DiscoveryConfig())
	require.NoError(t, err)
	assert.Equal(t, cluster.Server(), result.Server)
	discoverytest.AssertJoinable(t, cluster.Clientset(), params)
}
