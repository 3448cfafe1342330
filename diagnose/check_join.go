package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

// outsideNodeGroup reports whether the token lacks kubeadm's group and, with it,
// most of a join's permissions. A new token is then a smaller cure than new grants.
func (e *evidence) outsideNodeGroup() bool {
	r := e.reviews
	inOtherGroups := len(r.identity.Groups) > 0 && !slices.Contains(r.identity.Groups, token.NodeGroup)
	return !e.anyNode() && !e.WithoutKubeadm && inOtherGroups && len(r.join.value) >= 3
}

func checkPermissions(e *evidence, v *verdict) {
	switch r := e.reviews; {
	case !r.join.made:
		v.Skip(stepPermissions, "%s", e.notAsked())
	case e.outsideNodeGroup():
		first := r.join.value[0]
		v.Error(first.Code, first.Subject,
			fmt.Sprintf("the token is not in the group %s, which kubeadm gives the permissions for a join: %s; "+
				"%d more permissions are missing",
				token.NodeGroup, first.Message, len(r.join.value)-1),
			"Use a token in the group that the cluster's bindings name. For kubeadm's, on a control-plane node:\n"+newToken)
	case v.reviewed(stepPermissions, r.join):
		v.Saw(stepPermissions, "%s may do all that a join needs", r.identity)
	}
	for _, r := range []review{e.reviews.limits, e.reviews.anonymousLimits, e.reviews.cleaner, e.reviews.others} {
		v.reviewed(stepPermissions, r)
	}
	if len(e.own(false)) > 0 && !e.reviews.others.made {
		v.Skip(stepPermissions+"/expectations", "only an admin can ask what others than the token may do")
	}
}

// notAsked says why the token was not used for reading.
func (e *evidence) notAsked() string {
	return cmp.Or(e.session.unknown, "the token does not authenticate")
}

// settled reports whether a read shows the object or its absence, and skips the step if not.
func settled[T any](e *evidence, v *verdict, step, what string, r read[T]) bool {
	switch {
	case !r.made:
		v.Skip(step, "%s", e.notAsked())
	case !r.ok() && !r.absent():
		v.unread(step, what, r.err)
	}
	return r.ok() || r.absent()
}

func checkConfiguration(e *evidence, v *verdict) {
	const fix = "Correct it with kubectl edit. Or upload it again on a control-plane node, with the file that the " +
		"cluster was made from: " +
		"kubeadm init phase upload-config all --config FILE"
	o, proxy := e.objects, e.session.proxy
	for _, c := range []struct {
		name string
		configMap
	}{{kubeadm.StoredCluster.Name, o.kubeadmConfig}, {kubeadm.StoredKubelet.Name, o.kubeletConfig}} {
		subject := "ConfigMap kube-system/" + c.name
		switch {
		case !settled(e, v, stepConfiguration, c.name, c.read):
		case c.absent():
			v.Error(kubejoin.CodeJoinConfigMissing, subject, "it does not exist, and kubeadm join needs it", fix)
		case c.flaw != nil:
			v.Error(kubejoin.CodeJoinConfigMissing, subject, "kubeadm join cannot decode it: "+c.flaw.Error(), fix)
		default:
			v.Saw(stepConfiguration, "%s decodes", c.name)
		}
	}
	switch {
	case proxy.flaw != nil:
		v.Error(kubejoin.CodeJoinConfigMissing, "ConfigMap kube-system/kube-proxy",
			"kubeadm join reads it, and cannot decode it: "+proxy.flaw.Error(),
			"Correct its key config.conf:\nkubectl -n kube-system edit configmap kube-proxy")
	case proxy.err != nil && !proxy.absent() && !apierrors.IsForbidden(proxy.err): // kubeadm goes on without it
		v.unread(stepConfiguration, kubeadm.StoredProxy.Name, proxy.err)
	}
	e.checkConfigVersion(v, fix)
}

// checkConfigVersion takes the joining kubeadm to be of the cluster's release.
func (e *evidence) checkConfigVersion(v *verdict, fix string) {
	config := e.objects.kubeadmConfig
	if !config.ok() || config.flaw != nil {
		return
	}
	const subject = "ConfigMap kube-system/kubeadm-config"
	_, version, _ := config.doc.Type()
	if !config.doc.Exists() {
		v.Error(kubejoin.CodeJoinConfigMissing, subject, "its ClusterConfiguration is empty", fix)
	} else if !kubeadm.Reads(e.objects.minor(), version) {
		v.Error(kubejoin.CodeJoinConfigMissing, subject,
			"kubeadm of the cluster's version does not read its API version "+quote.Value(version), fix)
	}
	for _, p := range dualstack.Analyze(e.objects.network).Problems {
		if p.Code == kubejoin.CodeEndpointMalformed && p.Component == dualstack.Kubeadm {
			v.Error(kubejoin.CodeJoinConfigMissing, subject, "in controlPlaneEndpoint, "+p.Message, fix)
		}
	}
}

