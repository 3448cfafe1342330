package checks

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/token"
)

var permissionChecks = []check{
	{needs: func(s *snapshot.Snapshot) needs { return needs{"permissions": s.Reviews.Join} }, judge: permissions},
	reviewed("limits", "", func(s *snapshot.Snapshot) snapshot.Review { return s.Reviews.Limits }),
	reviewed(
		"anonymous",
		cause.WithAdmin,
		func(s *snapshot.Snapshot) snapshot.Review { return s.Reviews.AnonymousLimits },
	),
	reviewed("token-cleaner", cause.WithAdmin, func(s *snapshot.Snapshot) snapshot.Review { return s.Reviews.Cleaner }),
	{
		part: "expectations",
		when: func(s *snapshot.Snapshot) bool { return s.Given.ExpectsOfOthers },
		judge: func(s *snapshot.Snapshot) outcome {
			if !s.Given.Admin { // the caller asked for this, so it is a skip
				return unsure("only an admin can ask what others than the token may do")
			}
			return outcome{findings: cause.Adopt(s.Reviews.Others.Value...), lacks: needs{"permissions": s.Reviews.Others}}
		},
	},
}

// isInOtherGroup reports whether the token lacks kubeadm's group and, with it,
// most of a join's permissions. A new token is then a smaller cure than new grants.
func isInOtherGroup(s *snapshot.Snapshot) bool {
	groups := s.Reviews.Identity.Groups
	return !s.Given.AnyNode && !s.Given.WithoutKubeadm && len(groups) > 0 && !slices.Contains(groups, token.NodeGroup) &&
		len(s.Reviews.Join.Value) >= 3
}

func permissions(s *snapshot.Snapshot) outcome {
	unmet := s.Reviews.Join.Value
	switch {
	case isInOtherGroup(s):
		return found(
			cause.TokenInOtherGroup.At(unmet[0].Subject, "the token is not in the group %s, which kubeadm gives the "+
				"permissions for a join: %s; %d more permissions are missing", token.NodeGroup, unmet[0].Message, len(unmet)-1))
	case len(unmet) > 0:
		return found(cause.Adopt(unmet...)...)
	}
	return saw("%s may do all that a join needs", s.Reviews.Identity)
}

var configurationChecks = []check{
	{needs: func(s *snapshot.Snapshot) needs { return needs{"kubeadm-config": s.Cluster} }, judge: clusterConfiguration},
	{
		part:  "kubelet",
		needs: func(s *snapshot.Snapshot) needs { return needs{"kubelet-config": s.Kubelet} },
		judge: func(s *snapshot.Snapshot) outcome {
			return outcome{
				findings: undecodable(kubeadm.StoredKubelet.Name, s.Kubelet.Absent(), s.Kubelet.Value.Flaw),
				saw:      "kubelet-config decodes",
			}
		},
	},
	{part: "kubelet-settings", when: func(s *snapshot.Snapshot) bool { return !s.Host.OK() }, judge: kubeletSettings},
	{
		part: "release",
		when: func(s *snapshot.Snapshot) bool { return minor(s) > release.Newest },
		judge: func(s *snapshot.Snapshot) outcome {
			return found(cause.UnknownRelease("ConfigMap kube-system/kubeadm-config", minor(s)))
		},
	},
	{part: "kube-proxy", judge: proxyConfiguration},
}

// minor is the cluster's minor version as kubeadm-config records it, or zero.
func minor(s *snapshot.Snapshot) int { return kubeadm.Minor(s.Cluster.Value.Network.KubernetesVersion) }

// undecodable returns the finding of a ConfigMap that kubeadm cannot use, if it is one.
func undecodable(name string, isAbsent bool, flaw string) []finding {
	switch subject := "ConfigMap kube-system/" + name; {
	case isAbsent:
		return []finding{cause.JoinConfigMissing.At(subject, "it does not exist, and kubeadm join needs it")}
	case flaw != "":
		return []finding{cause.JoinConfigMissing.At(subject, "kubeadm join cannot decode it: %s", flaw)}
	}
	return nil
}

// clusterConfiguration takes the joining kubeadm to be of the cluster's release.
func clusterConfiguration(s *snapshot.Snapshot) outcome {
	c, flaw := s.Cluster.Value, s.Cluster.Value.Flaw
	for _, p := range dualstack.Analyze(c.Network).Problems {
		if p.Code == kubejoin.CodeEndpointMalformed && p.Component == dualstack.Kubeadm {
			flaw = cmp.Or(flaw, "in controlPlaneEndpoint, "+p.Message)
		}
	}
	if c.APIVersion == "" {
		flaw = cmp.Or(flaw, "its ClusterConfiguration is empty")
	} else if !kubeadm.Reads(minor(s), c.APIVersion) {
		flaw = cmp.Or(flaw, "kubeadm of the cluster's version does not read its API version "+quote.Value(c.APIVersion))
	}
	return outcome{findings: undecodable(kubeadm.ConfigMap, s.Cluster.Absent(), flaw), saw: "kubeadm-config decodes"}
}

