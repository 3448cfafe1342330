package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/controllers"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// fatalProblems returns what stops a network's controller manager or its signer.
func fatalProblems(n dualstack.Network) []dualstack.Problem {
	return slices.DeleteFunc(dualstack.Analyze(n).Problems, func(p dualstack.Problem) bool { return !p.StopsSigner() })
}

// managerFix keeps the CIDRs, which a running cluster cannot change lightly.
func managerFix(n dualstack.Network, f dualstack.Problem) string {
	const where = "In " + manifests +
		"kube-controller-manager.yaml on each control-plane node, and in kubeadm-config or the installer's file: "
	if f.Code == kubejoin.CodeSignerDisabled {
		list, _ := n.ControllerManagerArgs.Get("controllers")
		return where + "set " + quote.Text("--controllers="+controllers.Signer.AddTo(cmp.Or(list, "*"))) + "."
	}
	args, err := dualstack.ControllerManagerArgs(n)
	if err != nil || f.Code != kubejoin.CodeNodeMaskFlagConflict && f.Code != kubejoin.CodeNodeMaskOutOfRange {
		return where + strings.ToLower(f.Fix[:1]) + f.Fix[1:]
	}
	masks := slices.DeleteFunc(args, func(a dualstack.Arg) bool {
		return !strings.HasPrefix(a.Name, "node-cidr-mask-size")
	})
	return where + "replace the --node-cidr-mask-size flags by " + strings.Join(masks.Strings(), " ") + "."
}

func checkManagerArguments(e *evidence, v *verdict) {
	args, source := e.runningManager()
	var running []dualstack.Problem
	if source != "" {
		n := dualstack.Network{ControllerManagerArgs: args, WithoutKubeadm: true}
		unproven := e.signerSuspect() || e.anyNode() && e.signed == 0
		if _, given := args.Get("controllers"); !given && unproven {
			n.ControllerManagerArgs = append(slices.Clone(args), dualstack.Arg{Name: "controllers", Value: "*"}) // its default
		}
		running = fatalProblems(n)
		for _, f := range running {
			if harmless := f.Code == kubejoin.CodeSignerDisabled && !e.anyNode() && !e.signerSuspect(); !harmless ||
				!e.byFile() {
				v.Add(severity(!harmless), f.Code, source, f.Message, managerFix(n, f))
			}
		}
	}

	if e.objects.cluster == nil {
		return
	}
	// kubeadm-config can differ from the flags that are running. It is the cause only where nothing better is
	// known, and the signer is seen not to work.
	down, _ := e.managerDown()
	guilty := source == "" && (e.signerSuspect() || e.anyNode() && e.signed == 0 && down != "")
	for _, f := range fatalProblems(e.objects.network) {
		const subject = "ConfigMap kube-system/kubeadm-config"
		switch {
		case guilty:
			v.Error(f.Code, subject, f.Message, managerFix(e.objects.network, f))
		case !slices.ContainsFunc(running, func(r dualstack.Problem) bool { return r.Code == f.Code }):
			v.Add(kubejoin.Info, f.Code, subject, "kubeadm-config can differ from the flags that are running. "+
				"The next kubeadm upgrade or control-plane join will use it, and then "+f.Message,
				managerFix(e.objects.network, f))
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
	if !a.lease.ok() || a.lease.value.Spec.RenewTime == nil || !e.electsLeader() {
		return "", slices.ContainsFunc(pods, func(p componentPod) bool { return p.ready })
	}
	lease := a.lease.value.Spec
	const usualTerm, usualRenewal = 15 * time.Second, 2 * time.Second
	age, term := a.now.Sub(lease.RenewTime.Time), time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 15))*time.Second
	switch {
	case age > term:
		return fmt.Sprintf("its Lease, which lasts %s, was last renewed %s ago", term, age.Round(time.Second)), false
	case term <= usualTerm && a.leaseIdle > usualRenewal+usualRenewal/8:
		return fmt.Sprintf("its Lease, usually renewed every %s, was not renewed in %s of waiting", usualRenewal,
			a.leaseIdle.Round(100*time.Millisecond)), false
	}
	// A Lease that is overdue but has not run out proves neither.
	return "", term > usualTerm || age <= 3*usualRenewal
}

