package kubekey

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// kubeKeySettings are the fields of KubeKey 3 that decide the controller
// manager's arguments.
type kubeKeySettings struct {
	pods, services string
	size4, size6   string
	// paired says that the first control-plane host's internalAddress has two
	// parts. That alone chooses the mask flags; the CIDRs play no part.
	paired bool
	unsure bool // that address is not known
	args   dualstack.Args
}

func (s kubeKeySettings) apply(n dualstack.Network) dualstack.Network {
	written := dualstack.Args{{Name: installer.Mask, Value: s.size4}}
	if s.unsure {
		written = dualstack.Args{
			{Name: installer.Mask, Value: installer.Unknown},
			{Name: installer.Mask4, Value: installer.Unknown},
			{Name: installer.Mask6, Value: installer.Unknown},
		}
	} else if s.paired {
		written = dualstack.Args{{Name: installer.Mask4, Value: s.size4}, {Name: installer.Mask6, Value: s.size6}}
	}
	written = slices.DeleteFunc(written, func(a dualstack.Arg) bool { _, replaced := s.args.Get(a.Name); return replaced })
	n.PodSubnet, n.ServiceSubnet, n.ControllerManagerArgs = s.pods, s.services, slices.Concat(written, s.args)
	return n
}

func isMask(a dualstack.Arg) bool {
	return strings.HasPrefix(strings.TrimLeft(a.Name, "-"), installer.Mask)
}

func dual(ranges string) bool {
	return installer.Family(ranges, false) != "" && installer.Family(ranges, true) != ""
}

func (k *kubeKey3) explain(address document.Value) {
	k.Advice = k.advise
	k.Fixes = map[kubejoin.Code]string{
		kubejoin.CodeAdvertiseFamilyMismatch: `Put the IPv4 address first in internalAddress, as "IPV4,IPV6", and the IPv4 ` +
			`CIDR first in kubeServiceCIDR and kubePodsCIDR.`,
	}
	host := quote.Value(k.master.GetFold("name").Text())
	for flag, why := range map[string]string{installer.Mask: "is one address, not a pair", installer.Mask6: "is a pair",
		installer.Mask4: "is a pair"} {
		if k.Computed[installer.ManagerArg(flag)] {
			k.Notes[installer.ManagerArg(flag)] = fmt.Sprintf(
				"KubeKey writes that flag because internalAddress of the first control-plane host, %s, %s", host, why)
		}
	}
	k.Place = func(f dualstack.Problem) (document.Value, bool) {
		return address, f.Code == kubejoin.CodeNodeMaskFlagConflict && k.Computed[f.Subject] &&
			k.settings.paired != dual(k.settings.pods)
	}
}

// repaired returns the settings that dualstack.Repair leads to, once the
// addresses suit the CIDRs.
func (k *kubeKey3) repaired(s kubeKeySettings) (kubeKeySettings, dualstack.Network) {
	for range 2 { // fixing the CIDRs may change their families
		s.paired = dual(s.pods)
		fixed, _ := dualstack.Repair(s.apply(k.Network))
		args := fixed.ControllerManagerArgs
		single, _ := args.Get(installer.Mask)
		size4, _ := args.Get(installer.Mask4)
		size6, _ := args.Get(installer.Mask6)
		if !s.unsure {
			s.size4 = cmp.Or(size4, single, "24")
			if s.paired {
				s.size6 = cmp.Or(size6, "64")
			}
		}
		s.pods, s.services, s.args = fixed.PodSubnet, fixed.ServiceSubnet, slices.DeleteFunc(slices.Clone(args), isMask)
	}
	s.paired = dual(s.pods)
	fixed, _ := dualstack.Repair(s.apply(k.Network))
	return s, fixed
}

// works reports whether KubeKey can express the repair. Calico takes the masks
// as its block sizes, and has no IPv6 block larger than a /116.
func (k *kubeKey3) works(s kubeKeySettings) bool {
	report := dualstack.Check(s.apply(k.Network))
	size6, _ := strconv.Atoi(s.size6)
	return !report.Has(kubejoin.CodeNodeMaskOutOfRange) && !report.Has(kubejoin.CodeNodeMaskFlagConflict) &&
		(!k.calico || !s.paired || size6 >= 116 || s.size6 == k.settings.size6 || placeholder.In(s.size6))
}

func (k *kubeKey3) advise() (steps []string) {
	was := k.settings
	narrowed, plain := was, was
	narrowed.size6, plain.size4, plain.size6, plain.pods = "120", "24", "120", kubeKeyPods
	narrowed.args = slices.DeleteFunc(slices.Clone(was.args), isMask)
	plain.args = narrowed.args
	if dual(was.pods) {
		address, _, _ := strings.Cut(strings.TrimSpace(installer.Family(was.pods, true)), "/")
		narrowed.pods, plain.pods = installer.Family(was.pods, false)+","+address+"/112", kubeKeyPods+","+address+"/112"
	}
	var now kubeKeySettings
	var fixed dualstack.Network
	for _, start := range []kubeKeySettings{was, narrowed, plain} {
		now, fixed = k.repaired(start)
		if k.works(now) {
			break
		}
	}

	if now.paired != was.paired && !was.unsure {
		steps = append(steps, k.addressStep(now.paired))
	}
	set := func(field, value string) { steps = append(steps, "set "+k.Name(field)+" to "+value) }
	if now.pods != was.pods {
		set(installer.Pods, quote.Value(now.pods))
	}
	if now.services != was.services {
		set(installer.Services, quote.Value(now.services))
	}
	if now.size4 != was.size4 {
		steps = append(steps, "set "+k.kubernetes.Path()+".nodeCidrMaskSize to "+quote.Text(now.size4))
	}
	if now.paired && (now.size6 != was.size6 || !was.paired || now.pods != was.pods) {
		steps = append(steps, "set "+k.kubernetes.Path()+".nodeCidrMaskSizeIPv6 to "+quote.Text(now.size6))
	}
	for _, arg := range was.args {
		if _, kept := now.args.Get(arg.Name); !kept {
			steps = append(steps, k.Step(dualstack.Change{Field: installer.ManagerArg(arg.Name)}))
		}
	}
	for _, arg := range now.args {
		if old, _ := was.args.Get(arg.Name); old != arg.Value {
			steps = append(steps, k.Step(dualstack.Change{Field: installer.ManagerArg(arg.Name), Value: arg.Value}))
		}
	}
	_, changes := dualstack.Repair(k.Network)
	for _, c := range changes {
		if strings.HasPrefix(c.Field, installer.APIServer) {
			steps = append(steps, k.Step(c))
		}
	}
	if fixed.ProxyClusterCIDR != k.Network.ProxyClusterCIDR {
		steps = append(steps, k.Step(dualstack.Change{Field: installer.Proxy, Value: fixed.ProxyClusterCIDR}))
	}
	return steps
}

func (k *kubeKey3) addressStep(paired bool) string {
	first, _, _ := strings.Cut(internalAddress(k.master).Text(), ",")
	if !paired {
		return fmt.Sprintf("give each host one internalAddress, such as %s (or make both CIDRs dual-stack)",
			quote.Value(first))
	}
	step := "make each host's internalAddress a pair, such as " + quote.Value(first+","+k.master.GetFold("ip6").Or("IPV6"))
	if k.master.GetFold("ip6").Exists() {
		step += " (ip6 is ignored)"
	}
	if k.master.GetFold("address").Text() == "" {
		step += ", and give it an address for SSH"
	}
	return step
}
