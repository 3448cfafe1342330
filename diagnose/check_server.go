package diagnose

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/conn/endpoint"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/kube/discoveryfile"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/rbac"
)

const clusterInfoSubject = "ConfigMap kube-public/cluster-info"

// fixFor returns the fix for a failure that needs no further evidence.
func fixFor(code kubejoin.Code) string {
	return map[kubejoin.Code]string{
		kubejoin.CodeEndpointUnreachable: "Check the address and port, the load balancer, the firewall and DNS. " +
			"To see whether the API server runs, on a control-plane node:\ncrictl ps -a --name kube-apiserver",
		kubejoin.CodeProxyRefused: "Add the API server's address to NO_PROXY, for kubeadm and the kubelet, or have " +
			"the proxy allow it.",
		kubejoin.CodeEndpointNotAPIServer: "Check the port, and that the load balancer passes TCP through to the API " +
			"servers.",
		kubejoin.CodeAPIServerError: "Try again. If it lasts, ask the API server what is failing:\n" +
			"kubectl get --raw '/readyz?verbose'",
		kubejoin.CodeAnonymousAuthDisabled: "Join with --discovery-file, which with credentials in the file needs no " +
			"anonymous access, " +
			"or let the API server take anonymous requests for the one path " + clusterinfo.Path + ".",
		kubejoin.CodeClusterInfoMissing: "Publish it. On a control-plane node, adding --config if the cluster was made " +
			"with one:\n" + republish,
		kubejoin.CodeClusterInfoMalformed: "Publish it again. On a control-plane node, adding --config if the cluster was " +
			"made with one:\n" + republish,
		kubejoin.CodeClusterInfoCAStale: "If a load balancer ends TLS, make it pass TCP through. " +
			"If the CA was replaced, publish cluster-info again " +
			"from an admin.conf with the new CA, and give nodes its hash. On a control-plane node:\n" + republish + "\n" +
			newToken,
		kubejoin.CodeServingCertExpired: "On each control-plane node, renew the certificates and then restart the " +
			"control-plane Pods:\nkubeadm certs renew all",
		kubejoin.CodeServingCertNameMismatch: "Use one of those names as the address, or add this one to " +
			"apiServer.certSANs " +
			"and issue the API server's certificate again.",
		kubejoin.CodeServingCertInvalid: "Issue the API server's certificate again from the cluster's CA.",
		kubejoin.CodeClockSkew: "Set the clock that is wrong, and keep time synchronised on every machine. " +
			"To see this one's state:\ntimedatectl status",
		kubejoin.CodeDiscoveryFileInvalid: "Give the node a kubeconfig with the cluster's address and CA.",
		kubejoin.CodeCredentialPluginFailed: "Install the plugin or log in with it, until kubectl works with this " +
			"kubeconfig. If it is only slow, raise --request-timeout.",
		kubejoin.CodeKubeconfigRejected: "Use a kubeconfig with current credentials. To see whether its certificate " +
			"expired, on a control-plane node:\nkubeadm certs check-expiration",
	}[code]
}

func address(u *url.URL) string { return quote.Text(endpoint.Of(u)) }

func checkEndpoint(e *evidence, v *verdict) {
	n := e.node
	switch failure := n.answer.Failure; {
	case n.fileErr != nil:
		code := discoveryfile.CodeOf(n.fileErr)
		v.Error(code, "discovery file", n.fileErr.Error(), fixFor(code))
		v.Skip(stepEndpoint, "the discovery file names no usable server")
	case n.server == nil:
		v.Skip(stepEndpoint, "no endpoint was given, and cluster-info could not be read")
	case failure != nil && n.implied && isConnectionFault(failure.Code):
		v.Skip(stepEndpoint, "no endpoint was given, and the advertised one does not answer")
	case failure != nil && isConnectionFault(failure.Code):
		v.Error(failure.Code, address(n.server), failure.Text+ifOwn(n.server, failure), fixFor(failure.Code))
	case n.reached() && len(n.failed) > 0:
		v.Warn(kubejoin.CodeEndpointFlaky, address(n.server),
			fmt.Sprintf("%d of %d connections failed (%s); a back end behind this address is probably dead", len(n.failed),
				probes, n.failed[0].Text),
			"Find the API server that is down, and take it out of the load balancer until it is back.")
	case n.reached():
		v.Saw(stepEndpoint, "%s answered alike on %d connections", address(n.server), probes)
	}
}

