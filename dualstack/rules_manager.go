package dualstack

import (
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func dashed(field string, args Args) (hits []hit) {
	for _, arg := range args {
		if strings.HasPrefix(arg.Name, "-") {
			hits = append(hits, at(argField(field, quote.Text(arg.Name)),
				`dashes are added to a name that already has them ("bad flag syntax")`))
		}
	}
	return hits
}

// unparsable reports whether the controller manager refuses the argument's value.
func (v *view) unparsable(arg Arg) bool {
	var err error
	switch arg.Name {
	case flagMask, flagMask4, flagMask6:
		_, err = strconv.ParseInt(arg.Value, 0, 32)
	case flagAllocate:
		_, err = strconv.ParseBool(arg.Value)
	}
	return err != nil && !v.isTemplate(arg.Value)
}

func managerFlagSyntax(v *view) []hit {
	hits := dashed(fieldManager, v.ControllerManagerArgs)
	for _, arg := range v.ControllerManagerArgs {
		if v.unparsable(arg) {
			hits = append(hits, at(argField(fieldManager, arg.Name), `the value %s does not parse ("invalid argument")`,
				quote.Value(arg.Value)))
		}
	}
	return hits
}

// cloudAllocator holds from 1.31, when the last cloud provider left the tree.
func cloudAllocator(v *view) []hit {
	allocator, _, _ := v.arg(fieldManager, flagAllocator)
	return when(v.allocates && v.minor >= 31 && allocator == "CloudAllocator", at(argField(fieldManager, flagAllocator),
		`it has no cloud provider to allocate with ("--cidr-allocator-type is set to 'CloudAllocator' but cloud provider `+
			`is not configured")`))
}

func managerPodSyntax(v *view) []hit {
	const words = "invalid CIDR address"
	switch pods := v.managerPods; {
	case !v.allocates || pods.template:
		return nil
	case pods.text == "":
		return []hit{at(pods.field, "node CIDR allocation is on, and there is no pod CIDR (%q)", words)}
	default:
		return syntax(parseList(pods.field, strings.TrimSpace(pods.text)), words)
	}
}

func managerPodShape(v *view) []hit {
	if !v.allocates {
		return nil
	}
	count := strconv.Itoa(v.managerPods.count())
	if v.managerPods.dual() {
		return shape(v.managerPods, "length of clusterCIDRs is:"+count+" more than max allowed of 2")
	}
	return shape(v.managerPods, "len of ClusterCIDRs=="+count+" and they are not configured as dual stack")
}

func managerServiceShape(v *view) []hit {
	services := v.managerServices
	if services.count() > 2 {
		return []hit{at(services.field, `there are %d service CIDRs ("--service-cluster-ip-range can not contain more than `+
			`two entries")`, services.count())}
	}
	return when(len(v.allocated()) > 0, shape(services, "serviceCIDR and secondaryServiceCIDR are not dualstack")...)
}

func maskConflict(v *view) []hit {
	pods := v.allocated()
	refuse := func(flag maskFlag, why, words string) []hit {
		return []hit{at(flag.field(), "%s (%q), so nothing signs cluster-info", why, words)}
	}
	switch {
	case len(pods) == 0:
	case len(pods) == 2:
		if v.mask.value != 0 {
			return refuse(v.mask, "it gets --"+flagMask+", and the pod CIDR is dual-stack",
				"usage of --node-cidr-mask-size is not allowed with dual-stack clusters")
		}
	case v.mask.value != 0 && (v.mask4.value != 0 || v.mask6.value != 0):
		return refuse(v.mask, "it gets --"+flagMask+" beside the flag of one family",
			"usage of --node-cidr-mask-size-ipv4 and --node-cidr-mask-size-ipv6 is not allowed if --node-cidr-mask-size is set")
	case pods[0].family() == ipv6 && v.mask4.value != 0:
		return refuse(v.mask4, "it gets an IPv4 mask, and the pod CIDR is IPv6 only",
			"usage of --node-cidr-mask-size-ipv4 is not allowed for a single-stack IPv6 cluster")
	case pods[0].family() == ipv4 && v.mask6.value != 0:
		return refuse(v.mask6, "it gets an IPv6 mask, and the pod CIDR is IPv4 only",
			"usage of --node-cidr-mask-size-ipv6 is not allowed for a single-stack IPv4 cluster")
	}
	return nil
}

func managerMasks(v *view) (hits []hit) {
	for _, s := range v.splits() {
		if s.tooCoarse() {
			hits = append(hits, at(s.field, `%s is less than one /%d node block ("mask size of cluster CIDR must be less than `+
				`or equal to --node-cidr-mask-size configured for CIDR family")`, s.cidr, s.mask).in(s.cidr))
		} else if s.tooFine() {
			hits = append(hits, at(s.field, `%s has more than 65,536 node blocks of /%d ("New CIDR set failed; `+
				`the node CIDR size is too big")`, s.cidr, s.mask).in(s.cidr))
		}
	}
	return hits
}

func impossibleMasks(v *view) (hits []hit) {
	for _, s := range v.splits() {
		if s.impossible() {
			hits = append(hits, at(s.field, "the node mask /%d is longer than an %s address, so no node can get a "+
				"valid block", s.mask, s.family().name).in(s.cidr))
		}
	}
	return hits
}

func signerOff(v *view) []hit {
	names, given, _ := v.arg(fieldManager, flagControllers)
	return when(given && !controllers.Signer.In(names), at(argField(fieldManager, flagControllers),
		"with --controllers=%s the controller manager does not run bootstrapsigner, which * leaves out, so nothing signs "+
			"cluster-info", quote.Value(names)))
}
