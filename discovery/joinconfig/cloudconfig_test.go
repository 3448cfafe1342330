package joinconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/token"
)

func ExampleParams_CloudConfig() {
	params := joinconfig.Params{DiscoveryFile: "/etc/kubernetes/discovery.conf"}
	userData, _ := params.CloudConfig(joinconfig.V1beta4)
	fmt.Print(string(userData))
	// Output:
	// #cloud-config
	// runcmd:
	// - - kubeadm
	//   - join
	//   - --config
	//   - /run/kubeadm/kubeadm-join-config.yaml
	// write_files:
	// - content: |
	//     apiVersion: kubeadm.k8s.io/v1beta4
	//     discovery:
	//       file:
	//         kubeConfigPath: /etc/kubernetes/discovery.conf
	//     kind: JoinConfiguration
	//   owner: root:root
	//   path: /run/kubeadm/kubeadm-join-config.yaml
	//   permissions: "0600"
}

func joinWithLabel(t *testing.T, nodeName, label string) joinconfig.Params {
	bootstrap, err := token.Generate()
	require.NoError(t, err)
	return joinconfig.Params{
		Endpoint: "192.0.2.10:6443", Token: bootstrap, InsecureSkipPinning: true, NodeName: nodeName,
		KubeletArgs: []joinconfig.Arg{{Name: "node-labels", Value: label}},
	}
}

func TestCloudConfigReadsBack(t *testing.T) {
	for _, label := range []string{"a=b", `a="$(reboot)",b='c'`, "a={{ b }}", "a=b\n#cloud-config: c"} {
		t.Run(label, func(t *testing.T) {
			params := joinWithLabel(t, "worker-1", label)
			userData, err := params.CloudConfig(joinconfig.V1beta3)
			require.NoError(t, err)
			assert.True(t, strings.HasPrefix(string(userData), "#cloud-config\n"))
			read, report, err := joinconfig.Parse(userData)
			require.NoError(t, err)
			require.NoError(t, report.Err())
			assert.Equal(t, params.KubeletArgs, read.KubeletArgs)
			assert.True(t, params.Token.Equal(read.Token))
		})
	}
}

func TestCloudConfigExpandsOnlyTheNodeName(t *testing.T) {
	const name = "{{ ds.meta_data.local_hostname }}"
	userData, err := joinWithLabel(t, name, "a=b").CloudConfig(joinconfig.V1beta4)
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(string(userData), "## template: jinja\n#cloud-config\n"))

	for _, params := range []joinconfig.Params{
		joinWithLabel(t, name, "a={{ b }}"), joinWithLabel(t, "$(hostname)", "a=b"), joinWithLabel(t, "my_node", "a=b"),
	} {
		_, err = params.CloudConfig(joinconfig.V1beta4)
		require.ErrorContains(t, err, "NodeName")
	}
}

func TestOnlyParametersThatWereAllCheckedPassTheGate(t *testing.T) {
	params := joinWithLabel(t, "worker-1", "a=b")
	assert.Equal(t, kubejoin.Clean, kubejoin.Gate{}.Outcome(params.Check()))
	held := joinconfig.Held{Tokens: []token.Spec{{Token: params.Token, NeverExpires: true}}}
	assert.Equal(t, kubejoin.Clean, kubejoin.Gate{}.Outcome(params.Compare(held)))

	params.Endpoint = "{{ endpoint }}"
	assert.Equal(t, kubejoin.Inconclusive, kubejoin.Gate{}.Outcome(params.Check()))
}
