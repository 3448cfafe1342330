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
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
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
		Now: c.Now, Logger: cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
	}
	if c.Now == nil {
		config.Now = time.Now
	}
	if c.Machine != nil {
		config.Examine = c.Machine.Examine
	}
	return config
}

// given returns the configuration without its secrets.
func (c Config) given() snapshot.Given {
	j := c.Join
	c.WithoutKubeadm = c.WithoutKubeadm || c.WithoutDiscovery
	g := snapshot.Given{
		Bare:             c.Machine != nil && c.Admin == nil && j.Endpoint == "" && j.DiscoveryFile == "",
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
	if g.Join = j.Endpoint != "" || !g.AnyNode; !g.ByFile {
		g.TokenID = cmp.Or(j.Token.ID(), c.TokenID)
	}
	g.Cluster = !g.Bare && g.Node == ""
	if g.NodeName == "" && c.Machine != nil {
		g.NodeName = c.Machine.Hostname()
	}
	for _, arg := range j.KubeletArgs {
		if placeholder.In(arg.Name + arg.Value) {
			continue
		} else if arg.Name == "hostname-override" {
			g.NodeName = arg.Value
		}
		// The source is a path, which the command turns into a position.
		g.KubeletArgs = append(g.KubeletArgs,
			kubelet.Arg{Name: arg.Name, Value: arg.Value, Source: "kubeletExtraArgs[" + quote.Text(arg.Name) + "]"})
	}
	g.NodeName = strings.ToLower(strings.TrimSpace(g.NodeName))
	return g
}
