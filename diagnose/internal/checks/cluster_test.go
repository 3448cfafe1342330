package checks_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/token"
)

// advertising gives cluster-info another address than the endpoint's.
func (w world) advertising(address string) *snapshot.Probe {
	w.Advertised.Value.Address = address
	return &w.Advertised.Value
}

func (w world) unanswered(code k.Code) world {
	down := snapshot.Answer{Failure: broken(code)}
	w.Endpoint.Value.Answer, w.Endpoint.Value.All = down, []snapshot.Answer{down}
	w.Advertised = w.Endpoint
	return w
}

func (w world) refused(status int, code k.Code) world {
	w.Endpoint.Value.Status, w.Endpoint.Value.Failure = status, broken(code)
	return w
}

func TestTheEndpoint(t *testing.T) {
	dead := func(via string) snapshot.Answer {
		return snapshot.Answer{Via: via, Failure: broken(k.CodeEndpointUnreachable)}
	}
	judge(t, asToken, []row{
		{"healthy", func(world) {}, "", "answered on 16 | it is the endpoint | an anonymous client | a trusted CA"},
		{"its own address", func(w world) { w.unanswered(k.CodeEndpointUnreachable).Endpoint.Value.IsLocal.Value = true },
			"endpoint-unreachable, skip cluster-info, skip server-identity, skip advertised-server", "this machine's own"},
		{"a proxy on it", func(w world) { w.unanswered(k.CodeProxyRefused).Endpoint.Value.IsLocal.Value = true },
			"proxy-refused, skip cluster-info, skip server-identity, skip advertised-server",
			"!machine's own | no API server answered | it is the endpoint, which"},
		{"a dead back end", func(w world) { w.Endpoint.Value.All[3] = dead("192.0.2.7") },
			"warning endpoint-flaky", "failed at 192.0.2.7"},
		{"one that answers with an error", func(w world) {
			w.Endpoint.Value.All[3] = snapshot.Answer{Status: 503, Failure: broken(k.CodeAPIServerError)}
		}, "warning endpoint-flaky", "failed (the moon"},
		{"a family in which nothing listens", func(w world) { w.Endpoint.Value.All[3] = dead("::1") }, "", ""},
		{"a back end that is no API server", func(w world) {
			w.Endpoint.Value.All[3] = snapshot.Answer{Failure: broken(k.CodeEndpointNotAPIServer)}
		}, "endpoint-inconsistent, warning endpoint-flaky", "some: endpoint-not-api-server"},
		{"one that forbids", func(w world) { w.Endpoint.Value.All[3].Failure = broken(k.CodeClusterInfoForbidden) },
			"endpoint-inconsistent", "some: cluster-info-forbidden | !answered on"},
		{"one with an old certificate", func(w world) {
			w.advertising("a:1").All[3].Certificate.Failure = broken(k.CodeServingCertExpired)
		}, "endpoint-inconsistent", "a:1: its back ends | serving-cert-expired (its"},
		{"one whose certificate was not verified", func(w world) {
			w.Endpoint.Value.All[3].Certificate.Failure = failure(fact.Unseen)
		}, "", ""},
		{"one that shows no UID", func(w world) { w.Endpoint.Value.All[3].UID = "" }, "", ""},
		{"one that rejects the token", func(w world) { w.Session.Value.Rejections = 1 }, "endpoint-inconsistent",
			"some rejected the token"},
		{"a discovery file that fails", func(w world) { w.File.Failure = broken(k.CodeDiscoveryFileInvalid) },
			"discovery-file-invalid", ""},
		{"another advertised server", func(w world) { w.advertising("a:1") }, "", "a:1 answers"},
		{"which is dead", func(w world) { w.advertising("a:1").Failure = broken(k.CodeEndpointUnreachable) },
			"advertised-server-unreachable", ""},
		{"or behind a proxy", func(w world) { w.advertising("a:1").Failure = broken(k.CodeProxyRefused) },
			"proxy-refused", ""},
		{"or not in the certificate", func(w world) {
			w.advertising("a:1").Certificate.Failure = broken(k.CodeServingCertNameMismatch)
		}, "serving-cert-name-mismatch", "at the address in cluster-info"},
		{"or not verified", func(w world) { w.advertising("a:1").Certificate.Failure = failure(fact.Unseen) },
			"skip advertised-server", ""},
		{"or not dialled", func(w world) { w.Advertised = fact.Fact[snapshot.Probe]{} }, "skip advertised-server",
			"was not dialled"},
		{"a flaw of both is said once", func(w world) {
			w.Endpoint.Value.Certificate.Failure = broken(k.CodeServingCertExpired)
			w.advertising("a:1").Certificate.Failure = broken(k.CodeServingCertExpired)
		}, "serving-cert-expired, skip advertised-server", "!at the address in"},
		{"a name that only a pin would need", func(w world) {
			w.Endpoint.Value.Certificate.Failure, w.Given.Pinned = broken(k.CodeServingCertNameMismatch), false
			w.advertising("a:1")
		}, "", ""},
		{"with a pin", func(w world) {
			w.Endpoint.Value.Certificate.Failure = broken(k.CodeServingCertNameMismatch)
			w.advertising("a:1")
		}, "serving-cert-name-mismatch", ""},
		{"without one, at the same address", func(w world) {
			w.Endpoint.Value.Certificate.Failure, w.Given.Pinned = broken(k.CodeServingCertNameMismatch), false
		}, "serving-cert-name-mismatch", ""},
		{"without one, at both", func(w world) {
			w.Endpoint.Value.Certificate.Failure, w.Given.Pinned = broken(k.CodeServingCertNameMismatch), false
			w.advertising("a:1").Certificate.Failure = broken(k.CodeServingCertNameMismatch)
		}, "serving-cert-name-mismatch", "at the address in"},
		{"loopback is advertised", func(w world) { w.advertising("127.0.0.1:1") }, "warning cluster-info-loopback", ""},
	})
	judge(t, anyNode, []row{
		{"healthy", func(world) {}, "", "accepts its credentials"},
		{"only the advertised server is known", func(w world) { w.unanswered(k.CodeEndpointUnreachable) },
			"advertised-server-unreachable, skip endpoint, skip cluster-info, skip server-identity", "no endpoint was given"},
		{"and this is off its network", func(w world) { w.unanswered(k.CodeEndpointUnreachable).Given.OffNetwork = true },
			"", "the nodes' network"},
	})
}