func checkKubeconfig(e *evidence, v *verdict) {
	a := e.admin
	subject := "kubeconfig server " + address(a.server)
	switch {
	case a.pluginErr != nil:
		v.Error(kubejoin.CodeCredentialPluginFailed, subject, a.pluginErr.Error(),
			fixFor(kubejoin.CodeCredentialPluginFailed))
		return
	case a.usable() && e.sawNothing():
		v.Skip(stepKubeconfig, "it may not read Secrets, Pods or Leases in kube-system, or review permissions")
		v.Skip(noVerdict, "the kubeconfig could read nothing that it is needed for; use an admin's")
		return
	case a.usable():
		v.Saw(stepKubeconfig, "%s accepts its credentials", address(a.server))
		return
	}
	const fixOther = "Use the admin kubeconfig of the cluster that the node is to join. A copy in ~/.kube is often left " +
		"from an earlier cluster."
	switch failure := a.answer.Failure; {
	case a.other != "":
		v.Error(kubejoin.CodeKubeconfigOtherCluster, subject,
			fmt.Sprintf("the kubeconfig is not of the cluster at %s: %s", address(e.node.server), a.other), fixOther)
	case failure.Code == kubejoin.CodeClusterInfoCAStale:
		v.Error(kubejoin.CodeKubeconfigOtherCluster, subject, failure.Text+", which is the kubeconfig's", fixOther)
	case failure.Code == kubejoin.CodeEndpointUnreachable, failure.Code == kubejoin.CodeEndpointNotAPIServer:
		v.Error(kubejoin.CodeKubeconfigServerUnreachable, subject, failure.Text+whose(a.server, failure),
			"Check that the kubeconfig's server is the control plane's present address. On that node, these only look:\n"+
				"ip -brief address\ncrictl ps -a --name kube-apiserver\njournalctl -u kubelet -n 50 --no-pager")
	case a.answer.Status == http.StatusUnauthorized:
		v.Error(kubejoin.CodeKubeconfigRejected, subject, "the server refuses the kubeconfig's credentials",
			fixFor(kubejoin.CodeKubeconfigRejected))
	case e.node.server == nil || endpoint.Of(a.server) != endpoint.Of(e.node.server):
		v.Error(failure.Code, subject, failure.Text, fixFor(failure.Code))
	}
	v.Skip(stepKubeconfig, "the admin's checks did not run: %s", cmp.Or(a.other, failureText(a.answer.Failure)))
}

func failureText(f *transport.Failure) string {
	if f == nil {
		return ""
	}
	return f.Text
}

func checkClusterInfo(e *evidence, v *verdict) {
	failure := e.node.answer.Failure
	switch {
	case failure != nil && failure.Code == kubejoin.CodeAnonymousAuthDisabled, failure != nil &&
		failure.Code == kubejoin.CodeClusterInfoMissing:
		v.Error(failure.Code, clusterInfoSubject, failure.Text, fixFor(failure.Code))
	case denied(e.reviews.anonymous) && e.node.answer.ConfigMap == nil:
		v.reviewed(stepClusterInfo, e.reviews.anonymous)
	case failure != nil && failure.Code == kubejoin.CodeClusterInfoForbidden:
		// for its fix; it asks no one
		grant, _ := rbac.Check(context.Background(), rbac.Offline(rbac.Policy{}), rbac.Discovery()...)
		v.Error(failure.Code, clusterInfoSubject, failure.Text, grant.Findings[0].Fix)
	case e.node.answer.ConfigMap == nil && (!e.byFile() || failure != nil || !e.node.reached()):
		v.Skip(stepClusterInfo, "no API server answered the node")
	case e.node.changed:
		v.Error(kubejoin.CodeClusterInfoChanged, clusterInfoSubject,
			"the verified server returned another kubeconfig than the first read did",
			"Try again. If it lasts, something between this node and the API server alters responses, or the endpoint leads "+
				"to two clusters.")
	case e.node.confirmFailure != nil:
		v.unread(stepClusterInfo, "cluster-info, from the verified server,", e.node.confirmFailure)
	case e.byFile():
		v.Saw(stepClusterInfo, "the server answers a request for it, which is all that file discovery needs")
	default:
		v.Saw(stepClusterInfo, "an anonymous client can read it")
	}
	if e.admin.usable() && e.admin.answer.Status == http.StatusNotFound && !v.failed(kubejoin.CodeClusterInfoMissing) &&
		!e.byFile() {
		v.Error(kubejoin.CodeClusterInfoMissing, clusterInfoSubject, e.admin.answer.Failure.Text,
			fixFor(kubejoin.CodeClusterInfoMissing))
	}
	if clusterInfo := e.clusterInfo(); clusterInfo != nil && !e.byFile() {
		e.checkRoom(v, clusterInfo)
	}
	if e.contentErr != nil && !e.byFile() {
		v.Error(kubejoin.CodeClusterInfoMalformed, clusterInfoSubject, e.contentErr.Error(),
			fixFor(kubejoin.CodeClusterInfoMalformed))
	}
}

// certificateFault judges a served chain as a joining node would.
func (e *evidence) certificateFault(chain []*x509.Certificate, server *url.URL, anchor trust.Anchor) (kubejoin.Code,
	string) {
	err := anchor.Verify(chain, server.Hostname(), e.Now())
	if err == nil {
		return "", ""
	}
	if !anchor.Issued(chain) { // crypto/x509 would mention dates and names first
		return kubejoin.CodeClusterInfoCAStale,
			fmt.Sprintf("no CA in cluster-info issued the serving certificate, whose issuer is %s",
				quote.Value(chain[0].Issuer.CommonName))
	}
	return trust.Explain(err, chain, e.clocks())
}

