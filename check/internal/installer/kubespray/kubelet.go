package kubespray

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/ansible"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// kubeletFields pairs the variables that kubespray writes into the kubelet's configuration with their fields.
const kubeletFields = `kubelet_cgroup_driver:cgroupDriver kubelet_logfiles_max_nr:containerLogMaxFiles
	kubelet_logfiles_max_size:containerLogMaxSize kube_read_only_port:readOnlyPort kubelet_healthz_port:healthzPort
	kube_cpu_reserved:kubeReserved.cpu kube_memory_reserved:kubeReserved.memory system_cpu_reserved:systemReserved.cpu
	system_memory_reserved:systemReserved.memory eviction_hard:evictionHard tls_min_version:tlsMinVersion
	kubelet_event_record_qps:eventRecordQPS kubelet_shutdown_grace_period:shutdownGracePeriod
	kubelet_shutdown_grace_period_critical_pods:shutdownGracePeriodCriticalPods
	kubelet_image_gc_high_threshold:imageGCHighThresholdPercent kubelet_image_gc_low_threshold:imageGCLowThresholdPercent
	kubelet_cpu_manager_policy:cpuManagerPolicy kubelet_topology_manager_policy:topologyManagerPolicy
	kubelet_topology_manager_scope:topologyManagerScope kubelet_config_extra_args: kubelet_node_config_extra_args:`

// checkKubelets judges the kubelet of each host whose variables differ from the others'.
func (k *kubespray) checkKubelets() {
	k.SkipPatches(k.get("kubeadm_patches"))
	hosts, seen := append([]*ansible.Host{k.first}, k.inventory.Members("k8s_cluster")...), map[string]bool{}
	for _, host := range k.inventory.Unlike(hosts, kubesprayAddress) {
		if !k.Root.Spend(1) {
			return
		}
		if settings := k.kubeletOf(host); !seen[fmt.Sprint(settings)] {
			seen[fmt.Sprint(settings)] = true
			k.CheckKubelet(settings)
		}
	}
}

func (k *kubespray) kubeletOf(host *ansible.Host) kubelet.Settings {
	byDefault := func(value string) kubelet.Setting { return kubelet.Setting{Value: value, Source: k.Root.Place()} }
	settings := kubelet.Settings{"kubeReserved.cpu": byDefault("100m"), "shutdownGracePeriod": byDefault("60s"),
		"shutdownGracePeriodCriticalPods": byDefault("20s")}
	for pair := range strings.FieldsSeq(kubeletFields) {
		name, field, _ := strings.Cut(pair, ":")
		if v, ok := k.inventory.Var(host, name); ok && field == "" && v.IsTemplate() {
			k.SkipTemplate(v)
		} else if ok && v.Spend(1+len(v.Lenient().Entries())) {
			settings.Add(field, v.Lenient())
		}
	}
	gates := k.itemsOf(host, "kubelet_feature_gates")
	if len(gates) == 0 {
		gates = k.itemsOf(host, "kube_feature_gates")
	}
	for _, item := range gates {
		name, value, _ := strings.Cut(strings.ReplaceAll(item.Peek(), " ", ""), "=")
		settings["featureGates."+name] = kubelet.Setting{Value: value, Source: item.Subject()}
	}
	for _, item := range slices.Concat(k.itemsOf(host, "kubelet_custom_flags"),
		k.itemsOf(host, "kubelet_node_custom_flags")) {
		k.AddFlags(settings, item)
	}
	return settings
}

// itemsOf returns the items of a variable. A scalar is its own item.
func (k *kubespray) itemsOf(host *ansible.Host, name string) []document.Value {
	if v, ok := k.inventory.Var(host, name); ok && v.IsScalar() {
		return []document.Value{v}
	} else if ok && v.IsList() && v.Spend(len(v.Items())) {
		return v.Items()
	}
	return nil
}
