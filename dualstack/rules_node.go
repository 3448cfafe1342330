package dualstack

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A nodeIP is a host's --node-ip as the kubelet reads it.
type nodeIP struct {
	addrs    []netip.Addr
	dropped  []string
	provider string
}

func eachHost(flaw func(*view, nodeIP) string) func(*view) []hit {
	return func(v *view) (hits []hit) {
		for i, host := range v.Hosts {
			if host.NodeIP == "" || v.isTemplate(host.NodeIP) {
				continue
			}
			ip := nodeIP{provider: host.CloudProvider}
			for item := range strings.SplitSeq(host.NodeIP, ",") {
				if addr, ok := parseIP(strings.TrimSpace(item)); ok {
					ip.addrs = append(ip.addrs, addr)
				} else {
					ip.dropped = append(ip.dropped, item)
				}
			}
			if why := flaw(v, ip); why != "" {
				hits = append(hits, at(hostField(i, "nodeIP"), "--node-ip of %s is %s, %s", v.hostName(i),
					quote.Value(host.NodeIP), why).
					fixedBy("Give one routable address of the host or, where its cloud provider allows, one of each family with a "+
						"comma between."))
			}
		}
		return hits
	}
}

func refusedNodeIP(v *view, ip nodeIP) string {
	pair := len(ip.addrs) == 2
	switch {
	case len(ip.addrs) > 2 || pair && ip.addrs[0].Is4() == ip.addrs[1].Is4():
		return `which has two addresses of one family ("must contain either a single IP or a dual-stack pair of IPs")`
	case pair && slices.ContainsFunc(ip.addrs, netip.Addr.IsUnspecified):
		return `which pairs an unspecified address ("cannot include '0.0.0.0' or '::'")`
	case pair && ip.provider != "" && !v.isTemplate(ip.provider) && (ip.provider != "external" || v.minor < 29):
		return `a pair, beside a cloud provider ("not supported")`
	}
	return ""
}

func ignoredNodeIP(_ *view, ip nodeIP) string {
	if len(ip.dropped) > 0 {
		return "and the kubelet silently drops " + quote.Value(ip.dropped[0]) + ", which is no IP address"
	}
	for _, addr := range ip.addrs {
		if addr.IsLoopback() || addr.IsMulticast() || addr.IsLinkLocalUnicast() {
			return "and with the unroutable " + addr.String() + " the kubelet sets no node addresses"
		}
	}
	return ""
}

// proxyValidates reports whether kube-proxy looks at clusterCIDR. From 1.31 it
// does so only in the mode that uses it, which is the default.
func (v *view) proxyValidates() bool {
	return v.minor < 31 || v.ProxyDetectLocalMode == "" || v.ProxyDetectLocalMode == "ClusterCIDR"
}

func proxySyntax(v *view) []hit {
	return when(v.proxyValidates(), syntax(v.proxyPods, "must be a valid CIDR block")...)
}

func proxyShape(v *view) []hit {
	return when(v.proxyValidates(), shape(v.proxyPods, "a single CIDR or dual-stack pair of CIDRs")...)
}

func proxyFamilies(v *view) []hit {
	proxy, pods := v.proxyPods, v.pods()
	lacks := func(c cidr) bool { return !proxy.has(c.family()) }
	return when(proxy.legal() && slices.ContainsFunc(pods.usable(), lacks), at(fieldProxy,
		"kube-proxy's clusterCIDR is %s and the pods are %s, so it cannot tell some pod traffic from outside traffic",
		proxy.families(), pods.families()))
}
