package checks

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func parameters(s *snapshot.Snapshot) outcome {
	o := outcome{findings: cause.Adopt(s.Given.Flaws...), saw: "what was given is well formed"}
	if s.File.OK() && !s.File.Value {
		o.findings = append(o.findings,
			cause.DiscoveryFileWithoutToken.At("discovery file",
				"it holds no credentials and no token was given, so the kubelet cannot ask for its certificate"))
	}
	return o
}

// failed returns the finding of a failure that names its own cause.
func failed(subject string, f *fact.Failure) finding {
	return cause.Of(f.Code).At(subject, "%s", f.Text)
}

// unreached tells a failure to reach an API server from its refusals.
func unreached(f *fact.Failure) bool {
	return f.Has(kubejoin.CodeEndpointUnreachable, kubejoin.CodeProxyRefused, kubejoin.CodeEndpointNotAPIServer,
		kubejoin.CodeAPIServerError)
}

var endpointChecks = []check{{judge: reach}, {part: "back-ends", judge: backEnds}}

func reach(s *snapshot.Snapshot) outcome {
	p := s.Endpoint.Value
	switch dead := deadConnections(p); {
	case s.File.Failure != nil:
		return found(failed("discovery file", s.File.Failure))
	case !s.Endpoint.Asked:
		return outcome{}
	case unreached(p.Failure) && s.Implied:
		return unsure("no endpoint was given, and the advertised one does not answer")
	case p.Failure.Has(kubejoin.CodeEndpointUnreachable) && len(s.Firewall) > 0:
		return found(stoppedByFirewall(s, p.Address))
	case p.Failure.Has(kubejoin.CodeEndpointUnreachable) && p.IsLocal.Value:
		return found(
			cause.EndpointUnreachable.At(p.Address, "%s. That address is this machine's own. A join needs the address "+
				"of a running control plane, or a local load balancer that is up", p.Failure.Text))
	case unreached(p.Failure):
		return found(failed(p.Address, p.Failure))
	case p.Status == 0:
		return outcome{}
	case len(dead) > 0:
		return found(
			cause.EndpointFlaky.At(p.Address, "some of %d connections failed%s (%s); a back end behind this address "+
				"is probably dead", len(p.All), via(dead[0]), dead[0].Failure.Text))
	case disagreement(s, p) != "":
		return outcome{}
	}
	return saw("%s answered on %d connections", p.Address, len(p.All))
}

// stoppedByFirewall returns the finding for the rules of the snapshot, which must have one.
func stoppedByFirewall(s *snapshot.Snapshot, server string) finding {
	var commands []string
	for _, rule := range s.Firewall {
		var words []string
		for _, word := range rule.Delete {
			words = append(words, quote.Shell(quote.Printable(word)))
		}
		commands = append(commands, strings.Join(words, " "))
	}
	return cause.FirewallStops.With(cause.Advice, commands...).At(server,
		"a rule of this machine's firewall stops connections to the API server: %s", quote.Text(s.Firewall[0].Text))
}

func via(a snapshot.Answer) string {
	if a.Via == "" {
		return ""
	}
	return " at " + a.Via
}

// deadConnections passes over an address family in which nothing listens, since a node falls back by itself.
func deadConnections(p snapshot.Probe) []snapshot.Answer {
	return slices.DeleteFunc(slices.Clone(p.All), func(a snapshot.Answer) bool {
		return !a.Down() || !slices.ContainsFunc(p.All, func(o snapshot.Answer) bool {
			return !o.Down() && strings.Contains(o.Via, ":") == strings.Contains(a.Via, ":")
		})
	})
}

// disagreement says how the answers of a probe differ, or returns "".
func disagreement(s *snapshot.Snapshot, p snapshot.Probe) string {
	const expected = "as expected"
	manners := map[string]string{}
	for _, a := range p.All {
		switch certificate := a.Certificate; {
		case a.Down() && (a.Failure.Has(kubejoin.CodeEndpointUnreachable) || a.Status != 0):
		case a.Failure != nil:
			manners[string(a.Failure.Code)+" ("+a.Failure.Text+")"] = via(a)
		case a.UID != "" && s.Info.OK() && a.UID != s.Info.Value.UID:
			manners["the cluster-info of another cluster"] = via(a)
		case certificate.Failure != nil && certificate.Failure.Code != "" && !s.Given.ByFile:
			manners[fmt.Sprintf("%s (its certificate is valid until %s)", certificate.Failure.Code,
				certificate.Value.UTC().Format(time.DateOnly))] = via(a)
		default:
			manners[expected] = via(a)
		}
	}
	var parts []string
	for _, manner := range slices.Sorted(maps.Keys(manners)) {
		parts = append(parts, "some"+manners[manner]+": "+manner)
	}
	if _, some := manners[expected]; !some || len(manners) < 2 { // back ends that are all broken get their own code
		return ""
	}
	return strings.Join(parts, "; ")
}