func TestTheAdminsKubeconfig(t *testing.T) {
	const unseen = ", skip controller-manager, skip signature"
	fails := func(status int, code k.Code, address string) func(world) {
		return func(w world) {
			w.Admin = snapshot.Admin{Address: address, Answer: snapshot.Answer{Status: status, Failure: broken(code)}}
			if address == "" {
				w.Admin.Address = w.Endpoint.Value.Address
			}
		}
	}
	judge(t, asAdmin, []row{
		{"healthy", func(world) {}, "", "renews its Lease | runs with a signing key | a dry run as the node could"},
		{"another cluster's", func(w world) { w.Admin = snapshot.Admin{Other: "it differs"} },
			"kubeconfig-other-cluster" + unseen, "it differs"},
		{"another CA", fails(0, k.CodeClusterInfoCAStale, ""), "kubeconfig-other-cluster" + unseen, ""},
		{"a dead server", fails(0, k.CodeEndpointUnreachable, ""), "kubeconfig-server-unreachable" + unseen, "!this host"},
		{"rejected", fails(401, k.CodeAnonymousAuthDisabled, ""), "kubeconfig-rejected" + unseen, ""},
		{"a plugin", fails(0, k.CodeCredentialPluginFailed, ""), "credential-plugin-failed" + unseen, ""},
		{"a flaw of its own server", fails(0, k.CodeServingCertExpired, "a:1"), "serving-cert-expired" + unseen, ""},
		{"one of the endpoint", fails(0, k.CodeServingCertExpired, ""), "skip admin-kubeconfig" + unseen, "did not run"},
	})
}

