package snapshot

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/etcd"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

// Admin is what only an admin's credentials show.
type Admin struct {
	Address string
	// Answer is to its request for cluster-info. Usable says that its checks can run.
	Answer Answer
	Usable bool
	// Other is the evidence that this is another cluster than the endpoint's.
	Other string

	// Pods are those of the control plane.
	Pods  fact.Fact[[]Pod]
	Nodes fact.Fact[[]Node]
	// Troubled are the system Pods of all nodes that do not run.
	Troubled []NodePod
	Lease    fact.Fact[Lease]
	Signer   fact.Fact[DryRun]
	Etcd     fact.Fact[[]Member]
}

// The components of a control plane.
const (
	Manager   = "kube-controller-manager"
	APIServer = "kube-apiserver"
	Etcd      = "etcd"
)

// A Pod is one of the control plane.
type Pod struct {
	Name, Component, Node string
	Created               time.Time
	Args                  dualstack.Args
	// Trouble says why its container is not running, if that is known.
	Trouble string
	Ready   bool
}

// A Lease is the controller manager's or a kubelet's.
type Lease struct {
	Holder            string
	Acquired, Renewed time.Time
	Term              time.Duration
	// Idle is for how long it is known not to have been renewed.
	Idle time.Duration
}

// A Member is one of etcd.
type Member struct {
	etcd.Member
	Health *fact.Failure
}

// PodsOf returns the Pods of a component.
func (a *Admin) PodsOf(component string) []Pod {
	return slices.DeleteFunc(slices.Clone(a.Pods.Value), func(p Pod) bool { return p.Component != component })
}

// ManagerArgs returns the controller manager's real arguments and their source, or else
// those of kubeadm-config and "".
func (s *Snapshot) ManagerArgs() (args dualstack.Args, source string) {
	if len(s.Given.ManagerArgs) > 0 {
		return s.Given.ManagerArgs, "the given arguments"
	}
	pods := slices.DeleteFunc(s.Admin.PodsOf(Manager), func(p Pod) bool { return len(p.Args) == 0 })
	if len(pods) == 0 {
		return s.Cluster.Value.Network.ControllerManagerArgs, ""
	}
	rank := func(p Pod) int {
		leads := p.Trouble == "" && strings.HasPrefix(s.Admin.Lease.Value.Holder, p.Node+"_")
		return slices.Index([]bool{leads, p.Ready, p.Trouble == "", true}, true)
	}
	leader := slices.MinFunc(pods, func(a, b Pod) int { return rank(a) - rank(b) })
	return leader.Args, "Pod kube-system/" + quote.Text(leader.Name)
}

// Credentials returns as whom the controllers act.
func (s *Snapshot) Credentials() rbac.Credentials {
	args, source := s.ManagerArgs()
	value, given := args.Get("use-service-account-credentials") // kubeadm sets it
	if on, err := strconv.ParseBool(value); given && err == nil && !on || !given && source != "" {
		return rbac.ControllerManager
	}
	return rbac.ServiceAccounts
}
