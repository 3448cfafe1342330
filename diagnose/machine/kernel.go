package machine

import (
	"errors"
	"io/fs"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

// table returns the fields of each line of a file under /proc, without its heading.
func (x *examination) table(name string, heading int) (rows [][]string, err error) {
	text, err := x.read(name)
	for l := range strings.Lines(text) {
		rows = append(rows, strings.Fields(l))
	}
	return slices.DeleteFunc(rows[min(heading, len(rows)):], func(row []string) bool { return len(row) < 4 }), err
}

func (x *examination) readKernel() {
	f := &x.facts
	swaps, err := x.table("/proc/swaps", 1)
	f.Swap = fact.Of[[]string](nil, err) // a kernel without swap has no such file
	for _, row := range swaps {
		f.Swap.Value = append(f.Swap.Value, row[0])
	}
	f.Sysctls = map[string]fact.Fact[string]{}
	for _, name := range append(slices.Collect(maps.Keys(host.KernelDefaults())), host.IPForward, host.BridgeFilter) {
		value, err := x.read("/proc/sys/" + name)
		f.Sysctls[name] = fact.Of(strings.TrimSpace(value), err)
	}
	f.Cgroups, f.Ports, f.DefaultRoutes, f.InotifyLeft = x.cgroups(), x.ports(), x.defaultRoutes(), inotifyLeft()
	if lo, err := net.InterfaceByName("lo"); err == nil {
		f.LoopbackDown = lo.Flags&net.FlagUp == 0
	}
	addrs, err := net.InterfaceAddrs()
	f.Addresses = fact.Of[[]netip.Addr](nil, err)
	for _, prefix := range prefixesOf(addrs) {
		f.Addresses.Value = append(f.Addresses.Value, prefix.Addr())
	}
}

func prefixesOf(addrs []net.Addr) (prefixes []netip.Prefix) {
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func (x *examination) cgroups() fact.Fact[host.Cgroups] {
	text, err := x.read("/sys/fs/cgroup/cgroup.controllers")
	if !errors.Is(err, fs.ErrNotExist) {
		return fact.Of(host.Cgroups{V2: true, Controllers: strings.Fields(text)}, err)
	}
	var v1 host.Cgroups
	rows, err := x.table("/proc/cgroups", 1)
	for _, row := range rows {
		if row[3] == "1" {
			v1.Controllers = append(v1.Controllers, row[0])
		}
	}
	return fact.Of(v1, err)
}

// ports reads the kernel's tables. Binding a port to try it could disturb its owner.
func (x *examination) ports() fact.Fact[[]int] {
	const listening = "0A"
	var ports []int
	v4, err := x.table("/proc/net/tcp", 1)
	v6, _ := x.table("/proc/net/tcp6", 1) // IPv6 may be off
	for _, row := range slices.Concat(v4, v6) {
		_, digits, _ := strings.Cut(row[1], ":")
		if port, err := strconv.ParseUint(digits, 16, 16); err == nil && row[3] == listening {
			ports = append(ports, int(port))
		}
	}
	return fact.Of(ports, err)
}

func (x *examination) defaultRoutes() fact.Fact[[]string] {
	var families []string
	v4, err := x.table("/proc/net/route", 1)
	if slices.ContainsFunc(v4, func(row []string) bool {
		return len(row) > 7 && row[1] == "00000000" && row[7] == "00000000"
	}) {
		families = append(families, "IPv4")
	}
	v6, _ := x.table("/proc/net/ipv6_route", 0)
	if slices.ContainsFunc(v6, func(row []string) bool { return row[1] == "00" && row[len(row)-1] != "lo" }) {
		families = append(families, "IPv6")
	}
	return fact.Of(families, err)
}
