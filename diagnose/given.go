package diagnose

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/gather"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func (c Config) forGathering() gather.Config {
	config := gather.Config{
		Given: c.given(), Join: c.Join, Groups: c.Groups,
		Expectations: c.Expectations, CAData: c.CAData, Admin: c.Admin,
		LocalCertificates: c.LocalCertificates, Timeout: cmp.Or(c.RequestTimeout, defaultTimeout),
		LookupHost: c.LookupHost, Route: transport.Route{Proxy: c.Proxy, Dial: c.Dial},
		AsksReady: c.isWaiting, Now: c.Now, Logger: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	if c.Now == nil {
		config.Now = time.Now
	}
	if c.Machine != nil {
		config.Examine = host.Open(c.Machine).Examine
	}
	return config
}

// given returns the configuration without its secrets.
func (c Config) given() snapshot.Given {
	j := c.Join
	c.WithoutKubeadm = c.WithoutKubeadm || c.WithoutDiscovery
	g := snapshot.Given{
		Question:         c.question(),
		Node:             strings.ToLower(c.Node),
		UntilRegistered:  c.UntilRegistered,
		OffNetwork:       c.OffNetwork,
		WithoutDiscovery: c.WithoutDiscovery,
		AnyNode:          j.BootstrapToken().IsZero() && j.DiscoveryFile == "" && c.TokenID == "",
		ByFile:           j.DiscoveryFile != "",
		Admin:            c.Admin != nil,
		Machine:          c.Machine != nil,
		Rehearse:         c.Rehearse,
		CA:               len(c.CAData) > 0,
		ClusterAPI:       c.ClusterAPI,
		WithoutKubeadm:   c.WithoutKubeadm,
		Kubelet:          !c.WithoutKubeadm || len(c.Expectations) == 0 || c.Rehearse,
		Pinned:           len(j.Pins) > 0,
		ControlPlane:     j.ControlPlane,
		CertificateKey:   j.ControlPlane && !j.CertificateKey.IsZero(),
		ExpectsOfOthers:  len(gather.About(false, c.Expectations)) > 0,
		OneToken:         j.Token.Equal(j.BootstrapToken()),
		NodeName:         j.NodeName,
		AdvertiseAddress: j.AdvertiseAddress,
		CRISocket:        j.CRISocket,
		PatchesDirectory: j.PatchesDirectory,
		CACertPath:       j.CACertPath,
		ManagerArgs:      dualstack.ParseArgs(c.ControllerManagerArgs),
		// What was not given is no flaw: the checks that need it are skipped.
		Flaws: slices.DeleteFunc(j.Check().Findings,
			func(f kubejoin.Finding) bool { return f.Code == kubejoin.CodeJoinParamsIncomplete }),
	}
	g.Join = c.hasJoin()
	if !g.ByFile {
		g.TokenID = cmp.Or(j.Token.ID(), c.TokenID)
	}
	if g.NodeName == "" && c.Machine != nil {
		g.NodeName = c.Machine.Hostname()
	}
	g.KubeletArgs = literalArgs(j.KubeletArgs)
	for _, arg := range g.KubeletArgs {
		if arg.Name == "hostname-override" {
			g.NodeName = arg.Value
		}
	}
	g.NodeName = strings.ToLower(strings.TrimSpace(g.NodeName))
	return g
}

// hasJoin reports whether any of a node's parameters were given.
func (c Config) hasJoin() bool {
	return c.locatesCluster() || !c.Join.BootstrapToken().IsZero() || c.TokenID != ""
}

// locatesCluster reports whether the join says where its cluster is.
func (c Config) locatesCluster() bool { return c.Join.Endpoint != "" || c.Join.DiscoveryFile != "" }

func (c Config) question() snapshot.Question {
	switch {
	case c.Machine != nil && c.Admin == nil && !c.locatesCluster():
		return snapshot.AboutMachine
	case c.Node != "":
		return snapshot.AboutNode
	case c.hasJoin():
		return snapshot.AboutJoin
	}
	return snapshot.AboutCluster
}

// literalArgs returns the kubelet's arguments that are no template. The source of each is a path,
// which the command turns into a position.
func literalArgs(args []joinconfig.Arg) (literal []kubelet.Arg) {
	for _, arg := range args {
		if !placeholder.In(arg.Name + arg.Value) {
			source := "kubeletExtraArgs[" + quote.Text(arg.Name) + "]"
			literal = append(literal, kubelet.Arg{Name: arg.Name, Value: arg.Value, Source: source})
		}
	}
	return literal
}
