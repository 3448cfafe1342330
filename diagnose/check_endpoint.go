package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// isThisHosts reports whether the address that failed is one of this host's. It looks up no name.
func isThisHosts(server *url.URL, failure error) (is, known bool) {
	addr, err := netip.ParseAddr(server.Hostname())
	if op := new(*net.OpError); err != nil && errors.As(failure, op) && (*op).Addr != nil {
		dialled, _ := netip.ParseAddrPort((*op).Addr.String())
		addr = dialled.Addr()
	}
	own, err := net.InterfaceAddrs()
	return addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr.Unmap()
	}), addr.IsValid() && err == nil
}

func whose(server *url.URL, failure error) string {
	switch is, known := isThisHosts(server, failure); {
	case is:
		return "; that address is this host's own"
	case known:
		return "; that address is not this host's"
	}
	return ""
}

func ifOwn(server *url.URL, failure *transport.Failure) string {
	if is, _ := isThisHosts(server, failure); is && failure.Code == kubejoin.CodeEndpointUnreachable {
		return ". That address is this machine's own. A join needs the address of a running control plane, or a local load " +
			"balancer that is up"
	}
	return ""
}

// manner says how a back end answered, in words that are equal for back ends that are alike.
func (e *evidence) manner(a clusterinfo.Answer, server *url.URL) string {
	best := e.clusterInfo()
	switch {
	case down(a) && (a.Failure.Code == kubejoin.CodeEndpointUnreachable || a.Status != 0):
		return ""
	case a.Failure != nil:
		return string(a.Failure.Code) + " (" + a.Failure.Text + ")"
	case a.ConfigMap != nil && best != nil && a.ConfigMap.UID != best.UID:
		return "the cluster-info of another cluster"
	case e.bundle() == nil || len(a.Chain) == 0 || e.byFile():
		return "as expected"
	}
	if code, _ := e.certificateFault(a.Chain, server, trust.Anchor{Roots: e.bundle()}); code != "" {
		return fmt.Sprintf("%s (its certificate is valid until %s)", code, a.Chain[0].NotAfter.UTC().Format(time.DateOnly))
	}
	return "as expected"
}

// disagreement says how the answers of a probe differ, or returns "".
func (e *evidence) disagreement(p *probe, server *url.URL) string {
	counts, places, judged := map[string]int{}, map[string]string{}, map[string]string{}
	for n, a := range p.all {
		key := fmt.Sprint(a.Status, a.Failure)
		if a.ConfigMap != nil && len(a.Chain) > 0 {
			key = string(a.ConfigMap.UID) + string(a.Chain[0].Signature)
		}
		if _, done := judged[key]; !done {
			judged[key] = e.manner(a, server)
		}
		if manner := judged[key]; manner != "" {
			if counts[manner]++; len(p.via) > 0 {
				places[manner] = " at " + p.via[n]
			}
		}
	}
	if counts["as expected"] == 0 || len(counts) < 2 { // back ends that are all broken get their own code
		return ""
	}
	var parts []string
	for _, manner := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d%s: %s", counts[manner], places[manner], manner))
	}
	return strings.Join(parts, "; ")
}

func checkBackEnds(e *evidence, v *verdict) {
	const fix = "Ask each back end by its own address, with kubejoin diagnose. Fix the one that differs, or take it out " +
		"of the load balancer or the DNS name."
	n := &e.node
	differ := func(server *url.URL, how string) {
		if how != "" {
			v.Error(kubejoin.CodeEndpointInconsistent, address(server),
				fmt.Sprintf("its back ends differ, so a join fails or succeeds by chance. Of %d connections, %s", probes, how), fix)
		}
	}
	if n.server == nil {
		return
	}
	differ(n.server, e.disagreement(&n.probe, n.server))
	if n.advertised != nil && n.advertised != &n.probe {
		differ(e.content.URL, e.disagreement(n.advertised, e.content.URL))
	}
	if s := e.session; s.accepted && s.rejections > 0 && !v.failed(kubejoin.CodeEndpointInconsistent) {
		differ(n.target, fmt.Sprintf("%d rejected the token that the others accept, as an API server without --%s does",
			s.rejections, tokenAuthFlag))
	}
}

// checkRoom finds a cluster-info that cannot take another signature.
func (e *evidence) checkRoom(v *verdict, clusterInfo *corev1.ConfigMap) {
	const signature = 85 // bytes
	size := 0
	for _, value := range clusterInfo.Data {
		size += len(value)
	}
	// The signer writes all signatures at once, so none is added when they do not all fit.
	wanted := max(size+signature, len(clusterInfo.Data[api.KubeConfigKey])+signature*len(e.admin.live(token.Signing)))
	tooLarge := apierrors.IsRequestEntityTooLargeError(e.admin.dryRun.err) || apierrors.IsInvalid(e.admin.dryRun.err) &&
		size+2*signature > corev1.MaxSecretSize
	if wanted > corev1.MaxSecretSize || tooLarge || size > corev1.MaxSecretSize/100*95 && e.signerSuspect() {
		v.Add(severity(e.signed == 0 || e.anyNode()), kubejoin.CodeClusterInfoFull, clusterInfoSubject, fmt.Sprintf(
			"it holds %d signatures in %d bytes, and the signer needs more than the 1 MiB that a ConfigMap can hold. "+
				"No new token is signed", len(jws.SignedIDs(clusterInfo)), size),
			"Delete the bootstrap tokens that are no longer needed, and give new ones a TTL. To list them:\nkubeadm token list")
	}
}
