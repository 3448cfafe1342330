package dualstack_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/testing/netgen"
)

// testdata/verdicts.jsonl holds what the binaries of Kubernetes 1.34.3 said.
func TestRecordedVerdicts(t *testing.T) {
	data, err := os.ReadFile("testdata/verdicts.jsonl")
	require.NoError(t, err)
	lines := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	require.Len(t, lines, 180)
	ownWords := regexp.MustCompile(`\("(.*)"\)`)
	for i, line := range lines {
		var row struct {
			PodSubnet, ServiceSubnet, AdvertiseAddress string
			ControllerManagerArgs                      map[string]string
			Kubeadm, ControllerManager, APIServer      string
		}
		require.NoError(t, json.Unmarshal(line, &row))
		n := dualstack.Network{KubernetesVersion: "v1.34.3", PodSubnet: row.PodSubnet, ServiceSubnet: row.ServiceSubnet,
			AdvertiseAddress: row.AdvertiseAddress}
		for name, value := range row.ControllerManagerArgs {
			n.ControllerManagerArgs = append(n.ControllerManagerArgs, dualstack.Arg{Name: name, Value: value})
		}
		report := dualstack.Check(n)
		refused := false
		for component, said := range map[string]string{
			"kubeadm": row.Kubeadm, "kube-controller-manager": row.ControllerManager, "kube-apiserver": row.APIServer,
		} {
			ours := netgen.Refusals(report, component)
			refused = refused || said != "ok"
			assert.Equal(t, said != "ok", len(ours) > 0, "line %d, %s said %s; we: %v", i+1, component, said, ours)
			if said != "ok" && component != "kube-apiserver" {
				quoted := false
				for _, message := range ours {
					quoted = quoted || strings.Contains(said, ownWords.FindStringSubmatch(message)[1])
				}
				assert.True(t, quoted, "line %d: %s said %s; we quote %v", i+1, component, said, ours)
			}
		}
		assert.Equal(t, refused, report.Err() != nil, "line %d: %v", i+1, report.Err())
	}
}

const (
	dualPods     = "10.244.0.0/16,fd00:244::/56"
	dualServices = "10.96.0.0/16,fd00:96::/112"
)

func args(words ...string) dualstack.Args {
	var list dualstack.Args
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		list = append(list, dualstack.Arg{Name: name, Value: value})
	}
	return list
}

func hosts(n int) []dualstack.Host {
	list := make([]dualstack.Host, n)
	for i := range list {
		list[i] = dualstack.Host{Name: fmt.Sprint("node", i), NodeIP: fmt.Sprintf("198.18.%d.%d", i/250, 1+i%250)}
	}
	return list
}