func TestClusterInfoAndTrust(t *testing.T) {
	const almostFull = corev1.MaxSecretSize - 1000
	byFile := func(w world) world {
		w.Given.ByFile, w.Given.Pinned, w.File = true, false, fact.Known(true)
		return w
	}
	judge(t, asAdmin, []row{
		{"it is missing", func(w world) {
			w.refused(404, k.CodeClusterInfoMissing).Admin.Answer.Failure = broken(k.CodeClusterInfoMissing)
		}, "cluster-info-missing", "[cluster-info] | ![cluster-info/content]"},
		{"as only the admin sees", func(w world) { w.Admin.Answer.Failure = broken(k.CodeClusterInfoMissing) },
			"cluster-info-missing", "[cluster-info/content]"},
		{"it is forbidden", func(w world) { w.refused(403, k.CodeClusterInfoForbidden) }, "cluster-info-forbidden",
			"kubectl"},
		{"as a review explains", func(w world) {
			w.refused(403, k.CodeClusterInfoForbidden).Reviews.Anonymous.Value = unmet(k.CodeClusterInfoForbidden, k.Error)
		}, "cluster-info-forbidden", "may not"},
		{"a read outranks a review", func(w world) { w.Reviews.Anonymous.Value = unmet(k.CodeClusterInfoForbidden, k.Error) },
			"", ""},
		{"it changed", func(w world) { w.Changed.Value = true }, "cluster-info-changed", ""},
		{"the second read failed", func(w world) { w.Changed.Failure = failure(fact.TimedOut) },
			"skip cluster-info, no verdict", ""},
		{"malformed", func(w world) { w.info.Flaw = "a" }, "cluster-info-malformed", ""},
		{"almost full", func(w world) { w.info.Size = almostFull }, "", ""},
		{"and not signed", func(w world) { w.unsigned().info.Size = almostFull },
			"cluster-info-full, signature-missing", "Fix cluster-info-full first"},
		{"full, and signed", func(w world) { w.info.Size = corev1.MaxSecretSize }, "warning cluster-info-full", ""},
		{"too many tokens", func(w world) { w.Live.Value[token.Signing] = make([]string, 13_000) },
			"warning cluster-info-full", ""},
		{"a CA that was given", func(w world) { w.Given.CA, w.Trust.ByGiven = true, true }, "", ""},
		{"another", func(w world) { w.Given.CA = true }, "ca-pin-mismatch", "CA that was given"},
		{"a wrong pin", func(w world) { w.Trust.Pinned = 0 }, "ca-pin-mismatch", "matches none of the 1"},
		{"of no CA at all", func(w world) { w.Trust.Pinned, w.info.CAs = 0, 0 }, "", ""},
		{"the pin of another CA there", func(w world) { w.Trust.ByPinned = false }, "warning ca-pin-not-issuer", ""},
		{"no pin, and a CA from elsewhere", func(w world) {
			w.Given.Pinned, w.Trust.Pinned, w.Trust.ByPinned = false, 0, false
		},
			"", ""},
		{"nothing to verify with", func(w world) { w.Given.Pinned, w.Trust.Verified = false, "" },
			"skip server-identity/pins", "!a trusted CA"},
		{"no CA there issued it", func(w world) { w.Trust.ByPinned, w.Trust.ByBundle = false, false }, "", ""},
		{"no CA for its certificate", func(w world) { w.Endpoint.Value.Certificate.Failure = failure(fact.Unseen) },
			"skip server-identity", "the moon"},
		{"by file", func(w world) { byFile(w).info.Flaw, w.Trust.Verified = "a", "" }, "",
			"all that file discovery needs | the CA of the discovery file"},
		{"by file, with another CA", func(w world) { byFile(w).unanswered(k.CodeClusterInfoCAStale) },
			"cluster-info-ca-stale, skip endpoint, skip cluster-info", "[server-identity]"},
		{"by file, with no server", func(w world) { byFile(w).unanswered(k.CodeEndpointUnreachable) },
			"endpoint-unreachable, skip cluster-info, skip server-identity", ""},
		{"by file, with no cluster-info", func(w world) { byFile(w).refused(404, k.CodeClusterInfoMissing) },
			"cluster-info-missing", "!server-identity]"},
		{"by file, with its own credentials", func(w world) { byFile(w).Session.Value.TokenID = "" }, "",
			"accepts the discovery file's"},
		{"which are rejected", func(w world) { byFile(w).rejected().Session.Value.TokenID = "" }, "kubeconfig-rejected", ""},
	})
	judge(t, anyNode, []row{
		{"full", func(w world) { w.info.Size = corev1.MaxSecretSize }, "cluster-info-full", ""},
	})
}

