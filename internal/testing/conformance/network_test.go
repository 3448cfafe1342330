//go:build conformance

package conformance

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/internal/testing/netgen"
)

var (
	seedFlag = flag.Uint64("seed", 1, "the seed of drawn networks and RBAC")
	draws    = flag.Int("draws", 20, "how many networks to draw")
)

func seed(t *testing.T) uint64 {
	t.Log("-seed", *seedFlag)
	return *seedFlag
}

// Each of these returns why the component refuses a network, or "".

func kubeadmSays(t *testing.T, n dualstack.Network) string {
	config := must(cp.WriteConfig("drawn.yaml", n))(t)
	if _, err := cp.Run("kubeadm", "config", "validate", "--config", config); err != nil {
		return err.Error()
	}
	// The other components get what kubeadm would really pass.
	passed := must(cp.ManifestArgs("controller-manager", config))(t)
	for _, arg := range controlplane.NetworkArgs(n) {
		assert.Contains(t, passed, arg)
	}
	return ""
}

func managerSays(t *testing.T, n dualstack.Network) string {
	manager := must(cp.SpawnManager(append(controlplane.NetworkArgs(n).Strings(), "--leader-elect=false")...))(t)
	defer manager.Stop()
	if manager.Exited() {
		return manager.Tail()
	}
	return ""
}

func apiServerSays(t *testing.T, n dualstack.Network) string {
	address := must(controlplane.FreeAddresses(1))(t)[0]
	server := must(cp.SpawnAPIServer(address, "--etcd-prefix=/drawn/"+address,
		"--service-cluster-ip-range="+n.ServiceSubnet, "--advertise-address="+n.AdvertiseAddress))(t)
	defer server.Stop()
	config := rest.CopyConfig(cp.Admin)
	config.Host = "https://" + address
	client := must(kubernetes.NewForConfig(config))(t).Discovery().RESTClient()
	require.NoError(t, controlplane.Await("the API server", func() bool {
		return server.Exited() || client.Get().AbsPath("/readyz").MaxRetries(0).Do(context.Background()).Error() == nil
	}))
	if server.Exited() {
		return server.Tail()
	}
	return ""
}

func TestDrawnNetworks(t *testing.T) {
	stage(t)
	cp.KillManager()
	r := rand.New(rand.NewPCG(seed(t), 0))
	refusals, servers := map[string]int{}, map[string]string{}
	for range *draws {
		n := netgen.Draw(r, cp.Version)
		key := n.ServiceSubnet + " " + n.AdvertiseAddress
		if _, tried := servers[key]; !tried {
			servers[key] = apiServerSays(t, n)
		}
		report := dualstack.Check(n)
		for component, said := range map[string]string{
			"kubeadm": kubeadmSays(t, n), "kube-controller-manager": managerSays(t, n), "kube-apiserver": servers[key],
		} {
			ours := netgen.Refusals(report, component)
			assert.Equal(t, said != "", len(ours) > 0, "%s on %+v\nsaid: %s\nwe: %v", component, n, said, ours)
			if said != "" {
				refusals[component]++
			}
		}
	}
	t.Logf("refusals in %d draws: %v", *draws, refusals)
}

func TestKubeProxyClusterCIDR(t *testing.T) {
	for _, cidr := range []string{"10.244.0.0/16", "10.244.0.0/16,fd00::/56", "fd00::/56,10.244.0.0/16", "010.244.3.1/16",
		"10.244.0.0/16,10.245.0.0/16", "10.244.0.0/16,fd00::/56,fd01::/56", "10.244.0.0", "10.244.0.0/16, fd00::/56"} {
		config := writeFile(t, "proxy.yaml", fmt.Appendf(nil,
			"apiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nclusterCIDR: %q\n", cidr))
		// it validates, and touches nothing
		_, err := cp.Run("kube-proxy", "--config", config, "--write-config-to", config+".out")
		ours := netgen.Refusals(dualstack.Check(dualstack.Network{KubernetesVersion: cp.Version, ProxyClusterCIDR: cidr}),
			"kube-proxy")
		assert.Equal(t, err != nil, len(ours) > 0, "%s: it said %v; we: %v", cidr, err, ours)
	}
}

func TestKubeKeyAdviceWorks(t *testing.T) {
	stage(t)
	cp.KillManager()
	const name = root + "/internal/testing/testdata/inputs/node-mask-flag-conflict.kubekey-dual-stack-one-address.yaml"
	text := string(must(os.ReadFile(name))(t))
	field := func(pattern, in string) string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(in)
		require.NotNil(t, match, "%s in %s", pattern, in)
		return match[1]
	}
	// With one address KubeKey passes the one mask flag; with a pair, one for each family.
	n := dualstack.Network{PodSubnet: field(`kubePodsCIDR: (\S+)`, text),
		ServiceSubnet:         field(`kubeServiceCIDR: (\S+)`, text),
		ControllerManagerArgs: dualstack.Args{{Name: "node-cidr-mask-size", Value: "24"}}}
	require.Contains(t, managerSays(t, n), "not allowed with dual-stack")

	report, _ := command(t, "check", must(filepath.Abs(name))(t))
	fix := report.Findings[0].Fix
	require.Contains(t, fix, "internalAddress a pair")
	require.Contains(t, fix, "ip6 is ignored")
	pods, mask := field(`kubePodsCIDR to "([^"]+)"`, fix), field(`nodeCidrMaskSizeIPv6 to (\d+)`, fix)
	text = strings.NewReplacer(`", ip6: "`, ",", n.PodSubnet, pods, "  kubernetes:\n",
		"  kubernetes:\n    nodeCidrMaskSizeIPv6: "+mask+"\n").Replace(text)
	report, status := command(t, "check", "--strict", writeFile(t, "fixed.yaml", []byte(text)))
	assert.Empty(t, report.Findings)
	assert.Zero(t, status)

	n.PodSubnet, n.AdvertiseAddress = pods, "192.0.2.1"
	n.ControllerManagerArgs = dualstack.Args{
		{Name: "node-cidr-mask-size-ipv4", Value: "24"}, {Name: "node-cidr-mask-size-ipv6", Value: mask},
	}
	assert.Empty(t, kubeadmSays(t, n))
	assert.Empty(t, apiServerSays(t, n))
	// All three hosts get a block of each family.
	require.NoError(t, cp.RunManager(n))
	for _, node := range []string{"node1", "node2", "node3"} {
		must(cp.Client.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}},
			metav1.CreateOptions{}))(t)
		require.NoError(t, controlplane.Await("the blocks of "+node, func() bool {
			return len(must(cp.Client.CoreV1().Nodes().Get(t.Context(), node, metav1.GetOptions{}))(t).Spec.PodCIDRs) == 2
		}))
	}
}