func proxyConfiguration(s *snapshot.Snapshot) outcome {
	if s.Proxy.Value != "" {
		return found(cause.ProxyConfigUndecodable.At("ConfigMap kube-system/kube-proxy",
			"kubeadm join reads it, and cannot decode it: %s", s.Proxy.Value))
	} else if s.Proxy.Failure.Is(fact.Forbidden) { // kubeadm goes on without it
		return outcome{}
	}
	return lacking(kubeadm.StoredProxy.Name, s.Proxy.Failure)
}

// kubeletSettings takes the kubelet to be of the cluster's release. Where
// the machine is examined, its own kubelet is judged instead.
func kubeletSettings(s *snapshot.Snapshot) outcome {
	settings := kubelet.Settings{}
	maps.Copy(settings, s.Kubelet.Value.Settings)
	settings.AddArgs(s.Given.KubeletArgs)
	return found(slices.Concat(kubeletFlaws(settings.Validation(minor(s))), kubeletFlaws(settings.Startup(minor(s))),
		kubeletRegisters(s, settings))...)
}

func kubeletFlaws(flaws []kubelet.Flaw) (all []finding) {
	slices.SortStableFunc(flaws, func(a, b kubelet.Flaw) int { return cmp.Compare(a.Field, b.Field) })
	for _, f := range flaws {
		all = append(all,
			causeOf(f.Setting).At(f.Source, "the kubelet exits at start: %s: %s", quote.Text(f.Field), f.Problem))
	}
	return all
}

// causeOf returns the cause for a setting that the kubelet refuses.
func causeOf(set kubelet.Setting) cause.Cause {
	switch {
	case set.Flag != "":
		return cause.KubeletFlagRefused.With(cause.Flag, "--"+quote.Text(set.Flag))
	case strings.HasPrefix(set.Source, "/"):
		return cause.KubeletFileRefused
	}
	return cause.KubeletConfigInvalid
}

// kubeletRegisters finds settings with which the kubelet gets no working Node.
func kubeletRegisters(s *snapshot.Snapshot, settings kubelet.Settings) (all []finding) {
	if !settings.Bool("registerNode", true) && !s.Node.OK() {
		all = append(all, cause.RegistrationOff.At(settings["registerNode"].Source,
			"the kubelet is set not to register its Node, and no Node of its name was seen"))
	}
	nodeIP := settings["--node-ip"]
	for _, p := range dualstack.Analyze(dualstack.Network{KubernetesVersion: s.Cluster.Value.Network.KubernetesVersion,
		Hosts: []dualstack.Host{{NodeIP: nodeIP.Value, CloudProvider: settings.Get("--cloud-provider", "")}}}).Problems {
		if p.Code == kubejoin.CodeNodeIPInvalid {
			p.Subject = nodeIP.Source
			all = append(all, cause.Adopt(p.Finding)...)
		}
	}
	return all
}

func nodeName(s *snapshot.Snapshot) outcome {
	name, node := s.Given.NodeName, s.Node.Value
	switch subject := "Node " + quote.Text(name); {
	case !kubeadm.IsNodeName(name):
		return found(cause.NodeNameInvalid.At("node name "+quote.Value(name), kubeadm.Refuses+kubeadm.NodeNameRule))
	case len(name) > validation.LabelValueMaxLength:
		return found(cause.NodeNameInvalid.At("node name "+quote.Value(name),
			"it has %d characters, and the label kubernetes.io/hostname "+
				"holds at most 63. kubeadm says that the node has joined, and no Node appears", len(name)))
	case !s.Node.OK() && !s.Node.Absent():
		return outcome{lacks: needs{"the Node": s.Node}}
	case node.AwaitsProvider:
		return found(cause.ProviderIDMissing.At(subject, "it has joined, but has no providerID and still has the cloud "+
			"provider's taint. It runs no ordinary Pod, and Cluster API cannot match it to its Machine"))
	case node.Ready != corev1.ConditionTrue:
		return saw("no Ready Node has the name %s", quote.Text(name))
	case isNode(s), s.Given.Node == name, holdsNode(s) && len(inTheWay(s)) > 0:
		return saw("the Node %s is this machine", quote.Text(name))
	default:
		return found(
			cause.NodeNameTaken.At(subject, "a Ready Node already has this name, so kubeadm refuses to join under it"))
	}
}
