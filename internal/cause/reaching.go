package cause

import k "github.com/kubejoin/kubejoin"

// The causes on the way to the API server.
var (
	EndpointUnreachable = reaching.add(Cause{
		ID: "endpoint-unreachable", Live: Always, Code: k.CodeEndpointUnreachable, HealsWithin: AnyTime,
		Means: "the API server cannot be reached",
		Fix: "Check the address and port, the load balancer, the firewall and DNS. To see whether the API server and " +
			"its etcd run, on a control-plane node, as root:\nkubejoin diagnose",
		Confirm: "`curl -k https://ENDPOINT/livez` on the node",
		Lines: []Line{
			{From: Kubeadm, Kind: Retried, Until: Discovered, Names: server, Has: Phrases{"configmaps/cluster-info"},
				And: netFailure, Not: Phrases{"proxyconnect", "failed calling webhook"},
				Sample: "error execution phase preflight: couldn't validate the identity of the API Server: Get " +
					`"https://cp:6443/api/v1/namespaces/kube-public/configmaps/cluster-info?timeout=10s": dial tcp: i/o timeout`},
			{From: Kubeadm, Has: Phrases{"identity of the API Server: abort connecting to API servers"},
				Sample: "error execution phase preflight: couldn't validate the identity of the API Server: abort connecting " +
					"to API servers after timeout of 5m0s"},
			{From: Kubelet, Kind: Retried, Until: Certified | Registered, Names: server,
				Has: Phrases{"Unable to register node", "cannot create certificate signing request"}, And: netFailure,
				Not: Phrases{"127.0.0.1:6443", "localhost:6443", "proxyconnect", "failed calling webhook"},
				Sample: `"Unable to register node with API server" err="Post https://cp:6443/api/v1/nodes: dial tcp: no ` +
					`route to host"`},
			{From: Kubelet, Kind: HarmlessAtFirst, Until: Certified | Registered, Names: server,
				Has:    Phrases{"Unable to register node", "cannot create certificate signing request"},
				And:    Phrases{"127.0.0.1:6443: connect", "localhost:6443: connect", "127.0.0.1:6443: connection refused"},
				Sample: `"Unable to register node with API server" err="dial tcp 127.0.0.1:6443: connection refused"`},
			{From: Kubeadm, Kind: Vague, Until: Discovered | Joined,
				Has:    Phrases{"Response Status: in ", `"Response" status="" milliseconds`},
				Sample: "round_trippers.go:574] Response Status:  in 2 milliseconds"},
			{From: Kubelet, Kind: HarmlessAtFirst, Until: Certified | Registered | Ready | PodStarted, Repeats: true,
				Names: server,
				Has:   heartbeat, And: netFailure, Not: Phrases{"proxyconnect", "failed calling webhook"},
				Sample: `"Error updating node status, will retry" err="Get https://cp:6443/api/v1/nodes/a: no route to host"`},
		}})
	EndpointFlaky = reaching.add(Cause{
		ID: "endpoint-flaky", Code: k.CodeEndpointFlaky, Severity: k.Warning,
		Means:   "only some connections to the endpoint succeed",
		Fix:     "Find the API server that is down, and take it out of the load balancer until it is back.",
		Confirm: "Repeat that `curl`, and try each back end.", Note: "A sticky load balancer can hide this."})
	EndpointInconsistent = reaching.add(Cause{
		ID: "endpoint-inconsistent", HealsWithin: cacheSync, Code: k.CodeEndpointInconsistent, Explains: signature,
		Means: "the API servers behind the endpoint differ, so a join fails by chance",
		Fix: "Ask each back end by its own address, with kubejoin diagnose. Fix the one that differs, or take it out " +
			"of the load balancer or the DNS name.",
		Confirm: "Run the diagnosis against each back end."})
	EndpointNotAPIServer = reaching.add(Cause{
		ID: "endpoint-not-api-server", Code: k.CodeEndpointNotAPIServer, HealsWithin: AnyTime,
		Means:   "the program that answers at the endpoint is not an API server",
		Fix:     "Check the port, and that the load balancer passes TCP through to the API servers.",
		Confirm: "`curl -ki https://ENDPOINT/version`",
		Lines: []Line{
			{From: Kubeadm, Kind: Retried, Until: Discovered, Names: server,
				Has: Phrases{"server gave HTTP response to HTTPS client", "first record does not look like a TLS handshake"},
				And: apiRequest,
				Sample: `Get "https://cp:6443/api/v1/namespaces/kube-public/configmaps/cluster-info?timeout=10s": http: ` +
					"server gave HTTP response to HTTPS client"},
		}})
	APIServerError = reaching.add(Cause{
		ID: "api-server-error", Code: k.CodeAPIServerError, HealsWithin: AnyTime,
		Means: "the API server is failing or overloaded",
		Fix: "Try again. If it lasts, ask the API server what is failing. On a control-plane node:\n" +
			"kubectl get --raw '/readyz?verbose'",
		Confirm: "`kubectl get --raw '/readyz?verbose'`",
		Lines: []Line{
			{From: Kubeadm, Kind: Retried, Until: Discovered, Has: Phrases{"request the cluster-info", "request cluster-info",
				"failed to get config map"}, And: Phrases{"etcdserver:", "an error on the server",
				"currently unable to handle the request", "too many requests", "Internal error occurred"},
				Sample: "failed to request the cluster-info ConfigMap: etcdserver: request timed out"},
		}})
	EtcdFull = reaching.add(Cause{
		ID: "etcd-full", Code: k.CodeAPIServerError, Means: "etcd is out of space, and takes no writes",
		Explains: Codes{k.CodeNodeCertificateMissing, k.CodeNodeNotRegistered},
		Fix: "Take a snapshot of etcd. Then compact and defragment each member, or raise its --quota-backend-bytes, and " +
			"clear the alarm: etcdctl alarm disarm",
		Lines: []Line{
			{From: AnyProgram, Kind: Retried, Until: Registered, Has: Phrases{"mvcc: database space exceeded"},
				Sample: "cannot create certificate signing request: etcdserver: mvcc: database space exceeded"},
		}})
	ProxyRefused = reaching.add(Cause{
		ID: "proxy-refused", Live: Always, Code: k.CodeProxyRefused,
		Means: "an HTTP proxy does not carry the connection to the API server",
		Fix: "Add the API server's address to NO_PROXY, for kubeadm and in the kubelet's unit, or have the proxy allow " +
			"it.",
		Confirm: "`env | grep -i _proxy`",
		Lines: []Line{
			{From: AnyProgram, Kind: Retried, Until: Discovered | Registered, Names: server, Has: Phrases{"proxyconnect tcp",
				"timeout=10s: Forbidden", "timeout=10s: Service Unavailable", "timeout=10s: Bad Gateway",
				"timeout=10s: Proxy Authentication", "cluster-info: Forbidden", "certificatesigningrequests: Forbidden",
				"api/v1/nodes: Forbidden", "api/v1/nodes: Service Unavailable"}, And: apiRequest,
				Sample: `Get "https://cp:6443/api/v1/namespaces/kube-public/configmaps/cluster-info?timeout=10s": ` +
					"proxyconnect tcp: dial tcp: connection refused"},
		}})
	AdvertisedServerUnreachable = reaching.add(Cause{
		ID: "advertised-server-unreachable", Code: k.CodeAdvertisedServerUnreachable, HealsWithin: AnyTime,
		Means: "discovery worked, and the address inside cluster-info cannot be reached", Fix: moveServer,
		Confirm: "`kubectl -n kube-public get configmap cluster-info -o yaml`",
		Lines: []Line{
			{From: Kubeadm, Kind: Retried, Until: Joined, Names: server, Has: Phrases{"configmaps/kubeadm-config"},
				And: netFailure, Not: Phrases{"proxyconnect", "failed calling webhook"},
				Sample: `Get "https://lb:6443/api/v1/namespaces/kube-system/configmaps/kubeadm-config": no such host`},
		}})
	KubeconfigServerUnreachable = reaching.add(Cause{
		ID: "kubeconfig-server-unreachable", Code: k.CodeKubeconfigServerUnreachable, HealsWithin: AnyTime,
		Means: "the server of the admin's kubeconfig cannot be reached",
		Fix: "Check that the kubeconfig's server is the control plane's present address. On that node, as root:\n" +
			"ip -brief address\nkubejoin diagnose",
		Confirm: "`ip -brief address`; `crictl ps -a --name kube-apiserver`",
		Lines: []Line{
			{From: Kubeadm, Names: server, Has: Phrases{"secrets/bootstrap-token-"}, And: netFailure,
				Not:    Phrases{"proxyconnect", "failed calling webhook"},
				Sample: `Get "https://cp:6443/api/v1/namespaces/kube-system/secrets/bootstrap-token-abcdef": i/o timeout`},
		}})
	KubeconfigOtherCluster = reaching.add(Cause{
		ID: "kubeconfig-other-cluster", Code: k.CodeKubeconfigOtherCluster,
		Means: "the admin's kubeconfig belongs to another cluster than the endpoint",
		Fix: "Use the admin kubeconfig of the cluster that the node is to join. A copy in ~/.kube is often left from " +
			"an earlier cluster.",
		Confirm: "Compare it with `/etc/kubernetes/admin.conf`."})
	CredentialPluginFailed = reaching.add(Cause{
		ID: "credential-plugin-failed", Code: k.CodeCredentialPluginFailed,
		Means: "the kubeconfig's credential plugin is missing, fails or does not finish",
		Fix: "Install the plugin or log in with it, until kubectl works with this kubeconfig. If it is only slow, " +
			"raise {timeout}.",
		Confirm: "`kubectl --kubeconfig FILE version`", Note: "The plugin gets no terminal.",
		Lines: []Line{
			{From: Kubectl, Has: Phrases{"getting credentials: exec"},
				Sample: "getting credentials: exec: executable aws not found"},
		}})
	KubeconfigRejected = reaching.add(Cause{
		ID: "kubeconfig-rejected", Code: k.CodeKubeconfigRejected,
		Means: "the API server rejects the kubeconfig's credentials",
		Fix: "Use a kubeconfig with current credentials. To see whether its certificate expired, on a control-plane " +
			"node:\nkubeadm certs check-expiration",
		Confirm: "`kubeadm certs check-expiration`",
		Lines: []Line{
			{From: Kubectl, Has: Phrases{"You must be logged in to the server",
				"failed to create or update bootstrap token with name bootstrap-token"}, And: Phrases{"Unauthorized"},
				Sample: "error: You must be logged in to the server (Unauthorized)"},
		}})
)
