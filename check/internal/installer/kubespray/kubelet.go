package kubespray

import (
	"strings"

	"github.com/kubejoin/kubejoin/check/internal/ansible"

	"slices"

	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// checkKubelets judges the kubelet of each host whose variables differ from the others'.
func (k *kubespray) checkKubelets() {
	hosts, seen := append([]*ansible.Host{k.first}, k.inventory.Members("k8s_cluster")...), map[[5]document.Value]bool{}
	for _, host := range k.inventory.Unlike(hosts, kubesprayAddress) {
		var vars [5]document.Value
		for i, name := range strings.Fields(`kubelet_feature_gates kube_feature_gates kubelet_config_extra_args
			kubelet_custom_flags kubelet_node_custom_flags`) {
			if v, ok := k.inventory.Var(host, name); ok {
				vars[i] = v
			}
		}
		if seen[vars] || !k.Root.Spend(20) {
			continue
		}
		seen[vars] = true
		settings, gates := kubelet.Settings{}, vars[0]
		if gates == (document.Value{}) || gates.IsList() && len(gates.Items()) == 0 {
			gates = vars[1]
		}
		for _, item := range k.itemsOf(gates) {
			name, value, _ := strings.Cut(item.Peek(), "=")
			settings["featureGates."+strings.TrimSpace(name)] = kubelet.Setting{
				Value:  strings.TrimSpace(value),
				Source: item.Subject(),
			}
		}
		if vars[2] != (document.Value{}) && vars[2].IsMap() {
			settings.AddConfig(vars[2])
		}
		for _, item := range slices.Concat(k.itemsOf(vars[3]), k.itemsOf(vars[4])) {
			settings.AddArgs(
				kubelet.ParseArgs(strings.Fields("kubelet "+item.Peek()), func(int) string { return item.Subject() }),
			)
		}
		k.CheckKubelet(settings)
	}
}

// itemsOf returns the items of a variable that is set. One that is a template is a skip, and any other scalar is its
// own item.
func (k *kubespray) itemsOf(v document.Value) []document.Value {
	switch {
	case v == document.Value{}, !v.Exists(), v.IsMap():
		return nil
	case v.IsList():
		return v.Items()
	case v.IsTemplate():
		k.SkipTemplate(v)
		return nil
	}
	return []document.Value{v}
}
