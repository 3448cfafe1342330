package dualstack

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

const (
	oldestMinor = 26
	// maxMaskGap is how far a node mask may lie from its pod prefix.
	maxMaskGap = 16
	// maxServiceBits is the most host bits that a service CIDR may have.
	maxServiceBits = 20
)

// A view is a Network as each component would receive it.
type view struct {
	Network
	minor    int
	unknowns []Unknown

	kubeadmPods, kubeadmServices list
	managerPods, managerServices list
	apiServices, proxyPods       list

	allocates          bool // node CIDR allocation is known to be on
	allocationUnknown  bool
	mask, mask4, mask6 maskFlag

	advertiseField string
	advertise      netip.Addr // invalid unless it is a literal
	addresses      []hostAddress
}

type maskFlag struct {
	name    string
	value   int // zero is unset
	unknown bool
}

func (m maskFlag) field() string { return argField(fieldManager, m.name) }

type hostAddress struct {
	netip.Addr
	host  int
	field string
}

func newView(n Network) *view {
	v := &view{Network: n, minor: math.MaxInt}
	if minor := kubeadm.Minor(n.KubernetesVersion); v.literal(fieldVersion, n.KubernetesVersion) && minor > 0 {
		v.minor = minor
	}
	if v.minor < oldestMinor {
		v.skip(fieldVersion, fmt.Sprintf("Kubernetes 1.%d is older than 1.%d, the oldest modelled; "+
			"rules of its own are not checked", v.minor, oldestMinor), "")
	}
	v.readRanges()
	v.readAllocation()
	v.readAddresses()
	return v
}

func (v *view) skip(field, reason, template string) {
	v.unknowns = append(v.unknowns, Unknown{kubejoin.Skip{Check: field, Reason: reason}, template})
}

// isTemplate reports whether a value will be filled in later, so that it cannot be judged.
func (v *view) isTemplate(value string) bool { return v.AllowTemplates && placeholder.In(value) }

// literal reports whether a value can be read, and records a skip if not.
func (v *view) literal(field, value string) bool {
	if v.isTemplate(value) {
		v.skip(field, quote.Value(value)+" is still a template", value)
		return false
	}
	return true
}

// arg returns the value that a component ends up with. When one of the list's
// names is a template, no argument of that list is known.
func (v *view) arg(field, name string) (value string, given, known bool) {
	args := v.args(field)
	if i := slices.IndexFunc(args, func(a Arg) bool { return v.isTemplate(a.Name) }); i >= 0 {
		return "", false, v.literal(field, args[i].Name)
	}
	values := args.all(name)
	if len(values) == 0 {
		return "", false, true
	}
	if !v.WithoutKubeadm && kubeadm.SortsArguments(v.KubernetesVersion) {
		slices.Sort(values)
	}
	value = values[len(values)-1]
	if name == flagControllers || name == flagGates { // these accumulate
		value = strings.Join(values, ",")
	}
	if !v.literal(argField(field, name), value) {
		return "", false, false
	}
	return value, true, true
}

func (v *view) args(field string) Args {
	if field == fieldManager {
		return v.ControllerManagerArgs
	}
	return v.APIServerArgs
}

func (v *view) list(field, text string) list {
	if !v.literal(field, text) {
		return list{field: field, template: true}
	}
	return parseList(field, text)
}

func (v *view) override(field, name string, generated list) list {
	value, given, known := v.arg(field, name)
	switch {
	case !known:
		return list{field: argField(field, name), template: true}
	case given:
		return parseList(argField(field, name), strings.TrimSpace(value))
	}
	return generated
}

func (v *view) readRanges() {
	services := v.ServiceSubnet
	if services == "" && !v.WithoutKubeadm {
		services = "10.96.0.0/12"
	}
	v.kubeadmPods, v.kubeadmServices = v.list(fieldPods, v.PodSubnet), v.list(fieldServices, services)
	v.managerPods = v.override(fieldManager, flagPods, v.kubeadmPods)
	v.apiServices = v.override(fieldAPIServer, flagServices, v.kubeadmServices)
	passedOn := list{field: fieldServices}
	if v.PodSubnet != "" { // kubeadm passes the service CIDR on only beside a pod CIDR
		passedOn = v.kubeadmServices
	}
	v.managerServices = v.override(fieldManager, flagServices, passedOn)
	v.proxyPods = v.list(fieldProxy, v.ProxyClusterCIDR)
}