func TestCheck(t *testing.T) {
	type network = dualstack.Network
	const v4 = "10.244.0.0/16"
	plain := func(version string, apiServer ...string) network {
		n := dualstack.FromArgs(nil, append(apiServer, "--service-cluster-ip-range", "10.0.0.0/8"))
		n.KubernetesVersion = version
		return n
	}
	nodeIP := func(version, ip, provider string) network {
		return network{KubernetesVersion: version, Hosts: []dualstack.Host{{NodeIP: ip, CloudProvider: provider}}}
	}
	tests := map[string]struct {
		network network
		first   string // severity, code and subject; empty for a clean report
	}{
		"zero value":          {network{}, ""},
		"dual stack":          {network{PodSubnet: dualPods, ServiceSubnet: dualServices}, ""},
		"zeros and host bits": {network{PodSubnet: "010.244.3.7/016"}, ""},
		"mask on dual stack": {network{PodSubnet: dualPods, ControllerManagerArgs: args("node-cidr-mask-size=24")},
			"error node-mask-flag-conflict controllerManagerArgs[node-cidr-mask-size]"},
		"allocation off": {network{PodSubnet: dualPods, ServiceSubnet: dualServices,
			ControllerManagerArgs: args("node-cidr-mask-size=24", "allocate-node-cidrs=false")}, ""},
		"plain arguments": {dualstack.FromArgs([]string{"kube-controller-manager", "--allocate-node-cidrs",
			"--cluster-cidr", dualPods, "--node-cidr-mask-size", "24"}, nil),
			"error node-mask-flag-conflict controllerManagerArgs[node-cidr-mask-size]"},
		"plain, no allocation": {
			dualstack.FromArgs([]string{"--cluster-cidr=" + dualPods, "--node-cidr-mask-size=24"}, nil), "",
		},
		"space after comma": {network{PodSubnet: "10.244.0.0/16, fd00::/56"}, "error range-malformed podSubnet"},
		"no pod CIDR": {
			network{ControllerManagerArgs: args("allocate-node-cidrs=true")}, "error range-malformed podSubnet",
		},
		"dashes in a name": {
			network{ControllerManagerArgs: args("--v=2")}, "error argument-invalid controllerManagerArgs[--v]",
		},
		"bad octal": {network{ControllerManagerArgs: args("node-cidr-mask-size-ipv4=08")},
			"error argument-invalid controllerManagerArgs[node-cidr-mask-size-ipv4]"},
		"sorted repeats": {network{KubernetesVersion: "v1.34.3", PodSubnet: v4,
			ControllerManagerArgs: args("node-cidr-mask-size-ipv4=8", "node-cidr-mask-size-ipv4=24")},
			"error node-mask-out-of-range controllerManagerArgs[node-cidr-mask-size-ipv4]"},
		"ordered repeats": {network{KubernetesVersion: "v1.36.0", PodSubnet: v4,
			ControllerManagerArgs: args("node-cidr-mask-size-ipv4=8", "node-cidr-mask-size-ipv4=24")}, ""},
		"mask past 32": {network{PodSubnet: "10.244.0.0/24",
			ControllerManagerArgs: args("node-cidr-mask-size-ipv4=33")},
			"error node-mask-out-of-range controllerManagerArgs[node-cidr-mask-size-ipv4]"},
		"mapped pod CIDR": {network{PodSubnet: "::ffff:10.244.0.0/112"}, "error node-mask-out-of-range podSubnet"},
		"cloud allocator": {network{PodSubnet: v4, ControllerManagerArgs: args("cidr-allocator-type=CloudAllocator")},
			"error argument-invalid controllerManagerArgs[cidr-allocator-type]"},
		"controllers *": {network{ControllerManagerArgs: args("controllers=*")},
			"error signer-disabled controllerManagerArgs[controllers]"},
		"signer's long name": {network{ControllerManagerArgs: args("controllers=*,bootstrap-signer-controller")}, ""},
		"first mention wins": {network{ControllerManagerArgs: args("controllers=-bootstrapsigner,bootstrapsigner")},
			"error signer-disabled controllerManagerArgs[controllers]"},
		"cap in 1.33":    {plain("v1.33.0"), "error service-range-size apiServerArgs[service-cluster-ip-range]"},
		"no cap in 1.34": {plain("v1.34.0"), ""},
		"gate in 1.29":   {plain("1.29.4", "--feature-gates=MultiCIDRServiceAllocator=true"), ""},
		"one gate in 1.31": {plain("1.31.4", "--feature-gates=MultiCIDRServiceAllocator=true"),
			"error service-range-size apiServerArgs[service-cluster-ip-range]"},
		"gate in 1.26": {plain("1.26.0", "--feature-gates=MultiCIDRServiceAllocator=true"),
			"error service-range-size apiServerArgs[service-cluster-ip-range]"},
		"gate in 1.28":      {plain("1.28.0", "--feature-gates=MultiCIDRServiceAllocator=true"), ""},
		"services of a /64": {network{KubernetesVersion: "v1.34.3", WithoutKubeadm: true, ServiceSubnet: "fd00:96::/64"}, ""},
		"and past it": {network{KubernetesVersion: "v1.34.3", WithoutKubeadm: true, ServiceSubnet: "fd00:96::/63"},
			"warning service-range-size serviceSubnet"},
		"a mask that is no decimal": {network{PodSubnet: v4, ControllerManagerArgs: args("node-cidr-mask-size-ipv4=0x18")},
			"error node-mask-out-of-range controllerManagerArgs[node-cidr-mask-size-ipv4]"},
		"advertise multicast": {network{AdvertiseAddress: "224.0.0.1"}, "error advertise-address-invalid advertiseAddress"},
		"node on loopback":    {nodeIP("v1.34.3", "127.0.0.1", ""), "warning node-ip-invalid hosts[0].nodeIP"},
		"node on multicast":   {nodeIP("v1.34.3", "239.0.0.1", ""), "warning node-ip-invalid hosts[0].nodeIP"},
		"node on link-local":  {nodeIP("v1.34.3", "169.254.0.1", ""), "warning node-ip-invalid hosts[0].nodeIP"},
		"advertise family": {
			network{AdvertiseAddress: "2001:db8::1"}, "error advertise-family-mismatch advertiseAddress",
		},
		"no reconciler": {
			network{AdvertiseAddress: "2001:db8::1", APIServerArgs: args("endpoint-reconciler-type=none")}, "",
		},
		"advertise pair": {
			network{AdvertiseAddress: "192.0.2.1,2001:db8::1"}, "error advertise-address-invalid advertiseAddress",
		},
		"endpoint scheme": {
			network{ControlPlaneEndpoint: "https://lb.example.com:6443"}, "error endpoint-malformed controlPlaneEndpoint",
		},
		"endpoint brackets": {
			network{ControlPlaneEndpoint: "2001:db8::1:6443"}, "error endpoint-malformed controlPlaneEndpoint",
		},
		"endpoint bare IPv6": {network{ControlPlaneEndpoint: "2001:db8::1"}, ""},
		"blocks suffice":     {network{PodSubnet: "10.244.0.0/22", Hosts: hosts(4)}, ""},
		"blocks run out":     {network{PodSubnet: "10.244.0.0/22", Hosts: hosts(5)}, "error pod-range-exhausted podSubnet"},
		"the CNI allocates": {network{PodSubnet: "10.244.0.0/22", Hosts: hosts(5), CNIAllocates: true},
			"warning pod-range-exhausted podSubnet"},
		"services take one": {network{PodSubnet: "10.244.0.0/22", ServiceSubnet: "10.244.1.0/28", Hosts: hosts(4)},
			"error pod-range-exhausted podSubnet"},
		"services take all": {network{PodSubnet: "10.100.0.0/16"}, "error pod-range-exhausted podSubnet"},
		"overlap":           {network{PodSubnet: v4, ServiceSubnet: "10.244.0.0/20"}, "warning ranges-overlap podSubnet"},
		"host in services": {network{Hosts: []dualstack.Host{{Addresses: []string{"a.example", "10.100.0.4"}}}},
			"warning host-in-range hosts[0].addresses"},
		"pods per node": {network{PodSubnet: v4, MaxPods: 255}, "warning pod-capacity-low maxPods"},
		"family order": {
			network{PodSubnet: "fd00:244::/56," + v4, ServiceSubnet: dualServices}, "warning family-mismatch podSubnet",
		},
		"proxy list": {
			network{PodSubnet: v4, ProxyClusterCIDR: v4 + "," + v4}, "error range-families-invalid proxyClusterCIDR",
		},
		"proxy mode": {network{ProxyClusterCIDR: "x", ProxyDetectLocalMode: "NodeCIDR"}, ""},
		"proxy family": {network{PodSubnet: dualPods, ServiceSubnet: dualServices, ProxyClusterCIDR: v4},
			"warning family-mismatch proxyClusterCIDR"},
		"node IP twice":        {nodeIP("", "192.0.2.1,192.0.2.2", ""), "error node-ip-invalid hosts[0].nodeIP"},
		"node IP unspecified":  {nodeIP("", "192.0.2.1,::", ""), "error node-ip-invalid hosts[0].nodeIP"},
		"node IP prefers IPv6": {nodeIP("", "::", ""), ""},
		"node IP trimmed":      {nodeIP("v1.29.0", "192.0.2.1, 2001:db8::1", "external"), ""},
		"node IP and cloud": {
			nodeIP("v1.28.0", "192.0.2.1,2001:db8::1", "external"), "error node-ip-invalid hosts[0].nodeIP",
		},
		"node IP dropped": {nodeIP("", "192.0.2.1,fe80::1%eth0", ""), "warning node-ip-invalid hosts[0].nodeIP"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			report := dualstack.Check(tt.network)
			if tt.first == "" {
				assert.Empty(t, report.Findings)
				return
			}
			require.NotEmpty(t, report.Findings)
			f := report.Findings[0]
			assert.Equal(t, tt.first, fmt.Sprint(f.Severity, " ", f.Code, " ", f.Subject))
			assert.NotEmpty(t, f.Fix)
			if fixed, changes := dualstack.Repair(tt.network); len(changes) > 0 {
				assert.False(t, dualstack.Check(fixed).Has(f.Code), "after %v", changes)
			}
		})
	}
}

