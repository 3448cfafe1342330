package ctrltest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/ctrlclient"
	"github.com/kubejoin/kubejoin/ctrlclient/ctrltest"
	"github.com/kubejoin/kubejoin/discovery"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

func TestAssertJoinable(t *testing.T) {
	c, ctx, configMaps := fake.NewClientBuilder().Build(), t.Context(), discoverytest.WithKubeadmConfigMaps()
	require.NoError(t, discovery.Publish(ctx, ctrlclient.ClusterInfo(c), "https://cluster.example:6443",
		discoverytest.New(t).CAData()))
	_, err := ctrlclient.Tokens(c).Ensure(ctx, "a", token.NodeSpec(time.Hour))
	require.NoError(t, err)
	report, err := ctrltest.CheckJoin(ctx, c, joinconfig.Params{}, configMaps)
	require.NoError(t, err)
	assert.True(t, report.Has(kubejoin.CodeClusterInfoForbidden), "%v", report)

	require.NoError(t, ctrlclient.EnsureRBAC(ctx, c, rbac.Objects(rbac.WorkerJoin()...)))
	client, params := c, joinconfig.Params{}
	ctrltest.AssertJoinable(t, client, params, discoverytest.WithKubeadmConfigMaps()) // controller-runtime
}

func ExampleCheckJoin() {
	c := fake.NewClientBuilder().Build() // the code under test made nothing
	report, _ := ctrltest.CheckJoin(context.Background(), c, joinconfig.Params{}, discoverytest.WithKubeadmConfigMaps())
	fmt.Println(report.Findings[0].Code)
	// Output: token-not-found
}
