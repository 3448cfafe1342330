package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// A componentPod is a control-plane Pod.
type componentPod struct {
	*corev1.Pod
	args dualstack.Args
	// trouble says why its container is not running, if that is known.
	trouble string
	ready   bool
}

func (a *adminView) podsOf(component string) []componentPod {
	return slices.DeleteFunc(slices.Clone(a.pods.value), func(p componentPod) bool {
		return p.Labels["component"] != component
	})
}

func componentPods(list *corev1.PodList) (pods []componentPod) {
	for i := range list.Items {
		p := componentPod{Pod: &list.Items[i]}
		component := p.Labels["component"]
		if len(p.Spec.Containers) == 0 {
			continue
		}
		main := p.Spec.Containers[max(0,
			slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == component }))]
		p.args = dualstack.ParseArgs(slices.Concat(main.Command, main.Args))
		for _, status := range p.Status.ContainerStatuses {
			switch state := status.State; {
			case status.Name != main.Name:
			case state.Waiting != nil && state.Waiting.Reason != "ContainerCreating":
				p.trouble = fmt.Sprintf("is in %s after %d restart(s)", quote.Text(state.Waiting.Reason), status.RestartCount)
			case state.Terminated != nil:
				p.trouble = fmt.Sprintf("exited with status %d after %d restart(s)", state.Terminated.ExitCode, status.RestartCount)
			default:
				p.ready = status.Ready
			}
		}
		pods = append(pods, p)
	}
	return pods
}

// runningManager returns the controller manager's real arguments, and their source.
func (e *evidence) runningManager() (dualstack.Args, string) {
	if len(e.ControllerManagerArgs) > 0 {
		return dualstack.ParseArgs(e.ControllerManagerArgs), "the given arguments"
	}
	pods := slices.DeleteFunc(e.admin.podsOf(managerName), func(p componentPod) bool { return len(p.args) == 0 })
	if len(pods) == 0 {
		return nil, ""
	}
	holder := ""
	if e.admin.lease.ok() {
		holder = ptr.Deref(e.admin.lease.value.Spec.HolderIdentity, "")
	}
	rank := func(p componentPod) int {
		switch {
		case p.trouble == "" && strings.HasPrefix(holder, p.Spec.NodeName+"_"):
			return 0
		case p.ready:
			return 1
		case p.trouble == "":
			return 2
		}
		return 3
	}
	leader := slices.MinFunc(pods, func(a, b componentPod) int { return rank(a) - rank(b) })
	return leader.args, "Pod kube-system/" + quote.Text(leader.Name)
}

// managerFlag returns a flag as the controller manager has it, or will have it
// from kubeadm. It reads only the admin's evidence.
func (e *evidence) managerFlag(name, kubeadmDefault, ownDefault string) string {
	args, source := e.runningManager()
	fallback := ownDefault
	if source == "" {
		args, fallback = e.admin.objects.network.ControllerManagerArgs, kubeadmDefault
	}
	if value, given := args.Get(name); given {
		return value
	}
	return fallback
}

func (e *evidence) credentials() rbac.Credentials {
	if on, err := strconv.ParseBool(e.managerFlag("use-service-account-credentials", "true", "false")); err == nil && !on {
		return rbac.ControllerManager
	}
	return rbac.ServiceAccounts
}

// leaseName returns the Lease with which the controller manager elects its leader.
func (e *evidence) leaseName() (namespace, name string) {
	return e.managerFlag("leader-elect-resource-namespace", metav1.NamespaceSystem, metav1.NamespaceSystem),
		e.managerFlag("leader-elect-resource-name", managerName, managerName)
}

// electsLeader reports whether a Lease says anything about the controller manager.
func (e *evidence) electsLeader() bool {
	on, err := strconv.ParseBool(e.managerFlag("leader-elect", "true", "true"))
	return on || err != nil
}

// A nodeBlock is what a Node shows of pod CIDR allocation.
type nodeBlock struct {
	name  string
	cidrs []netip.Prefix
	// ownIPAM says that its network plug-in is one that assigns addresses by itself.
	ownIPAM bool
}

func nodeBlocks(list *corev1.NodeList) (blocks []nodeBlock) {
	for _, node := range list.Items {
		block := nodeBlock{name: node.Name}
		block.cidrs, _ = dualstack.ParseRanges(cmp.Or(strings.Join(node.Spec.PodCIDRs, ","), node.Spec.PodCIDR))
		for key := range node.Annotations {
			block.ownIPAM = block.ownIPAM || strings.HasPrefix(key, "projectcalico.org/IPv") ||
				strings.HasPrefix(key, "ovn.kubernetes.io/")
		}
		for _, condition := range node.Status.Conditions {
			block.ownIPAM = block.ownIPAM || condition.Type == corev1.NodeNetworkUnavailable &&
				slices.Contains([]string{"CiliumIsUp", "WeaveIsUp"}, condition.Reason)
		}
		blocks = append(blocks, block)
	}
	return blocks
}