// kubeletSettings returns the cluster's configuration with the join's flags over it.
func (e *evidence) kubeletSettings() kubelet.Settings {
	settings := kubelet.Settings{}
	if config := e.objects.kubeletConfig; config.flaw == nil && config.doc.Exists() {
		settings.AddConfig(config.doc)
	}
	settings.AddArgs(e.kubeletArgs())
	return settings
}

// kubeletArgs returns the join's. Their sources are paths, which the command turns into positions.
func (c Config) kubeletArgs() (args []kubelet.Arg) {
	for _, arg := range c.Join.KubeletArgs {
		if !placeholder.In(arg.Name + arg.Value) {
			args = append(args, kubelet.Arg{
				Name: arg.Name, Value: arg.Value, Source: "kubeletExtraArgs[" + quote.Text(arg.Name) + "]",
			})
		}
	}
	return args
}

// checkKubeletConfiguration takes the kubelet to be of the cluster's release. Where
// the machine is examined, its own kubelet is judged instead.
func checkKubeletConfiguration(e *evidence, v *verdict) {
	if e.machine.examined() {
		return
	}
	settings := e.kubeletSettings()
	reportKubeletFlaws(v, slices.Concat(settings.Validation(e.objects.minor()), settings.Startup(e.objects.minor())))
	checkKubeletRegisters(e, v, settings)
}

func reportKubeletFlaws(v *verdict, flaws []kubelet.Flaw) {
	slices.SortStableFunc(flaws, func(a, b kubelet.Flaw) int { return cmp.Compare(a.Field, b.Field) })
	for _, f := range flaws {
		code, fix := kubeletFix(f.Setting)
		v.Error(code, f.Source, "the kubelet exits at start: "+quote.Text(f.Field)+": "+f.Problem, fix)
	}
}

// kubeletFix returns the code and the fix for a setting that the kubelet refuses.
func kubeletFix(s kubelet.Setting) (kubejoin.Code, string) {
	switch {
	case s.Flag != "":
		return kubejoin.CodeKubeletFlagInvalid, "Correct or remove --" + quote.Text(s.Flag) + " there."
	case strings.HasPrefix(s.Source, "/"):
		return kubejoin.CodeKubeletConfigInvalid, "Correct or remove it in that file."
	}
	return kubejoin.CodeKubeletConfigInvalid,
		"Correct or remove it in the cluster's kubelet configuration:\nkubectl -n kube-system edit configmap kubelet-config"
}

// checkKubeletRegisters finds settings with which the kubelet gets no working Node.
func checkKubeletRegisters(e *evidence, v *verdict, settings kubelet.Settings) {
	if set := settings["registerNode"]; !settings.Bool("registerNode", true) && !e.objects.node.ok() {
		v.Error(kubejoin.CodeNodeNotRegistered, set.Source,
			"the kubelet is set not to register its Node, and no Node of its name was seen",
			"Remove this setting, or create the Node before the join.")
	}
	nodeIP := settings["--node-ip"]
	n := dualstack.Network{KubernetesVersion: e.objects.network.KubernetesVersion, Hosts: []dualstack.Host{
		{NodeIP: nodeIP.Value, CloudProvider: settings.Get("--cloud-provider", "")},
	}}
	for _, p := range dualstack.Analyze(n).Problems {
		if p.Code == kubejoin.CodeNodeIPInvalid {
			v.Add(p.Severity, p.Code, nodeIP.Source, p.Message, p.Fix)
		}
	}
}
func checkNodeName(e *evidence, v *verdict) {
	node := e.objects.node
	if !kubeadm.IsNodeName(e.nodeName()) {
		v.Error(kubejoin.CodeNodeNameInvalid, "node name "+quote.Value(e.nodeName()),
			"kubeadm refuses this: "+kubeadm.NodeNameRule,
			"Choose a name such as worker-1, with --node-name or nodeRegistration.name.")
		return
	}
	if !settled(e, v, stepNodeName, "the Node", node) {
		return
	}
	v.Saw(stepNodeName, "no Ready Node is in the way of the name %s", quote.Text(e.nodeName()))
	if node.absent() {
		return
	}
	subject := "Node " + quote.Text(node.value.Name)
	uninitialized := slices.ContainsFunc(node.value.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	})
	switch {
	case uninitialized && node.value.Spec.ProviderID == "":
		v.Error(kubejoin.CodeProviderIDMissing, subject, "it has joined, but has no providerID and still has the cloud "+
			"provider's taint. It runs no ordinary Pod, and Cluster API cannot match it to its Machine",
			"Install the cloud controller manager, or read its log. Without a cloud provider, remove the kubelet's "+
				"--cloud-provider=external and set --provider-id.")
	case isReady(node.value) && !e.alreadyJoined():
		v.Error(kubejoin.CodeNodeNameTaken, subject,
			"a Ready Node already has this name, so kubeadm refuses to join under it",
			"If that Node is this machine, it has already joined. Otherwise choose another --node-name.")
	}
}