func checkServingCertificate(e *evidence, v *verdict) {
	n := e.node
	judgedElsewhere := func(code kubejoin.Code) bool {
		return isConnectionFault(code) || code == kubejoin.CodeClusterInfoMissing ||
			code == kubejoin.CodeAnonymousAuthDisabled
	}
	if failure := n.answer.Failure; e.byFile() && failure != nil && !judgedElsewhere(failure.Code) {
		v.Error(failure.Code, address(n.server), failure.Text, fixFor(failure.Code))
	}
	if len(n.answer.Chain) == 0 {
		v.Skip(stepIdentity, "no server showed a certificate")
		return
	}
	if e.byFile() {
		v.Saw(stepIdentity, "the CA of the discovery file verifies the server")
		return
	}
	anchor := trust.Anchor{Roots: e.bundle()}
	if anchor.Roots == nil {
		if anchor = n.anchor; !anchor.Issued(n.answer.Chain) {
			v.Skip(stepIdentity, "without cluster-info there is no CA certificate to verify the server with")
			return
		}
	}
	code, text := e.certificateFault(n.answer.Chain, n.server, anchor)
	// with CA verification off, kubeadm verifies only the advertised address.
	unverified := code == kubejoin.CodeServingCertNameMismatch && len(e.Join.Pins) == 0 && n.advertised != nil &&
		endpoint.Of(e.content.URL) != endpoint.Of(n.server)
	if code != "" && !unverified {
		v.Error(code, address(n.server), text, fixFor(code))
	} else if n.target != nil {
		v.Saw(stepIdentity, "a trusted CA issued the serving certificate of %s", address(n.target))
	}
}

func checkPins(e *evidence, v *verdict) {
	const fixPin = "Check that the endpoint is the right cluster, and take the hash from one of its control-plane " +
		"nodes, never from the network:\n" + newToken
	n, bundle := e.node, e.bundle()
	chain := n.answer.Chain
	if len(chain) == 0 {
		return
	}
	issued := func(roots []*x509.Certificate) bool {
		return trust.Anchor{Roots: roots, Intermediates: bundle}.Issued(chain)
	}
	switch pinned := e.pinned(bundle); {
	case len(e.callerCAs) > 0 && !issued(e.callerCAs):
		v.Error(kubejoin.CodeCAPinMismatch, address(n.server),
			"the CA that was given did not issue the serving certificate", fixPin)
	case e.byFile() || bundle == nil:
	case len(e.Join.Pins) == 0:
		if n.target == nil {
			v.Skip(stepIdentity, "there is no CA hash, CA file or valid signature to verify the server with")
		}
	case len(pinned) == 0:
		v.Error(kubejoin.CodeCAPinMismatch, address(n.server),
			fmt.Sprintf("--discovery-token-ca-cert-hash matches none of the %d CA certificate(s) in cluster-info",
				len(bundle)), fixPin)
	case !issued(pinned) && issued(bundle):
		v.Warn(kubejoin.CodeCAPinNotIssuer, address(n.server),
			"the CA of --discovery-token-ca-cert-hash is in cluster-info, but another CA there issued the serving "+
				"certificate; kubeadm goes on, and kubejoin's discovery stops", fixPin)
	}
}

func checkAdvertisedServer(e *evidence, v *verdict) {
	n := e.node
	if n.advertised == nil {
		v.Skip(stepAdvertised, "cluster-info could not be read and verified, so the address in it was not dialled")
		return
	}
	server := e.content.URL
	same := endpoint.Of(server) == endpoint.Of(n.server)
	const fix = "Make that address reach an API server. If it is out of date, correct controlPlaneEndpoint and the " +
		"server in admin.conf, " +
		"and publish cluster-info again on a control-plane node:\n" + republish
	if endpoint.IsLoopback(endpoint.Of(server)) && !endpoint.IsLoopback(endpoint.Of(n.server)) {
		v.Warn(kubejoin.CodeClusterInfoLoopback, address(server), "after discovery the join goes on with this address in "+
			"cluster-info, which leads each machine to itself. That works only on a node that runs a proxy there", fix)
	}
	switch failure := n.advertised.answer.Failure; {
	case failure != nil && isConnectionFault(failure.Code) && same && !n.implied:
		v.Skip(stepAdvertised, "it is the endpoint, which does not answer")
	case failure != nil && failure.Code == kubejoin.CodeProxyRefused:
		v.Error(failure.Code, address(server), failure.Text, fixFor(failure.Code))
	case failure != nil && isConnectionFault(failure.Code):
		v.Error(kubejoin.CodeAdvertisedServerUnreachable, address(server),
			"after discovery the join goes on with the address in cluster-info, and "+failure.Text, fix)
	case !same:
		if code, text := e.certificateFault(n.advertised.answer.Chain, server, trust.Anchor{Roots: e.bundle()}); code != "" &&
			!v.failed(code) {
			v.Error(code, address(server), "at the address in cluster-info, "+text, fixFor(code))
		} else if code == "" {
			v.Saw(stepAdvertised, "%s answers", address(server))
		}
	default:
		v.Saw(stepAdvertised, "it is the endpoint")
	}
}
