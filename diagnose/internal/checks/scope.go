package checks

import (
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
)

// ScopeOf says how a machine that has been glanced at is to be examined: as one that is to join, or
// as the node that it has become. A brief look, as in a wait, asks no program about a join.
func ScopeOf(s *snapshot.Snapshot, brief bool) host.Scope {
	kubelet := s.Host.Value.State
	switch {
	case kubelet.Booting, (kubelet.Joining || brief) && !kubelet.Configured:
		return host.Glance
	case brief:
		return host.Briefly
	case kubelet.Joining, isMember(s):
		return host.AsItRuns
	}
	return host.BeforeJoin
}

// isMember reports whether the machine has become a node of the cluster in question, working or not.
func isMember(s *snapshot.Snapshot) bool {
	kubelet, node := s.Host.Value.State, s.OwnNode.Or(s.Node)
	switch {
	case s.Given.Question == snapshot.AboutMachine: // any cluster will do
		return len(kubelet.Files.Value) > 0
	case !kubelet.Has(host.KubeletConf):
		return false
	case kubelet.Certificate.Failure.Is(fact.Forbidden): // without root, its Node must do
		return kubelet.Running && node.OK()
	case s.Own.Value.Failure.Is(fact.Rejected), s.OwnIssued.OK() && !s.OwnIssued.Value:
		return false
	case node.Absent():
		return isAboutToRegister(s)
	}
	return kubelet.Certificate.OK() // where the cluster does not answer, its certificate must do
}

// isAboutToRegister reports whether a Node is only some seconds away, as it is when kubeadm returns.
func isAboutToRegister(s *snapshot.Snapshot) bool {
	machine, tried := s.Host.Value, s.Own
	mayRegister := tried.Asked && tried.Value.Failure == nil && !snapshot.Denied(tried.Value.Review)
	hasRightName := machine.State.Certificate.Value.Node == machine.NodeName()
	return machine.State.Running && machine.State.Age < startUp && hasRightName && mayRegister
}
