package dualstack

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Change is one edit that [Repair] made.
type Change struct {
	// Field is a path, as in a finding's Subject.
	Field string
	// Value is the new value. Empty means that the field was removed.
	Value string
}

// String returns "set FIELD to VALUE" or "remove FIELD".
func (c Change) String() string {
	if c.Value == "" {
		return "remove " + quote.Text(c.Field)
	}
	return "set " + quote.Text(c.Field) + " to " + quote.Value(c.Value)
}

// A stage is one part of Repair. They run in this order.
type stage int

const (
	byHand stage = iota
	stageArgs
	stageServices
	stagePods
	stageProxy
)

// Repair returns a network near n whose CIDRs, masks and arguments pass
// [Check], and the edits that lead to it. It changes a mask rather than a
// range, and resizes a CIDR rather than move it. It cannot know the hosts'
// addresses, so findings about those and about family order remain.
//
// It is meant for a cluster that is not built yet. For a running one, whose
// ranges must stay, use [ControllerManagerArgs].
func Repair(n Network) (Network, []Change) {
	fixed := n
	for i, apply := range []func(*view) Network{
		stageArgs: repairArgs, stageServices: repairServices, stagePods: repairPods, stageProxy: repairProxy,
	} {
		v := newView(fixed)
		if apply != nil && slices.ContainsFunc(rules(), func(r rule) bool {
			return r.stage == stage(i) && r.appliesTo(n) && len(r.find(v)) > 0
		}) {
			fixed = apply(v)
		}
	}
	changes := slices.Concat(when(n.PodSubnet != fixed.PodSubnet, Change{fieldPods, fixed.PodSubnet}),
		when(n.ServiceSubnet != fixed.ServiceSubnet, Change{fieldServices, fixed.ServiceSubnet}),
		argChanges(fieldManager, n.ControllerManagerArgs, fixed.ControllerManagerArgs),
		argChanges(fieldAPIServer, n.APIServerArgs, fixed.APIServerArgs),
		when(n.ProxyClusterCIDR != fixed.ProxyClusterCIDR, Change{fieldProxy, fixed.ProxyClusterCIDR}))
	return fixed, changes
}

func argChanges(field string, before, after Args) (changes []Change) {
	was, is := map[string][]string{}, map[string][]string{}
	for _, arg := range before {
		was[arg.Name] = append(was[arg.Name], arg.Value)
	}
	for _, arg := range after {
		is[arg.Name] = append(is[arg.Name], arg.Value)
	}
	for _, arg := range slices.Concat(before, after) {
		if values := is[arg.Name]; !slices.Equal(was[arg.Name], values) {
			changes = append(changes, Change{argField(field, arg.Name), strings.Join(values, ",")})
		}
		delete(was, arg.Name)
		delete(is, arg.Name)
	}
	return changes
}

func (a Args) with(name, value string) Args { return append(a.without(name), Arg{name, value}) }

// replacing sets an argument only if it is there.
func (a Args) replacing(name, value string) Args {
	if _, ok := a.Get(name); !ok {
		return a
	}
	return a.with(name, value)
}

func undashed(args Args) Args {
	args = slices.Clone(args)
	for i := range args {
		args[i].Name = strings.TrimLeft(args[i].Name, "-")
	}
	return args
}

func repairArgs(v *view) Network {
	n := v.Network
	n.APIServerArgs = undashed(n.APIServerArgs)
	n.ControllerManagerArgs = slices.DeleteFunc(undashed(n.ControllerManagerArgs), v.unparsable)
	if v = newView(n); len(cloudAllocator(v)) > 0 {
		n.ControllerManagerArgs = n.ControllerManagerArgs.without(flagAllocator)
	}
	if names, _, _ := v.arg(fieldManager, flagControllers); len(signerOff(v)) > 0 {
		n.ControllerManagerArgs = n.ControllerManagerArgs.with(flagControllers, controllers.Signer.AddTo(names))
	}
	return n
}

// salvage returns the first readable range of each family, or else a spare one.
func salvage(l list, spare string) (ranges []cidr) {
	for item := range strings.FieldsFuncSeq(l.text, func(r rune) bool { return strings.ContainsRune(", \t\n;", r) }) {
		c, ok := parseCIDR(item)
		if ok && !(list{items: ranges}).has(c.family()) {
			ranges = append(ranges, c)
		}
	}
	if len(ranges) == 0 {
		return parseList("", spare).items
	}
	return ranges
}

func join(ranges []cidr) string {
	texts := make([]string, len(ranges))
	for i, c := range ranges {
		texts[i] = c.String()
	}
	return strings.Join(texts, ",")
}

// resized returns the CIDR around c's written address with another length.
// Growing stays inside private address space, which the user may be assumed to own.
func resized(c cidr, length int) []netip.Prefix {
	p := netip.PrefixFrom(c.written, length).Masked()
	private := p.Addr().IsPrivate() && (p.Addr().Is6() || length >= 16 || length >= 8 && p.Addr().As4()[0] == 10)
	return when(p.IsValid() && (length >= c.Bits() || private), p)
}

func spares(texts []string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
}

// clear reports whether p holds no host and no reserved address, and overlaps none of the others.
func (v *view) clear(p netip.Prefix, others []cidr) bool {
	_, isReserved := reservedIn(p)
	return !isReserved && (!p.Contains(v.advertise) || v.advertise.IsUnspecified()) &&
		!slices.ContainsFunc(others, func(c cidr) bool { return c.Overlaps(p) }) &&
		!slices.ContainsFunc(v.addresses, func(a hostAddress) bool { return p.Contains(a.Addr) })
}