func backEnds(s *snapshot.Snapshot) outcome {
	how := map[string]string{}
	if session := s.Session.Value; session.Accepted && session.Rejections > 0 {
		how[s.Trust.Verified] = "some rejected the token that the others accept, as an API server without --" +
			tokenAuthFlag + " does"
	}
	for _, p := range []snapshot.Probe{s.Endpoint.Value, s.Advertised.Value} {
		if text := cmp.Or(disagreement(s, p), how[p.Address]); text != "" {
			return found(cause.EndpointInconsistent.At(p.Address,
				"its back ends differ, so a join fails or succeeds by chance. Of %d connections, %s", len(p.All), text))
		}
	}
	return outcome{}
}

func kubeconfig(s *snapshot.Snapshot) outcome {
	a := s.Admin
	subject, failure := "kubeconfig server "+a.Address, a.Answer.Failure
	switch {
	case a.Usable:
		return saw("%s accepts its credentials", a.Address)
	case a.Other != "":
		return found(cause.KubeconfigOtherCluster.At(subject, "the kubeconfig is not of the cluster at %s: %s",
			s.Endpoint.Value.Address, a.Other))
	case failure == nil:
		return outcome{}
	case failure.Has(kubejoin.CodeClusterInfoCAStale):
		return found(cause.KubeconfigOtherCluster.At(subject, "%s, which is the kubeconfig's", failure.Text))
	case failure.Has(kubejoin.CodeEndpointUnreachable, kubejoin.CodeEndpointNotAPIServer):
		whose := map[fact.Fact[bool]]string{
			fact.Known(true): "; that address is this host's own", fact.Known(false): "; that address is not this host's",
		}
		return found(cause.KubeconfigServerUnreachable.At(subject, "%s", failure.Text+whose[a.Answer.IsLocal]))
	case a.Answer.Status == http.StatusUnauthorized:
		return found(cause.KubeconfigRejected.At(subject, "the server refuses the kubeconfig's credentials"))
	case a.Address != s.Endpoint.Value.Address || failure.Has(kubejoin.CodeCredentialPluginFailed):
		return found(failed(subject, failure))
	}
	return unsure("the admin's checks did not run: %s", failure.Text)
}

func advertisedServer(s *snapshot.Snapshot) (o outcome) {
	p, given := s.Advertised.Value, s.Endpoint.Value
	switch same, certificate := p.Address == given.Address, p.Certificate.Failure; {
	case !s.Info.Asked:
		return o
	case !s.Advertised.Asked:
		return unsure("cluster-info could not be read and verified, so the address in it was not dialled")
	case unreached(p.Failure) && same && !s.Implied:
		o = unsure("it is the endpoint, which does not answer")
	case p.Failure.Has(kubejoin.CodeProxyRefused):
		o = found(failed(p.Address, p.Failure))
	case unreached(p.Failure):
		o = found(cause.AdvertisedServerUnreachable.At(p.Address,
			"after discovery the join goes on with the address in cluster-info, and %s", p.Failure.Text))
	case same:
		o = saw("it is the endpoint")
	case certificate == nil:
		o = saw("%s answers", p.Address)
	case certificate.Code != "" && (!given.Certificate.Failure.Has(certificate.Code) || isNotVerified(s)):
		o = found(cause.Of(certificate.Code).At(p.Address, "at the address in cluster-info, %s", certificate.Text))
	}
	if endpoint.IsLoopback(p.Address) && !endpoint.IsLoopback(given.Address) {
		o.findings = append(o.findings, cause.ClusterInfoLoopback.At(p.Address, "after discovery the join goes on with this "+
			"address in cluster-info, which leads each machine to itself. That works only on a node that runs a proxy there"))
	}
	return o
}