// pods and services return the CIDRs that the cluster will really use.
func (v *view) pods() list {
	if v.managerPods.text == "" && v.PodSubnet != "" {
		return v.kubeadmPods
	}
	return v.managerPods
}

func (v *view) services() list {
	if v.apiServices.text == "" && !v.apiServices.template {
		return v.managerServices
	}
	return v.apiServices
}

func (v *view) readAllocation() {
	value, given, known := v.arg(fieldManager, flagAllocate)
	v.allocates, v.allocationUnknown = known && v.PodSubnet != "", !known
	if given {
		v.allocates, _ = strconv.ParseBool(value)
	}
	if names, given, _ := v.arg(fieldManager, flagControllers); given && !controllers.NodeIPAM.In(names) {
		v.allocates = false
	}
	read := func(name string) maskFlag {
		value, given, known := v.arg(fieldManager, name)
		n, err := strconv.ParseInt(value, 0, 32) // base 0, as the flag is parsed: 024 is 20
		if given && err != nil || !known {
			return maskFlag{name: name, unknown: true}
		}
		return maskFlag{name: name, value: int(n)}
	}
	v.mask, v.mask4, v.mask6 = read(flagMask), read(flagMask4), read(flagMask6)
}

func (v *view) readAddresses() {
	v.advertiseField = fieldAdvertise
	text := v.AdvertiseAddress
	v.literal(fieldAdvertise, text)
	v.literal(fieldEndpoint, v.ControlPlaneEndpoint)
	if value, given, known := v.arg(fieldAPIServer, flagAdvertise); given || !known {
		v.advertiseField, text = argField(fieldAPIServer, flagAdvertise), value
	}
	v.advertise, _ = parseIP(text)
	if services := v.apiServices.usable(); text == "" && len(services) > 0 && services[0].family() == ipv6 {
		v.skip(fieldAdvertise,
			"it is not set, so the host chooses it; the first service CIDR is IPv6, so it must be IPv6 too", "")
	}

	for i, host := range v.Hosts {
		start := len(v.addresses)
		note := func(field string, texts []string) {
			for _, text := range texts {
				addr, ok := parseIP(strings.TrimSpace(text))
				seen := slices.ContainsFunc(v.addresses[max(start, len(v.addresses)-maxListed):],
					func(a hostAddress) bool { return a.Addr == addr })
				if ok && !seen {
					v.addresses = append(v.addresses, hostAddress{addr, i, field})
				}
			}
		}
		for _, text := range host.Addresses {
			if field := hostField(i, "addresses"); v.literal(field, text) {
				note(field, []string{text})
			}
		}
		if field := hostField(i, "nodeIP"); v.literal(field, host.NodeIP) {
			note(field, strings.Split(host.NodeIP, ","))
		}
	}
}

func hostField(i int, name string) string { return "hosts[" + strconv.Itoa(i) + "]." + name }

func (v *view) hostName(i int) string {
	if v.Hosts[i].Name == "" {
		return "a host"
	}
	return "host " + quote.Value(v.Hosts[i].Name)
}

func (v *view) familyMask(f *family) maskFlag {
	if f == ipv4 {
		return v.mask4
	}
	return v.mask6
}

// allocated returns the pod CIDRs that the node allocator gets to work on.
func (v *view) allocated() []cidr { return when(v.allocates, v.managerPods.usable()...) }

// A split is a pod CIDR and the size of its node blocks.
type split struct {
	cidr
	mask int
	// field is the mask's flag, or the CIDR's when the mask is the default.
	field string
}

// splits returns each allocated range with its mask, if the mask flags agree.
func (v *view) splits() []split {
	if v.mask.unknown || v.mask4.unknown || v.mask6.unknown || len(maskConflict(v)) > 0 {
		return nil
	}
	var splits []split
	for _, c := range v.allocated() {
		flag := v.familyMask(c.family())
		if v.mask.value != 0 {
			flag = v.mask
		}
		s := split{c, cmp.Or(flag.value, c.family().defaultMask), flag.field()}
		if flag.value == 0 {
			s.field = v.managerPods.field
		}
		splits = append(splits, s)
	}
	return splits
}

func (s split) tooCoarse() bool { return s.ones > s.mask }
func (s split) tooFine() bool   { return s.family() == ipv6 && s.mask-s.ones > maxMaskGap }
func (s split) impossible() bool {
	return s.mask > s.family().bits
}
func (s split) works() bool { return !s.tooCoarse() && !s.tooFine() && !s.impossible() }