func TestTemplateIsSkippedAndTheRestChecked(t *testing.T) {
	report := dualstack.Check(
		dualstack.Network{PodSubnet: "${POD_CIDR}", ServiceSubnet: "10.0.0.0/8", AllowTemplates: true},
	)
	assert.True(t, report.Has(kubejoin.CodeServiceRangeSize))
	assert.Len(t, report.Findings, 1)
	assert.Equal(t, []kubejoin.Skip{{Check: "podSubnet", Reason: `"${POD_CIDR}" is still a template`}}, report.Skipped)
}

func TestRepairAndDerivedArgumentsPassEveryRule(t *testing.T) {
	r, draws := rand.New(rand.NewPCG(1, 2)), 3000
	if testing.Short() {
		draws = 100
	}
	for range draws {
		n := netgen.Draw(r, "v1.34.3")
		n.Hosts, n.MaxPods = hosts(r.IntN(3)*r.IntN(200)), 110*r.IntN(2)
		fixed, changes := dualstack.Repair(n)
		for _, f := range dualstack.Check(fixed).Findings {
			require.Contains(t, []kubejoin.Code{kubejoin.CodeAdvertiseFamilyMismatch, kubejoin.CodeFamilyMismatch}, f.Code,
				"%s %v after %v", n.PodSubnet, f, changes)
		}
		if len(dualstack.Check(n).Findings) == 0 {
			require.Empty(t, changes)
		}
		derived, err := dualstack.ControllerManagerArgs(n)
		if err == nil {
			n.ControllerManagerArgs = derived
			report := dualstack.Check(n)
			require.False(t, report.Has(kubejoin.CodeNodeMaskFlagConflict) || report.Has(kubejoin.CodeNodeMaskOutOfRange),
				"%v: %v", derived, report.Err())
		}
	}
}