func repairServices(v *view) Network {
	n, home := v.Network, ipv4
	if v.services().template {
		return n
	}
	if v.advertise.IsValid() {
		home = familyOf(v.advertise)
	}
	ranges := salvage(v.services(), home.spareServices[0])
	for i, c := range ranges {
		f := c.family()
		if c.hostBits() >= 4 && c.hostBits() <= maxServiceBits && v.clear(c.Prefix, nil) {
			continue
		}
		for _, p := range slices.Concat(resized(c, f.bits-min(max(c.hostBits(), 8), maxServiceBits)),
			spares(f.spareServices)) {
			if ranges[i].Prefix = p; v.clear(p, v.pods().usable()) {
				break
			}
		}
	}
	text := join(ranges)
	if n.ServiceSubnet != "" || v.services().field == fieldServices {
		n.ServiceSubnet = text
	}
	n.ControllerManagerArgs = n.ControllerManagerArgs.replacing(flagServices, text)
	n.APIServerArgs = n.APIServerArgs.replacing(flagServices, text)
	return n
}

// masks lists the node masks worth trying for a CIDR, the user's own first.
func (v *view) masks(c cidr, dual bool) []int {
	f := c.family()
	asked := v.familyMask(f).value
	if m := v.mask.value; m != 0 && (!dual || asked == 0 && (m <= ipv4.bits) == (f == ipv4)) {
		asked = m
	}
	masks := []int{cmp.Or(asked, f.defaultMask), f.defaultMask}
	for _, gap := range []int{8, 12, 16, 7, 6, 5, 4, 3, 2, 1, 0} {
		masks = append(masks, c.Bits()+gap)
	}
	return masks
}

// maskFor returns the first mask that gives enough blocks with enough room. A
// mask that was not asked for must leave room for the kubelet's default limit.
func (v *view) maskFor(p netip.Prefix, masks []int, blocks, pods int) (int, bool) {
	const defaultMaxPods = 110
	f := familyOf(p.Addr())
	for _, strict := range []bool{true, false} {
		for i, mask := range masks {
			room := pods
			if strict && i > 0 {
				room = max(pods, defaultMaxPods)
			}
			free, _ := freeBlocks(p, mask, v.services().usable())
			if mask >= p.Bits() && mask-p.Bits() <= maxMaskGap && mask <= f.bits && free >= blocks &&
				podsPerBlock(f, mask) >= room {
				return mask, true
			}
		}
	}
	return 0, false
}

// place finds a pod CIDR near c and a mask for it.
func (v *view) place(c cidr, dual bool) (netip.Prefix, int, bool) {
	f, masks := c.family(), v.masks(c, dual)
	candidates := []netip.Prefix{c.Prefix}
	for _, mask := range masks[:2] {
		candidates = slices.Concat(candidates, resized(c, mask-8), resized(c, mask-12), resized(c, mask-maxMaskGap))
	}
	if f == ipv6 {
		candidates = append(candidates, resized(c, 112)...)
	}
	for _, p := range append(candidates, spares(f.sparePods)...) {
		if f.bits-p.Bits() < 4 || !v.clear(p, v.services().usable()) {
			continue
		}
		if !v.allocates && !v.kubeadmChecksMasks() {
			return p, 0, true
		}
		tries := slices.Concat(masks[:2], v.masks(cidr{Prefix: p}, dual)[2:])
		mask, ok := v.maskFor(p, tries, v.blocksWanted(), max(v.MaxPods, 1))
		if ok && (mask == masks[0] || mask <= f.bits-7) {
			return p, mask, true
		}
	}
	return netip.Prefix{}, 0, false
}

func repairPods(v *view) Network {
	n, home := v.Network, ipv4
	if v.pods().template {
		return n
	}
	if services := v.services().usable(); len(services) > 0 {
		home = services[0].family()
	}
	ranges := salvage(v.pods(), home.sparePods[0])
	args := n.ControllerManagerArgs
	if v.allocates {
		args = args.without(flagMask)
		for _, f := range []*family{ipv4, ipv6} {
			if !(list{items: ranges}).has(f) {
				args = args.without(f.maskFlag)
			}
		}
	}
	moved := !v.pods().legal() || n.PodSubnet != "" && n.PodSubnet != v.pods().text
	for i, c := range ranges {
		p, mask, ok := v.place(c, len(ranges) == 2)
		if !ok {
			return v.Network
		}
		f := c.family()
		moved, ranges[i].Prefix = moved || p != c.Prefix || c.ones != c.Bits(), p
		if _, given := args.Get(f.maskFlag); mask != 0 && (given || mask != f.defaultMask) &&
			!slices.ContainsFunc(args.all(f.maskFlag), v.isTemplate) {
			args = args.with(f.maskFlag, strconv.Itoa(mask))
		}
	}
	if text := join(ranges); moved {
		if n.PodSubnet != "" || v.pods().field == fieldPods {
			n.PodSubnet = text
		}
		if n.ProxyClusterCIDR != "" {
			n.ProxyClusterCIDR = text
		}
		args = args.replacing(flagPods, text)
	}
	n.ControllerManagerArgs = args
	return n
}

func repairProxy(v *view) Network {
	v.ProxyClusterCIDR = join(v.pods().usable())
	return v.Network
}