func TestTheToken(t *testing.T) {
	expiresIn := func(d time.Duration) func(world) { return func(w world) { w.Signing.Value.Expires = w.Now.Add(d) } }
	authOff := args("--enable-bootstrap-token-auth=false")
	judge(t, asAdmin, []row{
		{"not found", func(w world) { gone(&w.Signing) }, "token-not-found", "the live tokens are: z"},
		{"and none listed", func(w world) { gone(&w.Signing); w.Live.Failure = failure(fact.Forbidden) },
			"token-not-found", "!live tokens"},
		{"another secret", func(w world) { w.Authenticating.Value.Differs = true }, "token-secret-wrong", ""},
		{"a placeholder", func(w world) { w.Signing.Value.IsPlaceholder = true }, "token-usage-missing", "placeholder"},
		{"it expires soon", expiresIn(50 * time.Second), "warning token-expires-soon", ""},
		{"or later", expiresIn(70 * time.Second), "", ""},
		{"token authentication is off", func(w world) { w.rejected().Admin.Pods.Value[1].Args = args("--v=2") },
			"token-auth-disabled", "as seen in the Pod"},
		{"and the token was not tried", func(w world) {
			w.Session, w.Admin.Pods.Value[1].Args = fact.Without[snapshot.Session]("a"), authOff
			w.Authenticating = fact.Fact[snapshot.Secret]{}
		}, "token-auth-disabled", ""},
		{"or has a flaw of its own", func(w world) {
			w.rejected().Admin.Pods.Value[1].Args, w.Authenticating.Value.Differs = authOff, true
		}, "token-secret-wrong", ""},
		{"a Pod without arguments", func(w world) { w.rejected().Admin.Pods.Value[1].Args = nil }, "token-auth-disabled",
			"is inferred"},
		{"only kubeadm-config shows it", func(w world) {
			w.rejected().Cluster.Value.Network.APIServerArgs = authOff
			w.hosted()
		},
			"token-auth-disabled", "as seen in kubeadm-config"},
		{"which a Pod outranks", func(w world) { w.rejected().Cluster.Value.Network.APIServerArgs = authOff },
			"token-auth-disabled", "is inferred"},
		{"nothing does", func(w world) { w.rejected().hosted() }, "token-auth-disabled", "is inferred"},
	})
	judge(t, asToken, []row{
		{"rejected, though signed", func(w world) { w.rejected() }, "token-rejected", "though cluster-info is signed"},
		{"another token than discovery's", func(w world) { w.rejected().Given.OneToken = false }, "token-rejected",
			"was deleted"},
		{"not tried", func(w world) { w.Session = fact.Without[snapshot.Session]("it was not sent") }, "skip token",
			"it was not sent"},
	})
	judge(t, anyNode, []row{
		{"a live token is rejected", func(w world) { w.rejected() }, "token-auth-disabled", ""},
		{"none can be listed", func(w world) { w.Live.Failure, w.info.Signed = failure(fact.Forbidden), 0 },
			"skip token/secret, skip signature", "Secrets could not be listed"},
		{"nor a controller manager seen", func(w world) {
			gone(&w.hosted().Admin.Lease)
			w.Live.Failure = failure(fact.Forbidden)
		},
			"skip token/secret, skip controller-manager, no verdict", "use an admin's"},
		{"there is none", func(w world) { w.info.Signed = 0 }, "skip signature", "there is no token"},
		{"no review is allowed", func(w world) { w.Reviews.Cleaner.Failure = failure(fact.Forbidden) },
			"skip permissions/token-cleaner, no verdict", ""},
	})
}

