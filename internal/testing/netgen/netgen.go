// Package netgen draws network configurations for tests, near the edges of the
// components' rules.
package netgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
)

// Draw returns one configuration. About half are refused by some component.
func Draw(r *rand.Rand, version string) dualstack.Network {
	pick := func(usual string, others ...string) string {
		if r.IntN(4) > 0 {
			return usual
		}
		return others[r.IntN(len(others))]
	}
	pods := []string{
		pick("10.244.0.0/16", "10.0.0.0/7", "10.0.0.0/8", "10.244.0.0/24", "10.244.0.0/25", "10.244.0.0/29",
			"010.244.3.7/18"),
		pick("fd00:244::/56", "fd00:244::/47", "fd00:244::/48", "fd00:244::/64", "fd00:244::1:0/112", "fd00:244::/125"),
	}
	services := []string{
		pick("10.96.0.0/16", "10.96.0.0/11", "10.96.0.0/12", "10.96.0.0/28", "10.96.0.0/29", "10.96.0.0/30"),
		pick("fd00:96::/112", "fd00:96::/64", "fd00:96::/107", "fd00:96::/108", "fd00:96::/124", "fd00:96::/126"),
	}
	advertise := []string{"192.0.2.10", "2001:db8::10"}
	if r.IntN(3) == 0 {
		slices.Reverse(pods)
		slices.Reverse(services)
		slices.Reverse(advertise)
	}
	families := 1 + r.IntN(2)
	odd := func(usual string, others ...string) string {
		return pick(usual, usual, pick(others[0], others...), others[r.IntN(len(others))], usual)
	}
	n := dualstack.Network{
		KubernetesVersion: version,
		PodSubnet:         strings.Join(pods[:families], ",") + odd("", ",10.245.0.0/16", ", fd00:245::/56", ","),
		ServiceSubnet:     strings.Join(services[:families], ",") + odd("", ",10.97.0.0/16", ",fd00:97::/112"),
		AdvertiseAddress:  odd(advertise[0], advertise[1]),
	}
	for _, arg := range []dualstack.Arg{
		{Name: "allocate-node-cidrs", Value: odd("", "false", "False", "true")},
		{Name: "node-cidr-mask-size", Value: pick("", "24", "8", "64", "120", "0")},
		{Name: "node-cidr-mask-size-ipv4", Value: pick("", "24", "26", "15", "024", "08")},
		{Name: "node-cidr-mask-size-ipv6", Value: pick("", "64", "72", "73", "120")},
	} {
		if arg.Value != "" {
			n.ControllerManagerArgs = append(n.ControllerManagerArgs, arg)
		}
	}
	return n
}

// Refusals returns a report's messages that say a component refuses the network.
func Refusals(report kubejoin.Report, component string) []string {
	var messages []string
	for _, f := range report.Findings {
		for message := range strings.SplitSeq(f.Message, "; also, ") {
			if f.Severity == kubejoin.Error && strings.HasPrefix(message, component+" ") {
				messages = append(messages, fmt.Sprintf("%s: %s", f.Code, message))
			}
		}
	}
	return messages
}
