package kubespray

import (
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/installer"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// This is what kubespray's template hands to kubeadm.

// allocation returns the controller manager's arguments for node CIDRs.
func (k *kubespray) allocation() (args dualstack.Args) {
	plugin := k.get("kube_network_plugin")
	hostLocal, known := k.switched(k.get("calico_ipam_host_local"), false)
	next := since(newestKubespray + 1)
	wish := k.getIn(next, "kube_controller_manager_allocate_node_cidrs")
	wanted, alsoKnown := k.switched(wish, true)
	if !wanted && !k.releases.within(next) {
		alsoKnown = false
		k.Own.Skip("network/installer", "%s: only %v has this variable, so node CIDRs were not checked", wish.Subject(), next)
	}
	ownPool := plugin.Is("cilium") && k.get("cilium_ipam_mode").Or("cluster-pool") == "cluster-pool"
	switch name := plugin.Or("calico"); {
	case plugin.IsTemplate():
		k.SkipTemplate(plugin)
		fallthrough
	case !alsoKnown, name == "calico" && !known:
		return dualstack.Args{{Name: installer.Allocate, Value: installer.Unknown}}
	case !wanted, name == "calico" && !hostLocal, name == "kube-ovn", ownPool && k.releases.within(next):
		return dualstack.Args{{Name: installer.Allocate, Value: "false"}}
	case name == "cilium":
		k.Network.CNIAllocates = k.get("cilium_ipam_mode").Or("cluster-pool") != "kubernetes"
	case name == "weave":
		k.Network.CNIAllocates = true
	}
	for _, s := range k.stacks {
		if len(k.stacks) == 1 && k.releases.within(until(27)) {
			s.flag = installer.Mask
		}
		args = append(args, k.Compute(s.flag, k.get(s.prefix), s.block))
	}
	return args
}

// afterOwn judges extra arguments that repeat the CIDRs which kubespray writes itself. Where
// kubeadm sorts repeated arguments, the greater value counts.
func (k *kubespray) afterOwn(args dualstack.Args) dualstack.Args {
	n, minor := k.Network, k.Minor()
	for i, arg := range args {
		own := map[string]string{"cluster-cidr": n.PodSubnet, "service-cluster-ip-range": n.ServiceSubnet}[arg.Name]
		switch {
		case own <= arg.Value:
		case minor == 0:
			args[i].Value = installer.Unknown
			k.Own.Skip("network/installer", "kubespray writes --%s too, and which counts depends on kube_version", arg.Name)
		case minor >= 31 && kubeadm.SortsArguments(n.KubernetesVersion): // before, it writes a map
			args[i].Value = own
		}
	}
	return args
}

// access returns the API server's arguments that decide who may join, as kubespray writes them.
func (k *kubespray) access() (args []kubeadm.Arg) {
	if modes := k.get("authorization_modes"); modes.IsList() &&
		!k.get("kube_apiserver_use_authorization_config_file").Exists() {
		args = append(args, kubeadm.Arg{Name: "authorization-mode", Value: strings.Join(modes.Strings(), ","), At: modes})
	}
	byFile := k.get("kubeadm_use_file_discovery").Exists() || k.get("remove_anonymous_access").Lenient().Bool(false)
	if anonymous := k.get("kube_api_anonymous_auth"); anonymous.IsScalar() && !byFile {
		args = append(args, kubeadm.Arg{Name: "anonymous-auth", Value: anonymous.Text(), At: anonymous})
	}
	return args
}

// checkForKubeadm judges the values that kubespray's template hands to kubeadm as they are.
func (k *kubespray) checkForKubeadm() {
	domain := k.get("dns_domain")
	if !domain.Exists() || domain.Is("{{ cluster_name }}") {
		domain = k.get("cluster_name")
	}
	k.CheckDomain(domain)
	k.CheckPort(k.get("kube_apiserver_port"))
	if gates := k.get("kubeadm_feature_gates"); gates.IsList() {
		for _, gate := range gates.Items() {
			name, _, _ := strings.Cut(gate.Peek(), "=")
			k.CheckGate(name, gate)
		}
	}
	for _, host := range k.inventory.Members("k8s_cluster") {
		name, ok := k.inventory.Var(host, "kube_override_hostname")
		if !ok && !kubeadm.IsNodeName(host.Name) && !placeholder.In(host.Name) {
			k.Own.Found(cause.HostNameInvalid, host.At.Place(),
				quote.Value(host.Name)+" becomes a Node's name, and "+
					kubeadm.NodeNameRule)
			return
		} else if installer.Literal(name) != "" && !kubeadm.IsNodeName(name.Text()) {
			k.CheckNodeName(name)
			return
		}
	}
}