func TestTheSignature(t *testing.T) {
	stale := func(w world) world {
		w.info.Signed, w.info.Stale = 0, []string{"abcdef"}
		return w
	}
	held := func(w world, f *fact.Failure, failsOpen bool) world {
		w.Admin.Signer.Value = snapshot.DryRun{Failure: f, Slow: true,
			Webhooks: fact.Known([]snapshot.Webhook{{Name: "hook", FailsOpen: failsOpen}})}
		return w
	}
	refusal := &fact.Failure{Kind: fact.Refused, By: "a policy", Text: "no"}
	immutable := &fact.Failure{Kind: fact.Refused, Text: "it is immutable"}
	denied := unmet(k.CodeSignerForbidden, k.Error)
	judge(t, asToken, []row{
		{"missing for a token that works", func(w world) { w.unsigned() }, "signature-missing",
			"The token authenticates | !while we waited | !was not sent"},
		{"after a wait", func(w world) { w.unsigned().info.Waited = true }, "signature-missing", "while we waited"},
		{"for one that does not", func(w world) { w.unsigned().rejected() }, "token-rejected, signature-missing",
			"expired or is unknown"},
		{"for another than the one that works", func(w world) { w.unsigned().Given.OneToken = false }, "signature-missing",
			"expired or is unknown"},
		{"for all", func(w world) { w.unsigned().rejected().info.SignedIDs = nil }, "token-rejected, signature-missing",
			"no token is alive"},
		{"at a server that is not verified", func(w world) { w.unsigned().Trust.Verified = "" },
			"signature-missing, skip server-identity", "The token was not sent"},
		{"wrong for a token that works", func(w world) { stale(w) }, "signature-stale", ""},
		{"for one that does not", func(w world) { stale(w).rejected() }, "signature-invalid, skip token", ""},
		{"for another than the one that works", func(w world) { stale(w).Given.OneToken = false }, "signature-invalid", ""},
	})
	judge(t, asAdmin, []row{
		{"nothing explains it", func(w world) { w.unsigned() }, "signer-not-signing, signature-missing", "!is not running"},
		{"nor shows a controller manager", func(w world) { gone(&w.unsigned().hosted().Admin.Lease) },
			"signer-not-signing, signature-missing, skip controller-manager", "manager is not running"},
		{"the token does", func(w world) { gone(&w.unsigned().Signing) }, "token-not-found, signature-missing",
			"!The token authenticates"},
		{"a wrong secret", func(w world) { stale(w).Signing.Value.Differs = true }, "token-secret-wrong, signature-invalid",
			""},
		{"the signer is forbidden", func(w world) { w.unsigned().Reviews.Signer.Value = denied },
			"signer-forbidden, signature-missing", "kubectl auth reconcile"},
		{"and has signed before", func(w world) { w.Reviews.Signer.Value = denied }, "warning signer-forbidden", ""},
		{"so that its dry run fails", func(w world) {
			w.Reviews.Signer.Value, w.Admin.Signer.Value.Failure = denied, failure(fact.Forbidden)
		}, "warning signer-forbidden", ""},
		{"a dry run fails for no known reason", func(w world) { w.Admin.Signer.Value.Failure = failure(fact.Refused) },
			"skip signature/dry-run", ""},
		{"or since it is full", func(w world) {
			w.Admin.Signer.Value.Failure, w.info.Size = failure(fact.Refused), corev1.MaxSecretSize
		}, "warning cluster-info-full", ""},
		{"a policy", func(w world) { w.unsigned().Admin.Signer.Value.Failure = refusal },
			"signer-blocked-by-admission, signature-missing", "a policy stops"},
		{"that came later", func(w world) { w.Admin.Signer.Value.Failure = refusal }, "warning signer-blocked-by-admission",
			""},
		{"immutable", func(w world) { w.Admin.Signer.Value.Failure = immutable }, "warning signer-blocked-by-admission",
			"marked immutable"},
		{"a silent webhook", func(w world) { held(w.unsigned(), failure(fact.TimedOut), false) },
			"signer-blocked-by-admission, signature-missing", "fail closed: hook"},
		{"that came later", func(w world) { held(w, failure(fact.TimedOut), false) }, "warning admission-slow", "hook"},
		{"that fails open", func(w world) { held(w.unsigned(), failure(fact.TimedOut), true) },
			"signer-not-signing, signature-missing, warning admission-slow", ""},
		{"whose name was not seen", func(w world) { w.Admin.Signer.Value.Webhooks.Failure = failure(fact.Forbidden) },
			"skip signature/dry-run", ""},
		{"a slow one", func(w world) { held(w.unsigned(), nil, false) },
			"signer-not-signing, signature-missing, warning admission-slow", ""},
	})
	judge(t, anyNode, []row{
		{"missing", func(w world) { w.unsigned() }, "signer-not-signing, signature-missing", ""},
		{"wrong", func(w world) { stale(w) }, "signature-stale", ""},
		{"the next token will not be signed", func(w world) { w.Reviews.Signer.Value = denied }, "signer-forbidden", ""},
		{"unless its identity is a guess", func(w world) {
			w.managerWith("--use-service-account-credentials=false").Reviews.Signer.Value = denied
		}, "warning signer-forbidden", ""},
		{"which no signature outranks", func(w world) {
			w.managerWith("--use-service-account-credentials=false").Reviews.Signer.Value, w.info.Signed = denied, 0
		}, "signer-forbidden, skip signature", ""},
		{"a policy", func(w world) { w.Admin.Signer.Value.Failure = refusal }, "signer-blocked-by-admission", ""},
		{"a silent webhook", func(w world) { held(w, failure(fact.TimedOut), false) }, "signer-blocked-by-admission", ""},
	})
}

