package kubespray

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check/internal/ansible"
	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// validate applies those assertions of kubespray's role validate_inventory that are about nodes and their
// network. Where the role asks only the first host, this asks all.
func (k *kubespray) validate() {
	nodes := k.inventory.Members("k8s_cluster")
	for _, host := range slices.Concat(nodes, k.inventory.Members("etcd")) {
		if k.inventory.Has(host.Name) {
			k.Refuse(
				host.At,
				quote.Value(host.Name)+" is a group, and it is listed as a host, so Ansible looks for a machine of that name",
				"List it under children, as in [etcd:children].",
			)
			break
		}
	}
	for _, host := range k.inventory.Unlike(append([]*ansible.Host{k.first}, nodes...), kubesprayAddress) {
		if !k.Root.Spend(1) {
			return
		}
		h := hostRules{k, host}
		for _, s := range k.stacks {
			if s.validated {
				h.cidrs(s, len(nodes))
			}
		}
		h.choices()
		h.combinations()
		strict := !h.isOn("ignore_assert_errors") && !h.get("ignore_assert_errors").IsTemplate()
		if strict {
			h.ignorable()
		}
		if host == k.first && len(nodes) > 0 {
			h.groups(strict)
		}
	}
}

// kubesprayAddress reports whether a variable only says how to reach a host.
func kubesprayAddress(name string) bool {
	return strings.HasPrefix(name, "ansible_") ||
		slices.Contains([]string{"ip", "ip6", "access_ip", "access_ip6", "etcd_member_name"}, name)
}

// hostRules has the assertions about one host's variables.
type hostRules struct {
	*kubespray
	host *ansible.Host
}

func (h hostRules) get(name string) document.Value { return h.hostVar(h.host, name) }

// isOn reads a switch as a condition does: any text is true. A template is not on.
func (h hostRules) isOn(name string) bool {
	v := h.get(name).Lenient()
	return !v.IsTemplate() && (v.Bool(false) || v.Kind() == document.String && v.Text() != "")
}

// isNone reports whether a variable, or else its default, is known to be none of the values.
func (h hostRules) isNone(name, fallback string, values ...string) bool {
	v := h.get(name).Lenient()
	return !v.IsTemplate() && !slices.Contains(values, v.Or(fallback))
}

func (h hostRules) cidrs(s stack, hosts int) {
	podRange, serviceRange := h.network(s, s.pods, s.podRange), h.network(s, s.services, s.serviceRange)
	if podRange.Bits() >= serviceRange.Bits() && serviceRange.Overlaps(podRange) {
		h.stops(since(0), h.get(s.pods), "it lies within "+s.services, "Give the two CIDRs that do not overlap.")
	}
	if !h.isNone("kube_network_plugin", "calico", "calico") {
		return
	}
	prefix := h.get(s.prefix)
	block, err := strconv.Atoi(prefix.Or(s.block))
	switch {
	case err != nil:
	case prefix.Kind() == document.String:
		h.stops(since(0), prefix, "this is text and no number", "Write it without quotation marks.")
	case podRange.IsValid() && math.Exp2(float64(block-podRange.Bits())) < float64(hosts):
		h.stops(since(0), h.get(s.pods), fmt.Sprintf("it has fewer blocks of /%d than the %d hosts", block, hosts),
			"Make it larger, or raise "+s.prefix+".")
	}
}

// network returns a variable's CIDR, which is invalid unless it is one that the validation takes.
func (h hostRules) network(s stack, name, fallback string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(h.get(name).Or(fallback))
	if prefix.IsValid() && prefix != prefix.Masked() {
		h.stops(s.wantNetworks, h.get(name), "this is an address and not a network", "Write "+prefix.Masked().String()+".")
		return netip.Prefix{}
	}
	return prefix
}

func (h hostRules) oneOf(those releases, name, values string) {
	all := strings.Fields(values)
	if h.isNone(name, all[0], all...) {
		h.stops(those, h.get(name), "it does not support this value", "Use one of: "+strings.Join(all, ", ")+".")
	}
}

