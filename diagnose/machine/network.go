package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
)

// A plugin is a CNI configuration, or one plugin of it.
type plugin struct {
	Name, Type string
	Plugins    []plugin
	IPAM       struct {
		Type, Subnet, DataDir string
		Ranges                [][]struct{ Subnet string }
	}
	// These are of the bridge plugin.
	Bridge                                    string
	IsGateway, IsDefaultGateway, ForceAddress bool
	// Delegate is what flannel calls.
	Delegate *plugin
}

// readPlugins returns the plugins of a file, with those that they call. Each has the name of the network.
func (x *examination) readPlugins(file string) (all []plugin) {
	var list plugin
	text, _ := x.read(file)
	_ = json.Unmarshal([]byte(text), &list) // of a file that does not parse, the runtime says so itself
	for _, p := range append(list.Plugins, list) {
		p.Name = list.Name
		if p.Type == "antrea" { // its agent brings the IPAM plugin
			p.IPAM.Type = ""
		}
		if p.Type != "" {
			all = append(all, p)
		}
		if p.Type == "flannel" {
			all = append(all, x.flannelsDelegate(p))
		}
	}
	return all
}

var flannelsSubnet = regexp.MustCompile(`(?m)^FLANNEL_SUBNET=(\S+)`)

func (x *examination) flannelsDelegate(flannel plugin) plugin {
	p := *cmp.Or(flannel.Delegate, &plugin{})
	p.Name, p.IsGateway = flannel.Name, true
	p.Type, p.IPAM.Type = cmp.Or(p.Type, "bridge"), cmp.Or(flannel.IPAM.Type, "host-local")
	text, _ := x.read("/run/flannel/subnet.env")
	if m := flannelsSubnet.FindStringSubmatch(text); m != nil {
		p.IPAM.Subnet = m[1]
	}
	return p
}

// lacks reports whether none of the folders has a program. One that we may not look for counts as there.
func (x *examination) lacks(folders []string, program string) bool {
	return !slices.ContainsFunc(folders, func(folder string) bool {
		_, err := x.stat(path.Join(folder, program))
		return errors.Is(err, fs.ErrPermission) || x.isProgram(path.Join(folder, program))
	})
}

func (x *examination) missingPlugins(plugins []plugin, folders []string) (missing []string) {
	for _, p := range plugins {
		for _, name := range []string{p.Type, p.IPAM.Type} {
			if name != "" && x.lacks(folders, name) && !slices.Contains(missing, name) {
				missing = append(missing, name)
			}
		}
	}
	return missing
}

// readNetwork holds the CNI configuration that containerd uses, which is the first, against the machine.
func (x *examination) readNetwork(c containerdConfig) {
	files := slices.DeleteFunc(x.list(c.CNI.ConfDir, ""), func(name string) bool {
		return !slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(name))
	})
	folders := slices.DeleteFunc(append(c.CNI.BinDirs, c.CNI.BinDir), func(name string) bool { return name == "" })
	if c.CNI.ConfDir == "" || len(files) == 0 || len(folders) == 0 {
		return
	}
	r := &x.facts.Runtime
	x.plugins = x.readPlugins(files[0])
	needed := x.plugins
	if !c.CNI.UseInternalLoopback {
		needed = append(slices.Clone(needed), plugin{Type: "loopback"})
	}
	r.CNIFile, r.CNIFolder, r.MissingPlugins = files[0], folders[0], x.missingPlugins(needed, folders)
	if len(files) > 1 && !slices.Contains(r.MissingPlugins, "loopback") {
		next := x.readPlugins(files[1])
		if len(next) > 0 && next[0].Type != "loopback" && len(x.missingPlugins(next, folders)) == 0 {
			r.NextCNIFile = files[1]
		}
	}
	if i := slices.IndexFunc(x.plugins, func(p plugin) bool { return p.Type == "bridge" }); i >= 0 {
		r.Bridge = bridgeOf(x.plugins[i])
	}
}

var pluginNotFound = regexp.MustCompile(`failed to find plugin [\\"]*([\w.-]+)[\\"]* in path \[([^\]]*)\]`)

// readNamedPlugins looks for the programs that the kubelet's errors name. A plugin may call any other.
func (x *examination) readNamedPlugins() {
	r := &x.facts.Runtime
	for _, m := range pluginNotFound.FindAllStringSubmatch(strings.Join(r.Failures, "\n"), -1) {
		name, folders := m[1], strings.Fields(m[2])
		if len(folders) > 0 && x.lacks(folders, name) && !slices.Contains(r.MissingPlugins, name) {
			r.MissingPlugins, r.CNIFolder = append(r.MissingPlugins, name), cmp.Or(r.CNIFolder, folders[0])
		}
	}
}

func bridgeOf(p plugin) host.Bridge {
	bridge := host.Bridge{Name: cmp.Or(p.Bridge, "cni0")}
	link, err := net.InterfaceByName(bridge.Name)
	if err != nil || p.ForceAddress || !p.IsGateway && !p.IsDefaultGateway { // then no old address is in its way
		return bridge
	}
	addrs, _ := link.Addrs()
	bridge.Has = slices.DeleteFunc(prefixesOf(addrs), func(prefix netip.Prefix) bool { return !prefix.Addr().Is4() })
	subnets := []string{p.IPAM.Subnet}
	for _, r := range slices.Concat(p.IPAM.Ranges...) {
		subnets = append(subnets, r.Subnet)
	}
	for _, subnet := range subnets {
		if prefix, err := netip.ParsePrefix(subnet); err == nil && prefix.Addr().Is4() {
			bridge.Wants = append(bridge.Wants, prefix.Masked())
		}
	}
	return bridge
}

// readLeases finds the addresses that host-local keeps for sandboxes which are gone, if it has no more to give.
func (x *examination) readLeases(sandboxIDs []string) {
	r := &x.facts.Runtime
	i := slices.IndexFunc(x.plugins, func(p plugin) bool { return p.IPAM.Type == "host-local" })
	if i < 0 || !r.Containers.OK() || !strings.Contains(strings.Join(r.Failures, "\n"), "no IP addresses available") {
		return
	}
	r.LeaseFolder = path.Join(cmp.Or(x.plugins[i].IPAM.DataDir, "/var/lib/cni/networks"), x.plugins[i].Name)
	for _, file := range x.list(r.LeaseFolder, "") {
		_, notAddress := netip.ParseAddr(path.Base(file))
		text, err := x.read(file)
		holder, _, _ := strings.Cut(text, "\n")
		if notAddress == nil && err == nil && !slices.Contains(sandboxIDs, strings.TrimSpace(holder)) {
			r.StaleLeases = append(r.StaleLeases, path.Base(file))
		}
	}
}