func TestDerivedValuesRefuseWhatCannotWork(t *testing.T) {
	_, err := dualstack.NodeCapacity(dualstack.Network{})
	assert.ErrorContains(t, err, "allocation is off")
	_, err = dualstack.NodeCapacity(dualstack.Network{PodSubnet: "10.0.0.0/25"})
	assert.ErrorContains(t, err, "does not fit")
	_, err = dualstack.DNSAddress(dualstack.Network{ServiceSubnet: "10.96.0.0/29"})
	assert.ErrorContains(t, err, "no address number 10")
	_, err = dualstack.ControllerManagerArgs(dualstack.Network{PodSubnet: "10.100.0.0/16"})
	assert.ErrorContains(t, err, "no node mask")
	_, err = dualstack.ParseRanges("10.0.0.0/8, fd00::/8")
	assert.ErrorContains(t, err, `" fd00::/8" is not a CIDR`)
}

func FuzzCheck(f *testing.F) {
	f.Add(dualPods, dualServices, "192.0.2.1", "--node-cidr-mask-size=24")
	f.Add("::ffff:10.0.0.0/104", "0.0.0.0/0", "::", "--node-cidr-mask-size-ipv4=-3")
	f.Fuzz(func(t *testing.T, pods, services, address, arg string) {
		const secret = "0123456789abcdef"
		for _, extra := range []string{"", " abcdef." + secret} {
			if strings.Contains(pods+services+address+arg, secret) {
				t.Skip()
			}
			n := dualstack.Network{PodSubnet: pods + extra, ServiceSubnet: services, AdvertiseAddress: address + extra,
				ControllerManagerArgs: dualstack.ParseArgs([]string{arg + extra}), Hosts: []dualstack.Host{{NodeIP: address}}}
			text := fmt.Sprint(dualstack.Check(n).Findings)
			assert.NotContains(t, text, secret)
			assert.NotContains(t, text, "\x1b")
			_, _ = dualstack.ControllerManagerArgs(n)
			_, _ = dualstack.NodeCapacity(n)
		}
	})
}

func TestAnAdvertiseAddressMustParse(t *testing.T) {
	for value, fails := range map[string]bool{"192.0.2.1": false, "": false, "192.0.2.1,192.0.2.2": true} {
		t.Run(value, func(t *testing.T) {
			report := dualstack.Check(dualstack.Network{ServiceSubnet: "10.96.0.0/12",
				APIServerArgs: dualstack.Args{{Name: "advertise-address", Value: value}}})
			assert.Equal(t, fails, report.Err() != nil, "%s: %v", value, report.Findings)
		})
	}
}
