package dualstack_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
)

func TestATemplateIsOneErrorUnlessItIsAllowed(t *testing.T) {
	type network = dualstack.Network
	const pods = "10.244.0.0/16"
	for field, with := range map[string]func(string) network{
		"podSubnet":            func(s string) network { return network{PodSubnet: s} },
		"serviceSubnet":        func(s string) network { return network{ServiceSubnet: s} },
		"proxyClusterCIDR":     func(s string) network { return network{ProxyClusterCIDR: s} },
		"advertiseAddress":     func(s string) network { return network{AdvertiseAddress: s} },
		"controlPlaneEndpoint": func(s string) network { return network{ControlPlaneEndpoint: s} },
		"kubernetesVersion":    func(s string) network { return network{KubernetesVersion: s} },
		"hosts[0].nodeIP":      func(s string) network { return network{Hosts: []dualstack.Host{{NodeIP: s}}} },
		"hosts[0].addresses": func(s string) network {
			return network{Hosts: []dualstack.Host{{Addresses: []string{s}}}}
		},
		"controllerManagerArgs[node-cidr-mask-size]": func(s string) network {
			return network{PodSubnet: pods, ControllerManagerArgs: args("node-cidr-mask-size=" + s)}
		},
		"controllerManagerArgs": func(s string) network { return network{ControllerManagerArgs: args(s + "=1")} },
	} {
		for _, template := range []string{"banana{{", "999.0.0.0/8,$X", "${PODS}"} {
			t.Run(field+" "+template, func(t *testing.T) {
				n := with(template)
				var refused []string
				for _, f := range dualstack.Check(n).Findings {
					if f.Severity == kubejoin.Error {
						refused = append(refused, f.Subject)
					}
				}
				assert.Equal(t, []string{field}, refused)

				n.AllowTemplates = true
				report := dualstack.Check(n)
				assert.Empty(t, report.Findings)
				require.Len(t, report.Skipped, 1)
				assert.Equal(t, field, report.Skipped[0].Check)
			})
		}
	}
}

func TestReservedRanges(t *testing.T) {
	for name, row := range map[string]struct {
		network dualstack.Network
		want    kubejoin.Severity
	}{
		"loopback Pods":       {dualstack.Network{PodSubnet: "127.0.0.0/16"}, kubejoin.Error},
		"multicast Pods":      {dualstack.Network{PodSubnet: "239.1.0.0/16"}, kubejoin.Error},
		"IPv6 multicast Pods": {dualstack.Network{PodSubnet: "10.244.0.0/16,ff05::/56"}, kubejoin.Error},
		"loopback Services":   {dualstack.Network{ServiceSubnet: "127.96.0.0/16"}, kubejoin.Error},
		"link-local Pods":     {dualstack.Network{PodSubnet: "169.254.0.0/16"}, kubejoin.Warning},
		"partly loopback":     {dualstack.Network{PodSubnet: "::/56", ServiceSubnet: "fd00::/112"}, kubejoin.Warning},
	} {
		t.Run(name, func(t *testing.T) {
			first := dualstack.Check(row.network).Findings[0]
			assert.Equal(t, kubejoin.CodeRangeReserved, first.Code)
			assert.Equal(t, row.want, first.Severity)
			repaired, _ := dualstack.Repair(row.network)
			assert.False(t, dualstack.Check(repaired).Has(kubejoin.CodeRangeReserved))
		})
	}
}

func TestACleanNetworkPassesTheGate(t *testing.T) {
	report := dualstack.Check(dualstack.Network{PodSubnet: dualPods, ServiceSubnet: dualServices})
	assert.Equal(t, kubejoin.Clean, kubejoin.Gate{Strict: true}.Outcome(report))
}

func TestCheckAcceptsWhatControllerManagerArgsReturns(t *testing.T) {
	cidrs := []string{
		"", "10.244.0.0/16", "10.96.0.0/12", "10.0.0.0/8", "10.1.0.0/29", "192.168.0.0/24", "127.0.0.0/16", "${X}",
		"::ffff:10.244.0.0/112", "::ffff:10.96.0.0/108", "fd00::/56", "fd01::/112", "fd02::/32", "010.8.3.1/16",
	}
	r, derived := rand.New(rand.NewPCG(3, 4)), 0
	draw := func() string {
		list := cidrs[r.IntN(len(cidrs))]
		if r.IntN(3) == 0 {
			list += "," + cidrs[r.IntN(len(cidrs))]
		}
		return list
	}
	for range 2000 {
		n := dualstack.Network{PodSubnet: draw(), ServiceSubnet: draw(), WithoutKubeadm: r.IntN(4) == 0}
		args, err := dualstack.ControllerManagerArgs(n)
		if err != nil {
			continue
		}
		derived++
		n.ControllerManagerArgs = args
		require.NoError(t, dualstack.Check(n).Err(), "%+v", n)
	}
	assert.Greater(t, derived, 100)
}