func checkManagerAlive(e *evidence, v *verdict) {
	switch evidence, alive := e.managerDown(); {
	case evidence != "":
		v.Error(kubejoin.CodeControllerManagerDown, managerName,
			evidence+"; without it nothing signs cluster-info or issues node certificates",
			"Read why it stopped, and start it again. On a control-plane node:\n"+
				"crictl logs --tail 20 \"$(crictl ps -a -q --latest --name kube-controller-manager)\"")
	case e.admin.pods.err != nil: // one that crashes still renews its Lease
		v.unread(stepManager, "the Pods of kube-system", e.admin.pods.err)
	case alive:
		v.Saw(stepManager, "it renews its Lease, or its Pod is ready")
	case e.admin.lease.made && !e.admin.lease.ok() && !e.admin.lease.absent():
		v.unread(stepManager, "its Lease", e.admin.lease.err)
	case e.admin.lease.ok() && e.electsLeader():
		v.Skip(stepManager, "its Lease is overdue but has not run out; ask again in ten seconds")
	case e.admin.usable():
		v.Skip(stepManager, "neither a Lease nor a running Pod is visible, as on a hosted control plane")
	default:
		v.Skip(stepManager, "only an admin can see whether it runs")
	}
}

// checkPodCIDRs compares the Nodes' blocks with what the controller manager allocates from.
func checkPodCIDRs(e *evidence, v *verdict) {
	n, subject := e.admin.objects.network, "ConfigMap kube-system/kubeadm-config"
	if args, source := e.runningManager(); source != "" {
		n, subject = dualstack.Network{ControllerManagerArgs: args, WithoutKubeadm: true}, source
	}
	capacity, err := dualstack.NodeCapacity(n)
	if err != nil || !e.admin.nodes.made { // allocation is off, or another check says why it cannot start
		return
	}
	if e.admin.nodes.err != nil {
		v.unread(stepManager+"/pod-cidrs", "the Nodes", e.admin.nodes.err)
		return
	}
	text, _ := n.ControllerManagerArgs.Get("cluster-cidr")
	text = cmp.Or(text, n.PodSubnet)
	pods, _ := dualstack.ParseRanges(text)
	taken, ownIPAM, hasBlock := 0, false, false
	for _, node := range e.admin.nodes.value {
		ownIPAM, hasBlock = ownIPAM || node.ownIPAM, hasBlock || node.name == e.nodeName() && len(node.cidrs) > 0
		if len(node.cidrs) > 0 {
			taken++
		}
		for i, block := range node.cidrs {
			if i >= len(pods) || !pods[i].Overlaps(block) {
				_, alive := e.managerDown()
				v.Add(severity(!alive), kubejoin.CodePodRangeExhausted, "Node "+quote.Text(node.name), fmt.Sprintf(
					`its pod CIDR %s lies outside %s, so kube-controller-manager exits at each start ("failed to mark cidr as `+
						`occupied")`, block, quote.Text(text)),
					"Set --cluster-cidr, and podSubnet in kubeadm-config, to a CIDR that holds every Node's. "+
						"A Node's own pod CIDR cannot be changed.")
				return
			}
		}
	}
	if taken >= capacity && !hasBlock {
		v.Add(severity(!ownIPAM), kubejoin.CodePodRangeExhausted, subject, fmt.Sprintf(
			`Nodes hold all %d block(s) of the pod CIDR %s. A new Node gets none ("CIDRNotAvailable"), so a network plug-in `+
				`that uses it starts no Pod`, capacity, quote.Text(text)),
			"Remove a Node that is no longer used. Or widen --cluster-cidr, podSubnet and the network plug-in's CIDR, keeping "+
				"the old one inside.")
	}
}