func (h hostRules) choices() {
	const plugins = "calico flannel cloud cilium cni kube-ovn kube-router macvlan custom_cni none"
	always, ofPlugins, ofModes := since(0), since(0), since(0)
	modes := "ipvs iptables nftables"
	if h.get("kube_network_plugin").Is("weave") {
		ofPlugins = since(29)
	}
	if h.get("kube_proxy_mode").Is("nftables") && h.releases.within(until(27)) {
		ofModes, modes = until(27), "ipvs iptables"
	}
	h.oneOf(ofPlugins, "kube_network_plugin", plugins)
	h.oneOf(ofModes, "kube_proxy_mode", modes)
	h.oneOf(always, "etcd_deployment_type", "host docker kubeadm")
	h.oneOf(always, "container_manager", "containerd docker crio")
	for _, removed := range []struct {
		name      string
		refusedBy releases
	}{
		{"etcd_kubeadm_enabled", releases{28, 28}}, {"kubelet_static_pod_path", since(31)},
		{"eviction_hard_control_plane", since(32)},
	} {
		if v := h.get(removed.name); v.Written() {
			h.stops(removed.refusedBy, v, "this variable was removed", "Remove it.")
		}
	}
}

func (h hostRules) combinations() {
	const runtime, fallback = "container_manager", "containerd"
	needs := func(name, what string) {
		h.stops(since(0), h.get(name), "this needs "+what, "Change one of the two variables.")
	}
	if h.get("etcd_deployment_type").Is("docker") && h.isNone(runtime, fallback, "docker") {
		needs("etcd_deployment_type", "docker as the "+runtime)
	}
}

// ignorable has the assertions that ignore_assert_errors turns off.
func (h hostRules) ignorable() {
	if len(h.stacks) > 0 && !h.stacks[0].ipv6 && h.stacks[0].validated &&
		h.isNone("kube_network_plugin", "calico", "calico", "none") {
		if why := installer.TooManyPods(h.get("kubelet_max_pods"), h.get(stack4.prefix).Or(stack4.block)); why != "" {
			h.stops(since(0), h.get("kubelet_max_pods"), why, installer.FixTooManyPods)
		}
	}
	h.oneOf(since(27), "cloud_provider", "external")
	const providers = "hcloud huaweicloud oci openstack vsphere manual"
	if name := "external_cloud_provider"; h.get("cloud_provider").Is("external") &&
		h.isNone(name, "", strings.Fields(providers)...) {
		h.stops(since(27), h.get(name), "an external cloud_provider needs a known "+name, "Set it to one of: "+
			strings.ReplaceAll(providers, " ", ", ")+".")
	}
}

// groups reports an empty group even when that assertion is ignored, since a later step fails.
func (h hostRules) groups(strict bool) {
	planes, etcd := len(h.inventory.Members("kube_control_plane")), len(h.inventory.Members("etcd"))
	declared, external := h.inventory.Has("etcd"), h.isNone("etcd_deployment_type", "host", "kubeadm")
	if !declared {
		etcd = planes
	}
	const fixEtcd = "Give that group a host, or set etcd_deployment_type to kubeadm."
	switch {
	case planes == 0:
		h.stops(since(0), h.Root, "the group kube_control_plane has no hosts", "Add a host to it.")
	case external && !declared: // another source of the inventory may have it
		h.Own.Found(cause.InstallerRule.As(kubejoin.Warning).With(cause.Advice, fixEtcd), h.Root.Subject(),
			"kubespray stops if there is no group etcd")
	case external && etcd == 0:
		h.stops(since(0), h.Root, "the group etcd has no hosts", fixEtcd)
	case strict && etcd%2 == 0:
		h.stops(since(0), h.Root, fmt.Sprintf("etcd has an even number of hosts, %d", etcd), "Add one, or take one out.")
	}
}
