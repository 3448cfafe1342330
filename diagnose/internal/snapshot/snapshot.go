// Package snapshot is what a diagnosis saw, as plain data. Its texts are as they came from
// outside, so they are masked before they are shown or saved. Package gather fills it, and package checks judges it.
package snapshot

import (
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/rbac"
)

// A Snapshot is one look at a cluster, and perhaps at a machine.
type Snapshot struct {
	Given Given
	// Now is the server's time, where that is known. CutShort says that our own ran out.
	Now      time.Time
	CutShort bool
	// ServerStarting says that the API server was not ready when the look began. Only a wait asks that.
	ServerStarting bool `json:",omitzero"`

	Discovery
	Tokens
	Objects
	Admin   Admin
	Reviews Reviews

	// Request is a dry run of the kubelet's certificate request, as the token, and AsNode one of its
	// registration, by the admin in its name.
	Request   fact.Fact[DryRun]
	AsNode    fact.Fact[Registration]
	Rehearsal fact.Fact[Rehearsal]

	Host fact.Fact[host.Facts]
	// Own is a registration with the certificate of an earlier join, and OwnNode the Node of that certificate.
	Own     fact.Fact[Registration]
	OwnNode fact.Fact[Node]
	// OwnIssued says that a CA of cluster-info issued that certificate.
	OwnIssued fact.Fact[bool]
	// Subject is the node in question, as its own credentials or the admin's show it.
	Subject fact.Fact[Subject]
	// ViaProxy is why a request through the proxy of the kubelet's unit failed.
	ViaProxy *fact.Failure
	// Firewall has the machine's rules that stop connections to an API server which could not be reached.
	Firewall []host.Rule `json:",omitzero"`
}

// A Question is what a diagnosis is about.
type Question string

// The questions.
const (
	// AboutJoin asks whether a node can join with its parameters. It is also asked of a node that has no Node yet.
	AboutJoin Question = "a join"
	// AboutCluster asks whether any node could join, and which nodes are stuck.
	AboutCluster Question = "the cluster"
	// AboutMachine asks what is wrong with this machine, which says itself what it joined.
	AboutMachine Question = "this machine"
	// AboutNode asks an admin why a node is not Ready.
	AboutNode Question = "a node"
)

// Given is what the caller asked for.
type Given struct {
	Question Question
	// Node is the name of a node that should be Ready by now. With UntilRegistered, its Node is enough.
	Node            string
	UntilRegistered bool

	// What the diagnosis may use: an admin's credentials, a machine, a rehearsal, and a CA from the caller.
	Admin, Machine, Rehearse, CA bool

	// What kind of cluster it is. These are the fields of diagnose.Config. Kubelet says that what
	// joins is a kubelet, and ExpectsOfOthers that the caller has expectations of others than the token.
	OffNetwork, WithoutDiscovery, WithoutKubeadm, ClusterAPI bool
	Kubelet, ExpectsOfOthers                                 bool
	ManagerArgs                                              dualstack.Args

	// Join says that any of a node's parameters were given, and Flaws what is wrong with their form.
	Join  bool
	Flaws []kubejoin.Finding
	// AnyNode says that neither a token nor a discovery file was given, so the cluster's own tokens stand in.
	AnyNode bool
	// TokenID is that of discovery. OneToken says that the node authenticates with that token too.
	TokenID  string
	OneToken bool
	// Which of these the parameters have: a discovery file, a pin, --control-plane and a certificate key.
	ByFile, Pinned, ControlPlane, CertificateKey bool

	NodeName, AdvertiseAddress              string
	CRISocket, PatchesDirectory, CACertPath string
	KubeletArgs                             []kubelet.Arg
}

// CoversJoin reports whether the steps of a join are looked at.
func (g Given) CoversJoin() bool { return g.Question == AboutJoin || g.Question == AboutCluster }

// IsMalformed reports whether the join's parameters have an error, so that nothing is asked.
func (g Given) IsMalformed() bool { return kubejoin.Report{Findings: g.Flaws}.Err() != nil }

// A Review holds the expectations that are not met.
type Review = fact.Fact[[]kubejoin.Finding]

// Reviews are the outcomes of access reviews.
type Reviews struct {
	OfToken
	Anonymous, AnonymousLimits, Signer, Approver, Cleaner, ClusterAdmins Review
	// Others is of the caller's own expectations that are not about the token.
	Others Review
}

// OfToken has the reviews of one identity that a token gives.
type OfToken struct {
	Identity                      rbac.Identity
	Join, Limits, Approval, Certs Review
}

// Denied reports whether a review found an error.
func Denied(r Review) bool { return kubejoin.Report{Findings: r.Value}.Err() != nil }

// A DryRun is the outcome of a write that changes nothing.
type DryRun struct {
	Failure *fact.Failure
	Slow    bool
	// Webhooks are those that match, if it was slow and an admin could look.
	Webhooks fact.Fact[[]Webhook]
}

// A Webhook is one of admission.
type Webhook struct {
	Name      string
	FailsOpen bool
	Timeout   time.Duration
}

// A Registration is a dry run of what a kubelet does with its certificate.
type Registration struct {
	DryRun
	Name   string
	Review Review
}

// A Rehearsal is a real certificate request, and a registration with its outcome.
type Rehearsal struct {
	Request Request
	// Refusal is why admission did not take it.
	Refusal      *fact.Failure
	Registration Registration
}
