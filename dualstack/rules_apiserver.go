package dualstack

import (
	"math"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func apiServerFlagSyntax(v *view) []hit { return dashed(fieldAPIServer, v.APIServerArgs) }

func apiServiceSyntax(v *view) []hit { return syntax(v.apiServices, "is not a valid cidr") }

func apiServiceShape(v *view) []hit {
	if v.apiServices.count() > 2 {
		return shape(v.apiServices, "--service-cluster-ip-range must not contain more than two entries")
	}
	return shape(v.apiServices,
		"--service-cluster-ip-range[0] and --service-cluster-ip-range[1] must be of different IP family")
}

// serviceBits returns the most host bits that the API server takes in a service CIDR.
func (v *view) serviceBits() int {
	gates, _, known := v.arg(fieldAPIServer, flagGates)
	gate := func(name string, onFrom int) bool {
		on := v.minor >= onFrom
		for setting := range strings.SplitSeq(strings.ReplaceAll(gates, " ", ""), ",") {
			if value, found := strings.CutPrefix(setting, name+"="); found {
				on, _ = strconv.ParseBool(value)
			}
		}
		return on
	}
	switch multi := gate("MultiCIDRServiceAllocator", 33); {
	case !known:
	case !multi, v.minor < 27, v.minor >= 31 && !gate("DisableAllocatorDualWrite", 34):
		return maxServiceBits
	case v.minor < 29:
		return 64
	}
	return ipv6.bits
}

func apiServiceSize(v *view) []hit {
	hits := oversized(v.apiServices, v.serviceBits(), "specified --service-cluster-ip-range is too large")
	if ranges := v.apiServices.parsed(); len(ranges) > 0 && ranges[0].hostBits() < 3 {
		hits = append(hits, at(v.apiServices.field,
			`%s is too small ("the service cluster IP range must be at least 8 IP addresses")`, ranges[0]).in(ranges[0]))
	}
	return hits
}

func unallocatableServices(v *view) (hits []hit) {
	for _, c := range when(v.serviceBits() > 64, v.apiServices.usable()...) {
		if c.hostBits() > 64 {
			hits = append(hits, at(v.apiServices.field,
				"%s is larger than a /64, so the API server starts but gives no Service an address from it", c).in(c))
		}
	}
	return hits
}

func apiAdvertise(v *view) []hit {
	text, given, _ := v.arg(fieldAPIServer, flagAdvertise)
	if local := v.advertise.IsLoopback() || v.advertise.IsLinkLocalUnicast(); given && local && v.minor >= 37 &&
		v.minor != math.MaxInt {
		return []hit{at(v.advertiseField, "from 1.37, %s is refused, since it is loopback or link-local",
			v.advertise).fixedBy(fixAdvertise)}
	}
	return when(given && text != "" && !v.advertise.IsValid(),
		at(v.advertiseField, `%s is not one IP address ("failed to parse IP")`, quote.Value(text)).fixedBy(fixAdvertise))
}

func advertiseFamily(v *view) []hit {
	services := v.apiServices.parsed()
	reconciler, _, known := v.arg(fieldAPIServer, flagReconciler)
	if len(services) == 0 || !v.advertise.IsValid() || v.advertise.IsUnspecified() || reconciler == "none" || !known ||
		v.minor < 24 {
		return nil
	}
	first, advertised := services[0].family(), familyOf(v.advertise)
	return when(first != advertised, at(v.advertiseField,
		`the advertise address %s is %s, and the first service CIDR %s is %s ("service IP family must match public address `+
			`family")`,
		v.advertise, advertised.name, services[0], first.name).
		fixedBy("Set "+v.advertiseField+" to an "+first.name+" address of the host, or list the "+advertised.name+
			" CIDR first in both "+fieldServices+" and "+fieldPods+"."))
}
