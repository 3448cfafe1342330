package dualstack

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/kubejoin/kubejoin"
)

func blocksExhausted(v *view) (hits []hit) {
	for _, s := range v.splits() {
		free, total := freeBlocks(s.Prefix, s.mask, v.managerServices.usable())
		if !s.works() || free >= v.blocksWanted() {
			continue
		}
		h := at(v.managerPods.field, "%s has %d node block(s) of /%d", s.cidr, total, s.mask).in(s.cidr)
		if free < total {
			h.message += fmt.Sprintf(", of which the service CIDR takes %d", total-free)
		}
		if len(v.Hosts) > 1 {
			h.message += fmt.Sprintf(", for %d hosts", len(v.Hosts))
		}
		h.message += `; a further node gets no pod CIDR in any family ("CIDRNotAvailable")`
		if v.CNIAllocates || free >= max(len(v.Hosts), 1) {
			h.severity = kubejoin.Warning
		}
		hits = append(hits, h)
	}
	return hits
}

// blocksWanted leaves room for one node to join.
func (v *view) blocksWanted() int { return max(len(v.Hosts), 2) }

// A reservedBlock holds addresses that cannot be given to a Pod or a Service.
type reservedBlock struct {
	netip.Prefix
	use string
}

// reservedIn returns the first reserved block that a CIDR overlaps.
func reservedIn(p netip.Prefix) (reservedBlock, bool) {
	for _, block := range reservedBlocks {
		if block.Overlaps(p) {
			return block, true
		}
	}
	return reservedBlock{}, false
}

var reservedBlocks = []reservedBlock{
	{netip.MustParsePrefix("127.0.0.0/8"), "loopback"},
	{netip.MustParsePrefix("224.0.0.0/4"), "multicast"},
	{netip.MustParsePrefix("169.254.0.0/16"), "link-local"},
	{netip.MustParsePrefix("::1/128"), "loopback"},
	{netip.MustParsePrefix("ff00::/8"), "multicast"},
	{netip.MustParsePrefix("fe80::/10"), "link-local"},
}

// reservedRanges finds CIDRs whose addresses are not routed between nodes. It is an error if
// the whole CIDR is loopback or multicast. Some networks do route link-local addresses.
func reservedRanges(of func(*view) list) func(*view) []hit {
	return func(v *view) (hits []hit) {
		for _, c := range of(v).usable() {
			block, overlaps := reservedIn(c.Prefix)
			if !overlaps {
				continue
			}
			h := at(of(v).field, "%s has %s addresses (%s), which are not routed between nodes", c, block.use, block.Prefix)
			if isInside := c.Bits() >= block.Bits(); !isInside || block.use == "link-local" {
				h.severity = kubejoin.Warning
			}
			hits = append(hits, h.in(c))
		}
		return hits
	}
}

func rangesOverlap(v *view) (hits []hit) {
	for _, pods := range v.pods().usable() {
		for _, services := range v.services().usable() {
			if pods.Overlaps(services.Prefix) {
				hits = append(hits, at(v.pods().field, "the pod CIDR %s overlaps the service CIDR %s", pods, services).in(pods))
			}
		}
	}
	return hits
}

func hostsIn(what string, of func(*view) list) func(*view) []hit {
	return func(v *view) (hits []hit) {
		for _, c := range of(v).usable() {
			advertised := c.Contains(v.advertise) && !v.advertise.IsUnspecified()
			for _, a := range v.addresses {
				if c.Contains(a.Addr) {
					advertised = advertised && a.Addr != v.advertise
					hits = append(hits, at(a.field, "the address %s of %s lies in the %s range %s", a.Addr, v.hostName(a.host),
						what, c))
				}
			}
			host, _, _ := net.SplitHostPort(v.ControlPlaneEndpoint)
			if a, err := netip.ParseAddr(cmp.Or(host, v.ControlPlaneEndpoint)); err == nil && c.Contains(a) &&
				a != v.advertise &&
				!slices.ContainsFunc(v.addresses, func(h hostAddress) bool { return h.Addr == a }) {
				hits = append(hits, at(fieldEndpoint, "the endpoint's address %s lies in the %s range %s", a, what, c))
			}
			if advertised {
				hits = append(hits, at(v.advertiseField, "the advertise address %s lies in the %s range %s", v.advertise, what, c))
			}
		}
		return hits
	}
}

// podsPerBlock leaves out a block's first and last address.
func podsPerBlock(f *family, mask int) int { return max(power(f.bits-mask)-2, 0) }

func podCapacity(v *view) (hits []hit) {
	for _, s := range when(!v.CNIAllocates, v.splits()...) {
		if room := podsPerBlock(s.family(), s.mask); s.works() && room < v.MaxPods {
			hits = append(hits, at(fieldMaxPods, "a node may run %d pods, but its /%d block has %d %s addresses", v.MaxPods,
				s.mask, room, s.family().name))
		}
	}
	return hits
}

func familyOrder(v *view) []hit {
	pods, services := v.pods(), v.services()
	return when(pods.legal() && services.legal() && pods.families() != services.families(),
		at(pods.field, "the pod CIDRs are %s, and the service CIDRs are %s", pods.families(), services.families()).
			fixedBy("List the same families in the same order in "+pods.field+" and "+services.field+"."))
}