func TestTheControllerManager(t *testing.T) {
	idle := func(d, term time.Duration) func(world) {
		return func(w world) { w.Admin.Lease.Value.Renewed, w.Admin.Lease.Value.Term = w.ago(d), term }
	}
	conflict := args("--node-cidr-mask-size=24", "--node-cidr-mask-size-ipv4=24")
	allocating := func(w world, blocks ...string) world {
		for _, block := range blocks {
			w.Admin.Nodes.Value = append(w.Admin.Nodes.Value,
				snapshot.Node{Name: "n", Ready: corev1.ConditionTrue, CIDRs: []netip.Prefix{netip.MustParsePrefix(block)}})
		}
		return w.managerWith("--allocate-node-cidrs", "--cluster-cidr=10.1.0.0/23")
	}
	second := func(w world, p snapshot.Pod) {
		p.Name, p.Component, p.Node = "manager-b", snapshot.Manager, "b"
		w.Admin.Pods.Value = append(w.Admin.Pods.Value, p)
	}
	judge(t, asAdmin, []row{
		{"a Lease on time", idle(5*time.Second, 15*time.Second), "", ""},
		{"an overdue one", idle(7*time.Second, 15*time.Second), "skip controller-manager", "overdue"},
		{"one that has run out", idle(16*time.Second, 15*time.Second), "controller-manager-down", "no longer renewed"},
		{"a long one", idle(time.Minute, 2*time.Minute), "", ""},
		{"one that stood still while we waited", func(w world) { w.Admin.Lease.Value.Idle = 2400 * time.Millisecond },
			"controller-manager-down", ""},
		{"only briefly", func(w world) { w.Admin.Lease.Value.Idle = 2 * time.Second }, "", ""},
		{"or as a long one may", func(w world) {
			w.Admin.Lease.Value.Idle, w.Admin.Lease.Value.Term = time.Minute, time.Hour
		},
			"", ""},
		{"an old one, without elections", func(w world) {
			idle(time.Hour, time.Second)(w.managerWith("--leader-elect=false"))
		},
			"", "its Pod is ready"},
		{"none, and a Pod that is not ready", func(w world) { gone(&w.Admin.Lease); w.manager().Ready = false },
			"skip controller-manager", "hosted control plane"},
		{"one that cannot be read", func(w world) { w.hosted().Admin.Lease = fact.Without[snapshot.Lease]("no way") },
			"skip controller-manager", "no way"},
		{"and is not needed", func(w world) { w.Admin.Lease = fact.Without[snapshot.Lease]("no way") }, "", ""},
		{"it crashes", func(w world) { w.manager().Trouble = "exits" }, "controller-manager-down", `"manager-a" exits`},
		{"beside one that works", func(w world) {
			second(w, *w.manager())
			w.managerWith("--controllers=*").manager().Trouble, w.manager().Ready = "exits", false
		}, "", ""},
		{"the leader's arguments count", func(w world) {
			second(w, *w.manager())
			w.managerWith("--controllers=*").Admin.Lease.Value.Holder = "b_1"
		}, "", ""},
		{"no signer", func(w world) { w.unsigned().managerWith("--controllers=*") }, "signer-disabled, signature-missing",
			"Pod kube-system/manager-a | --controllers=*,bootstrapsigner"},
		{"for a token that is signed", func(w world) { w.managerWith("--controllers=*") }, "warning signer-disabled", ""},
		{"or a discovery file", func(w world) { w.managerWith("--controllers=*").Given.ByFile = true }, "", ""},
		{"none by default", func(w world) { w.unsigned().manager().Args = args("--v=2") },
			"signer-disabled, signature-missing", ""},
		{"in arguments that may be only some", func(w world) { w.Given.ManagerArgs = args("--v=2") }, "", ""},
		{"flags that stop it", func(w world) { allocating(w).manager().Args = slices.Concat(w.manager().Args, conflict) },
			"node-mask-flag-conflict", "Replace the --node-cidr-mask-size flags by --"},
		{"only in kubeadm-config", func(w world) { w.Cluster.Value.Network.ControllerManagerArgs = conflict },
			"info node-mask-flag-conflict", "can differ"},
		{"in both", func(w world) {
			allocating(w).manager().Args = slices.Concat(w.manager().Args, conflict)
			w.Cluster.Value.Network.ControllerManagerArgs = conflict
		}, "node-mask-flag-conflict", ""},
		{"with nothing better known", func(w world) { w.hosted().Cluster.Value.Network.ControllerManagerArgs = conflict },
			"info node-mask-flag-conflict", ""},
		{"and no signature", func(w world) { w.unsigned().hosted().Cluster.Value.Network.ControllerManagerArgs = conflict },
			"node-mask-flag-conflict, signature-missing", "!can differ"},
		{"a mask that is too short", func(w world) {
			allocating(w).manager().Args = slices.Concat(w.manager().Args, args("--node-cidr-mask-size=16"))
		},
			"node-mask-out-of-range", "flags by --node-cidr-mask-size-ipv4=24 | !--cluster-cidr= | !--allocate"},
		{"two faults in two places", func(w world) {
			w.managerWith("--controllers=*").Cluster.Value.Network.ControllerManagerArgs = conflict
		},
			"warning signer-disabled, info node-mask-flag-conflict", ""},
		{"Pods outrank kubeadm-config", func(w world) { w.unsigned().Cluster.Value.Network.ControllerManagerArgs = conflict },
			"signer-not-signing, signature-missing, info node-mask-flag-conflict", ""},
		{"Pods that were not listed", func(w world) { w.hosted().Admin.Pods.Failure = failure(fact.Forbidden) },
			"skip controller-manager", ""},
		{"a block outside kubeadm-config's", func(w world) { allocating(w, "10.2.0.0/24").hosted() },
			"warning pod-range-exhausted", "10.244.0.0/16"},
		{"a block of a second family", func(w world) {
			n := &allocating(w, "10.1.0.0/24").Admin.Nodes.Value[0]
			n.CIDRs = append(n.CIDRs, netip.MustParsePrefix("fd00::/64"))
		}, "warning pod-range-exhausted", "fd00::/64"},
		{"a free block", func(w world) { allocating(w, "10.1.0.0/24") }, "", ""},
		{"none", func(w world) { allocating(w, "10.1.0.0/24", "10.1.1.0/24") }, "pod-range-exhausted", "all 2 block"},
		{"which this network does not need", func(w world) {
			allocating(w, "10.1.0.0/24", "10.1.1.0/24").Admin.Nodes.Value[0].OwnIPAM = true
		}, "warning pod-range-exhausted", ""},
		{"or this node has", func(w world) {
			allocating(w, "10.1.0.0/24", "10.1.1.0/24").Node = fact.Known(snapshot.Node{CIDRs: w.Admin.Nodes.Value[0].CIDRs})
		}, "", ""},
		{"a block from elsewhere", func(w world) { allocating(w, "10.2.0.0/24") }, "warning pod-range-exhausted",
			"lies outside"},
		{"after a restart", func(w world) { allocating(w, "10.2.0.0/24").manager().Trouble = "exits" },
			"pod-range-exhausted, controller-manager-down", ""},
	})
	judge(t, anyNode, []row{
		{"no signer", func(w world) { w.managerWith("--controllers=*") }, "signer-disabled", ""},
		{"none by default, and no token", func(w world) { w.Given.ManagerArgs, w.info.Signed = args("--v=2"), 0 },
			"signer-disabled, skip signature", "the given arguments"},
		{"a signature shows that there is one", func(w world) { w.Given.ManagerArgs = args("--v=2") }, "", ""},
		{"kubeadm-config says why it is down", func(w world) {
			idle(time.Hour, time.Second)(w.hosted())
			w.Cluster.Value.Network.ControllerManagerArgs, w.info.Signed = conflict, 0
		}, "node-mask-flag-conflict, controller-manager-down, skip signature", ""},
		{"but not while it runs", func(w world) {
			w.hosted().Cluster.Value.Network.ControllerManagerArgs, w.info.Signed = conflict, 0
		}, "info node-mask-flag-conflict, skip signature", ""},
	})
}

