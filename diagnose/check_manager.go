package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/controllers"
	"github.com/kubejoin/kubejoin/internal/kubeadm"
	"github.com/kubejoin/kubejoin/internal/quote"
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

func (a *adminView) podsOf(component string) (pods []componentPod) {
	for i := range a.pods {
		p := componentPod{Pod: &a.pods[i]}
		if p.Labels["component"] != component || len(p.Spec.Containers) == 0 {
			continue
		}
		main := p.Spec.Containers[max(0, slices.IndexFunc(p.Spec.Containers, func(c corev1.Container) bool { return c.Name == component }))]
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
		return slices.Index([]bool{p.trouble == "" && strings.HasPrefix(holder, p.Spec.NodeName+"_"), p.ready, p.trouble == "", true}, true)
	}
	leader := slices.MinFunc(pods, func(a, b componentPod) int { return rank(a) - rank(b) })
	return leader.args, "Pod kube-system/" + quote.Text(leader.Name)
}

// managerFlag returns a flag as the controller manager has it, or will have it
// from kubeadm. It reads only the admin's evidence.
func (e *evidence) managerFlag(name, kubeadmDefault, ownDefault string) string {
	args, source := e.runningManager()
	fallback := ownDefault
	if config := e.admin.objects.kubeadmConfig; source == "" {
		if fallback = kubeadmDefault; config.ok() {
			if cluster, err := kubeadm.ReadCluster(config.value.Data[kubeadm.ClusterKey]); err == nil {
				args = cluster.Network.ControllerManagerArgs
			}
		}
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

// managerFix keeps the ranges, which a running cluster cannot change lightly.
func managerFix(n dualstack.Network, f kubejoin.Finding) string {
	const where = "In " + manifests + "kube-controller-manager.yaml on each control-plane node, and in kubeadm-config or the installer's file: "
	if f.Code == kubejoin.CodeSignerDisabled {
		list, _ := n.ControllerManagerArgs.Get("controllers")
		return where + "set " + quote.Text("--controllers="+controllers.Signer.AddTo(cmp.Or(list, "*"))) + "."
	}
	args, err := dualstack.ControllerManagerArgs(n)
	if err != nil || f.Code != kubejoin.CodeNodeMaskFlagConflict && f.Code != kubejoin.CodeNodeMaskOutOfRange {
		return where + strings.ToLower(f.Fix[:1]) + f.Fix[1:]
	}
	masks := slices.DeleteFunc(args, func(a dualstack.Arg) bool { return !strings.HasPrefix(a.Name, "node-cidr-mask-size") })
	return where + "replace the --node-cidr-mask-size flags by " + strings.Join(masks.Strings(), " ") + "."
}

func checkManagerArguments(e *evidence, v *verdict) {
	args, source := e.runningManager()
	var running []kubejoin.Finding
	if source != "" {
		n := dualstack.Network{ControllerManagerArgs: args, WithoutKubeadm: true}
		unproven := e.signerSuspect() || e.gate() && e.signed == 0
		if _, given := args.Get("controllers"); !given && unproven {
			n.ControllerManagerArgs = append(slices.Clone(args), dualstack.Arg{Name: "controllers", Value: "*"}) // its default
		}
		running = kubeadm.Fatal(n)
		for _, f := range running {
			if harmless := f.Code == kubejoin.CodeSignerDisabled && !e.gate() && !e.signerSuspect(); !harmless || !e.byFile() {
				v.Add(severity(!harmless), f.Code, source, f.Message, managerFix(n, f))
			}
		}
	}

	cluster := e.kubeadmCluster()
	if cluster == nil {
		return
	}
	// kubeadm-config records intent. It is the cause only where nothing better is
	// known, and the signer is seen not to work.
	down, _ := e.managerDown()
	guilty := source == "" && (e.signerSuspect() || e.gate() && e.signed == 0 && down != "")
	for _, f := range kubeadm.Fatal(cluster.Network) {
		const subject = "ConfigMap kube-system/kubeadm-config"
		switch {
		case guilty:
			v.Error(f.Code, subject, f.Message, managerFix(cluster.Network, f))
		case !slices.ContainsFunc(running, func(r kubejoin.Finding) bool { return r.Code == f.Code }):
			v.Add(kubejoin.Info, f.Code, subject, "not seen to be in effect, but the next kubeadm upgrade or control-plane join brings it back: "+f.Message,
				managerFix(cluster.Network, f))
		}
	}
}

// managerDown returns the evidence that no controller manager runs, or reports
// that one is seen to.
func (e *evidence) managerDown() (evidence string, alive bool) {
	a := e.admin
	pods := a.podsOf(managerName)
	// One that crashes renews its Lease at each start, so Pods come first.
	if len(pods) > 0 && !slices.ContainsFunc(pods, func(p componentPod) bool { return p.trouble == "" }) {
		return "its Pod " + quote.Value(pods[0].Name) + " " + pods[0].trouble, false
	}
	if !a.lease.ok() || a.lease.value.Spec.RenewTime == nil || e.managerFlag("leader-elect", "true", "true") == "false" {
		return "", slices.ContainsFunc(pods, func(p componentPod) bool { return p.ready })
	}
	lease := a.lease.value.Spec
	const usualTerm, usualRenewal = 15 * time.Second, 2 * time.Second
	age, term := a.now.Sub(lease.RenewTime.Time), time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 15))*time.Second
	switch {
	case age > term:
		return fmt.Sprintf("its Lease, which lasts %s, was last renewed %s ago", term, age.Round(time.Second)), false
	case term <= usualTerm && a.leaseIdle > usualRenewal+usualRenewal/8:
		return fmt.Sprintf("its Lease, usually renewed every %s, was not renewed in %s of waiting", usualRenewal, a.leaseIdle.Round(100*time.Millisecond)), false
	}
	// A Lease that is overdue but has not run out proves neither.
	return "", term > usualTerm || age <= 3*usualRenewal
}

