package dualstack

import (
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	netutils "k8s.io/utils/net"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// A family is what differs between IPv4 and IPv6.
type family struct {
	name        string
	bits        int
	maskFlag    string
	defaultMask int
	// What Repair falls back on, in order.
	sparePods, spareServices []string
}

var (
	ipv4 = &family{"IPv4", 32, flagMask4, 24,
		[]string{"10.244.0.0/16", "10.128.0.0/11", "172.24.0.0/13", "100.64.0.0/10"},
		[]string{"10.96.0.0/16", "172.20.0.0/16", "192.168.128.0/17"}}
	ipv6 = &family{"IPv6", 128, flagMask6, 64,
		[]string{"fd00:10:244::/56", "fd00:10:245::/48", "fdc0:10:244::/48"},
		[]string{"fd00:10:96::/112", "fdc0:10:96::/112"}}
)

func familyOf(addr netip.Addr) *family {
	if addr.Unmap().Is4() {
		return ipv4
	}
	return ipv6
}

// A cidr is one CIDR, read as Kubernetes reads it.
type cidr struct {
	netip.Prefix
	// written keeps the host bits.
	written netip.Addr
	// ones differs from Bits only for an IPv4-mapped range, which Kubernetes
	// takes for IPv4 with a prefix length of IPv6.
	ones int
}

func parseCIDR(s string) (cidr, bool) {
	ip, network, err := netutils.ParseCIDRSloppy(s)
	if err != nil {
		return cidr{}, false
	}
	written, _ := netip.AddrFromSlice(ip)
	ones, bits := network.Mask.Size()
	length := ones
	if network.IP.To4() != nil {
		written, length = written.Unmap(), ones-(bits-32)
	}
	return cidr{netip.PrefixFrom(written, length).Masked(), written, ones}, true
}

func parseIP(s string) (netip.Addr, bool) {
	addr, ok := netip.AddrFromSlice(netutils.ParseIPSloppy(s))
	return addr.Unmap(), ok
}

func (c cidr) family() *family { return familyOf(c.Addr()) }
func (c cidr) hostBits() int   { return c.family().bits - c.Bits() }

// power returns 2**n, or the largest int.
func power(n int) int {
	if n >= bits.UintSize-1 {
		return math.MaxInt
	}
	return 1 << max(n, 0)
}

// ParseRanges reads a comma-separated list as Kubernetes does: leading zeros are
// decimal, host bits are masked off, and no space is trimmed.
func ParseRanges(s string) ([]netip.Prefix, error) {
	l := parseList("", s)
	if l.malformed() {
		return nil, fmt.Errorf("%s is not a CIDR", l.bad[0])
	}
	var prefixes []netip.Prefix
	for _, c := range l.items {
		prefixes = append(prefixes, c.Prefix)
	}
	return prefixes, nil
}

// A list is a field that holds ranges. For a template it is empty.
type list struct {
	field, text string
	template    bool
	items       []cidr
	bad         []string // quoted
}

func parseList(field, text string) list {
	l := list{field: field, text: text}
	if text == "" {
		return l
	}
	for item := range strings.SplitSeq(text, ",") {
		if c, ok := parseCIDR(item); ok {
			l.items = append(l.items, c)
		} else {
			l.bad = append(l.bad, quote.Value(item))
		}
		if l.count() == maxListed {
			break
		}
	}
	return l
}

// maxListed is where reading a list stops. Any list past two is refused.
const maxListed = 100

func (l list) count() int      { return len(l.items) + len(l.bad) }
func (l list) malformed() bool { return len(l.bad) > 0 }

func (l list) has(f *family) bool {
	return slices.ContainsFunc(l.items, func(c cidr) bool { return c.family() == f })
}

func (l list) dual() bool { return l.has(ipv4) && l.has(ipv6) }

// legal reports whether the list is one CIDR, or one of each family.
func (l list) legal() bool {
	return !l.malformed() && (len(l.items) == 1 || len(l.items) == 2 && l.dual())
}

// misshapen reports whether the list parses and is still not legal.
func (l list) misshapen() bool { return !l.malformed() && len(l.items) > 0 && !l.legal() }

// parsed returns the items when all parse, and usable when the list is legal.
func (l list) parsed() []cidr { return when(!l.malformed(), l.items...) }
func (l list) usable() []cidr { return when(l.legal(), l.items...) }

func (l list) families() string {
	var names []string
	for _, c := range l.items {
		names = append(names, c.family().name)
	}
	return strings.Join(names, ", ")
}

func when[T any](condition bool, values ...T) []T {
	if !condition {
		return nil
	}
	return values
}

// freeBlocks counts the node blocks of a pod CIDR that no service range touches.
func freeBlocks(pods netip.Prefix, mask int, services []cidr) (free, total int) {
	total = power(mask - pods.Bits())
	free = total
	for _, s := range services {
		if s.Overlaps(pods) {
			free -= min(free, power(mask-s.Bits()))
		}
	}
	return free, total
}