func TestWhatAJoinReads(t *testing.T) {
	three := slices.Repeat(unmet(k.CodeJoinPermissionMissing, k.Error), 3)
	inOther := func(w world, denied []k.Finding) world {
		w.Reviews.Identity.Groups, w.Reviews.Join.Value = []string{"system:bootstrappers"}, denied
		return w
	}
	argument := func(name, value string) func(world) {
		return func(w world) { w.Given.KubeletArgs = []kubelet.Arg{{Name: name, Value: value, Source: "the join"}} }
	}
	judge(t, asToken, []row{
		{"permissions are missing", func(w world) { w.Reviews.Join.Value = three }, "join-permission-missing",
			"kubectl grant"},
		{"for want of kubeadm's group", func(w world) { inOther(w, three) }, "join-permission-missing", "2 more permissions"},
		{"few of them", func(w world) { inOther(w, three[:2]) }, "join-permission-missing", "kubectl grant"},
		{"without kubeadm", func(w world) { inOther(w, three).Given.WithoutKubeadm = true }, "join-permission-missing",
			"kubectl grant"},
		{"of groups that are not known", func(w world) { inOther(w, three).Reviews.Identity.Groups = nil },
			"join-permission-missing", "kubectl grant"},
		{"expectations of others", func(w world) { w.Given.ExpectsOfOthers = true }, "skip permissions/expectations",
			"only an admin"},
		{"no kubeadm-config", func(w world) { gone(&w.Cluster) }, "join-config-missing", "does not exist"},
		{"an empty one", func(w world) { w.Cluster.Value.APIVersion = "" }, "join-config-missing", "is empty"},
		{"one of another API version", func(w world) { w.Cluster.Value.APIVersion = "v1beta2" }, "join-config-missing",
			"v1beta2"},
		{"with a bad endpoint", func(w world) { w.Cluster.Value.Network.ControlPlaneEndpoint = "a b:0" },
			"join-config-missing", "in controlPlaneEndpoint"},
		{"of a newer release", func(w world) { w.Cluster.Value.Network.KubernetesVersion = "v1.99.0" },
			"info version-unknown", ""},
		{"a bad kubelet-config", func(w world) { w.Kubelet.Value.Flaw = "a" }, "join-config-missing", "cannot decode"},
		{"a bad kube-proxy", func(w world) { w.Proxy = fact.Known("a") }, "join-config-missing", "kube-proxy"},
		{"one that was not read", func(w world) { w.Proxy.Failure = failure(fact.Broken) },
			"skip configuration/kube-proxy, no verdict", ""},
		{"a bad field", func(w world) { w.Kubelet.Value.Settings["maxPods"] = kubelet.Setting{Value: "-1", Source: "there"} },
			"kubelet-config-invalid", "!in that file"},
		{"a bad flag", argument("max-pods", "-1"), "kubelet-flag-invalid", "remove --max-pods there"},
		{"a bad reservation", argument("kube-reserved", "moon=1"), "kubelet-flag-invalid", "kubeReserved.moon"},
		{"a bad node IP", argument("node-ip", "192.0.2.1,192.0.2.2"), "node-ip-invalid", ""},
		{"no registration", argument("register-node", "false"), "node-not-registered", "not to register"},
		{"for a Node that is there", func(w world) { argument("register-node", "false")(w); w.Node.Failure = nil }, "", ""},
		{"a bad name", func(w world) { w.Given.NodeName = "a_b" }, "node-name-invalid", ""},
		{"a long one", func(w world) { w.Given.NodeName = string(slices.Repeat([]byte("a"), 64)) }, "node-name-invalid",
			"64"},
		{"the longest", func(w world) { w.Given.NodeName = string(slices.Repeat([]byte("a"), 63)) }, "", "no Ready Node"},
		{"one that is taken", func(w world) { w.Node = fact.Known(snapshot.Node{Ready: corev1.ConditionTrue}) },
			"node-name-taken", ""},
		{"by the node in question", func(w world) {
			w.Node, w.Given.Node = fact.Known(snapshot.Node{Ready: corev1.ConditionTrue}), w.Given.NodeName
		}, "", ""},
		{"by one that awaits its provider", func(w world) { w.Node = fact.Known(snapshot.Node{AwaitsProvider: true}) },
			"provider-id-missing", ""},
		{"one that was not read", func(w world) { w.Node.Failure = failure(fact.Forbidden) }, "skip node-name", ""},
	})
}