func checkManagerAlive(e *evidence, v *verdict) {
	switch evidence, alive := e.managerDown(); {
	case evidence != "":
		v.Error(kubejoin.CodeControllerManagerDown, managerName, evidence+"; without it nothing signs cluster-info or issues node certificates",
			"Read why it stopped, and start it again. On a control-plane node:\ncrictl logs --tail 20 \"$(crictl ps -a -q --latest --name kube-controller-manager)\"")
	case alive:
	case e.admin.lease.ok() && e.managerFlag("leader-elect", "true", "true") != "false":
		v.Skip(stepManager, "its Lease is overdue but has not run out; ask again in ten seconds")
	case e.admin.usable():
		v.Skip(stepManager, "neither a Lease nor a running Pod is visible, as on a hosted control plane")
	default:
		v.Skip(stepManager, "only an admin can see whether it runs")
	}
}

func checkIssuance(e *evidence, v *verdict) {
	r := e.rights
	if r.approval != nil && !v.broke(kubejoin.CodeJoinPermissionMissing) {
		v.includeAs(stepCertificate, *r.approval)
	} else if r.approval != nil && !e.outsideNodeGroup() {
		v.Include(kubejoin.Report{Findings: r.approval.Findings})
	}
	if r.issuance != nil {
		v.includeAs(stepCertificate, *r.issuance)
	}
	list := e.managerFlag("controllers", "*", "*")
	for _, c := range []controllers.Controller{controllers.CSRApprover, controllers.CSRSigner} {
		if !c.In(list) {
			v.Warn(kubejoin.CodeCSRNotAutoApproved, managerName, "it does not run the controller "+c.Name+", so node certificates are not issued by themselves",
				"Unless something else does that work, set "+quote.Text("--controllers="+c.AddTo(list))+".")
		}
	}
	if _, alive := e.managerDown(); !alive || r.approval == nil {
		v.Skip(stepCertificate, "diagnosis asks for no certificate, and could not see both a live controller manager and the token's rights")
	}
}
