package joinlog

import (
	"regexp"
	"strings"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// clues are what a log shows of the join's parameters, ready for a shell.
type clues struct{ endpoint, config, pin, tokenID, nodeName string }

func (m *matcher) clues(host string) (c clues) {
	patterns := map[*string]*regexp.Regexp{
		&c.endpoint: regexp.MustCompile(`kubeadm join ((?:\[[0-9a-f:]+\]|[\w.-]+):\d+)|https://([\w.:\[\]-]+)/api/v1/`),
		&c.config:   regexp.MustCompile(`join.* --config[ =](/[\w./-]+)`),
		&c.pin:      regexp.MustCompile(`ca-cert-hash[ =](sha256:[0-9a-f]{64})`),
		&c.tokenID:  regexp.MustCompile(tokenID + `|--token[ =]([a-z0-9]{6})\.`),
		&c.nodeName: regexp.MustCompile(`--node-name[ =]([\w.-]+)|node="([\w.-]+)"|nodes "([\w.-]+)"`),
	}
	for _, h := range m.hits[:min(len(m.hits), 50)] {
		for value, pattern := range patterns {
			if found := pattern.FindStringSubmatch(h.text); *value == "" && found != nil && sameHost(h.host, host) {
				*value = quote.Shell(mask(strings.Join(found[1:], "")))
			}
		}
	}
	return c
}

func option(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + flag + " " + value
}

// adviceFor returns what a code means in a log, and what to do next.
func adviceFor(code k.Code, of kind, c clues) (meaning, fix string) {
	const (
		admin      = "kubejoin diagnose --kubeconfig /etc/kubernetes/admin.conf"
		newCommand = "Join with a new command. On a control-plane node:\nkubeadm token create --print-join-command"
		upload     = "Upload the certificates again on a control-plane node, and join with the key that this prints:\n" +
			"kubeadm init phase upload-certs --upload-certs"
		publish = "Publish it on a control-plane node, adding --config if the cluster was made with one:\n" +
			"kubeadm init phase bootstrap-token"
		journal = "The kubelet's log has the cause. On the joining machine:\n" +
			"journalctl -u kubelet -n 500 --no-pager | kubejoin explain -"
		checkFiles = "For values that work, check the file that the cluster was made from: kubejoin check FILE"
		askEtcd    = "To find the member, on a control-plane node:\n" + admin + " --control-plane"
	)
	asAdmin := "To find the cause and its fix, on a control-plane node:\n" + admin + option("--token", c.tokenID)
	onNode := "To find the cause and its fix, on a control-plane node:\n" + admin + option("--node-name", c.nodeName) +
		" --rehearse"
	leftOver := "Find why the first attempt failed, and which files to move aside: run kubejoin diagnose on the " +
		"machine, in place of kubeadm join."
	if c.config != "" {
		onNode = "To find the cause and its fix, on the joining machine:\nkubejoin diagnose --config " + c.config +
			" --rehearse"
	} else if c.endpoint != "" && c.pin != "" {
		onNode = "To find the cause and its fix, on the joining machine, with the token in TOKEN:\nkubejoin diagnose " +
			c.endpoint +
			` --token "$TOKEN" --discovery-token-ca-cert-hash ` + c.pin + option("--node-name", c.nodeName) + " --rehearse"
	}
	row := map[k.Code][2]string{
		k.CodeNodeNameInvalid: {"the node's name is not a DNS subdomain",
			"Give a name of lower-case letters, digits, - and . with --node-name or nodeRegistration.name. " +
				"Check that its template was filled in."},
		k.CodeTokenMalformed:       {"the token is empty or malformed", newCommand},
		k.CodeJoinParamsIncomplete: {"the join lacks a parameter, or has two that exclude each other", newCommand},
		k.CodeJoinCommandDamaged: {"kubeadm cannot read its command line",
			"Copy the command again, and keep flags that a file can hold out of a command with --config. To find the damage:\n" +
				"kubejoin check FILE"},
		k.CodeCAPinMalformed: {"--discovery-token-ca-cert-hash is malformed", newCommand},
		k.CodeEndpointMalformed: {
			"the endpoint is not HOST:PORT", "Write it as HOST:PORT or [IPV6]:PORT, without a scheme.",
		},
		k.CodeCertificateKeyMalformed: {"--certificate-key is not 64 hex digits", upload},
		k.CodeDiscoveryFileInvalid: {
			"the discovery file cannot be used", "Give the node a kubeconfig with the cluster's address and CA.",
		},
		k.CodeArgumentInvalid: {"kubeletExtraArgs has the shape of another API version",
			"In v1beta4, write a list of {name: NAME, value: VALUE}. In v1beta3, write a map."},
		k.CodeVersionSkew: {"kubeadm or the kubelet does not suit the cluster's version",
			"Install kubeadm and the kubelet of the control plane's minor version."},
		k.CodeJoinConfigMissing: {"a ConfigMap that the join reads is absent, or kubeadm cannot decode it",
			"Correct it, or upload it again on a control-plane node: kubeadm init phase upload-config all --config FILE"},
		k.CodeKubeadmCertsMissing: {
			"the control plane's certificates were not uploaded, or the upload expired after two hours", upload,
		},
		k.CodeJoinPermissionMissing: {"a permission that the join needs is missing", asAdmin},
		k.CodeTokenRejected:         {"the API server rejects the token; most often it has expired", newCommand},
		k.CodeNodeNameTaken: {"a Ready Node already has this name",
			"If that Node is this machine, it has already joined. Otherwise choose another --node-name."},
		k.CodeSignatureInvalid: {
			"the signature of cluster-info does not verify; the token's secret is wrong, or the signer has not caught up with " +
				"a change", asAdmin,
		},
		k.CodeCAPinMismatch:        {"--discovery-token-ca-cert-hash is not that of this cluster's CA", newCommand},
		k.CodeClusterInfoMalformed: {"cluster-info holds no usable kubeconfig", publish},
		k.CodeClusterInfoChanged:   {"two reads of cluster-info differed", onNode},
		k.CodeClusterInfoForbidden: {"anonymous clients may not read cluster-info", asAdmin},
		k.CodeClusterInfoMissing:   {"cluster-info does not exist", publish},
		k.CodeAnonymousAuthDisabled: {"the API server refuses requests without credentials",
			"Join with --discovery-file, or let the API server take anonymous requests for cluster-info."},
		k.CodeSignatureMissing: {"cluster-info has no signature for the token. This is a symptom. " +
			"Its usual causes: the token has expired or is unknown; the controller manager is down; " +
			"its bootstrap signer is off or blocked", asAdmin},
		k.CodeClockSkew: {"a certificate is not valid yet by this machine's clock",
			"Set the clock that is wrong. To see this one's state:\ntimedatectl status"},
		k.CodeServingCertExpired: {"the API server's certificate has expired, or this machine's clock is ahead",
			"Compare the clocks. Then, on each control-plane node:\nkubeadm certs check-expiration"},
		k.CodeServingCertNameMismatch: {"the address is not among the names of the API server's certificate",
			"Use one of its names, or add this one to apiServer.certSANs and issue the certificate again."},
		k.CodeClusterInfoCAStale: {"the CA that the node has did not issue the API server's certificate", onNode},
		k.CodeServingCertInvalid: {
			"the API server's certificate cannot be used", "Issue it again from the cluster's CA.",
		},
		k.CodeProxyRefused: {"an HTTP proxy does not carry the connection to the API server",
			"Add the API server's address to NO_PROXY, for kubeadm and in the kubelet's unit."},
		k.CodeEndpointNotAPIServer: {"what answers at the endpoint is no API server",
			"Check the port, and that the load balancer passes TCP through."},
		k.CodeAPIServerError: {
			"the API server is failing or overloaded", "Ask it what is failing:\nkubectl get --raw '/readyz?verbose'",
		},
		k.CodeEndpointUnreachable: {"the API server cannot be reached",
			"Check the address and port, the firewall, DNS, the load balancer, and that the API server runs."},
		k.CodeAdvertisedServerUnreachable: {"discovery worked, and the address inside cluster-info cannot be reached",
			"Make that address reach an API server, or correct it and publish cluster-info again."},
		k.CodeKubeconfigServerUnreachable: {"the server of the admin's kubeconfig cannot be reached", asAdmin},
		k.CodeCredentialPluginFailed: {
			"the kubeconfig's credential plugin failed", "Install the plugin, or log in with it.",
		},
		k.CodeKubeconfigRejected: {"the API server rejects the kubeconfig's credentials",
			"Use current credentials. On a control-plane node:\nkubeadm certs check-expiration"},
		k.CodeControlPlaneEndpointMissing: {"the cluster has no controlPlaneEndpoint",
			"Set it in kubeadm-config to a stable address that the API server's certificate names, or join as a worker."},
		k.CodeCertificateKeyMismatch: {
			"--certificate-key cannot decrypt the uploaded certificates. Each run of upload-certs creates a new key", upload,
		},
		k.CodeKubeadmCertsIncomplete: {"the uploaded certificates lack a file",
			"Upload them again, with --config if etcd is external: kubeadm init phase upload-certs --upload-certs " +
				"--config FILE"},
		k.CodeEtcdMemberUnhealthy: {
			"etcd cannot take a new member: one is dead, or a learner was left behind", askEtcd,
		},
		k.CodeAdvertiseAddressInvalid: {"the control-plane node has no usable address to advertise or to listen on",
			"Give --apiserver-advertise-address, and keep one host's bind-address out of kubeadm-config."},
		k.CodeAdvertiseFamilyMismatch: {"the advertise address is not in the family of the first service CIDR",
			"Give --apiserver-advertise-address in that family."},
		k.CodeRuntimeAmbiguous: {
			"there are several container runtimes", "Choose one with --cri-socket or nodeRegistration.criSocket.",
		},
		k.CodeRuntimeCRIUnavailable: {"the container runtime does not serve CRI v1",
			"Remove \"cri\" from disabled_plugins in /etc/containerd/config.toml and restart containerd. " +
				"If it is older than 1.6, upgrade it."},
		k.CodeRuntimeUnreachable: {"the container runtime does not answer on its socket",
			"Start the runtime, or give its socket with --cri-socket."},
		k.CodeSwapEnabled: {"swap is on, and the kubelet does not start with it unless failSwapOn " +
			"is false", "Turn swap off, and remove it from /etc/fstab:\nswapoff -a"},
		k.CodeLeftoverFiles: {"a file of an earlier join is in the way", leftOver},
		k.CodePortInUse: {"a port that the node needs is taken",
			"Stop what listens there; it is often the kubelet of an earlier join. To find it:\nss -ltnp"},
		k.CodeKernelSettingMissing: {"a kernel setting is not as kubeadm or the kubelet requires",
			"Set it with sysctl, and keep it in /etc/sysctl.d. The bridge settings need: modprobe br_netfilter"},
		k.CodeProgramMissing: {
			"a program that the join needs is not installed", "Install it, in a folder that is on root's PATH.",
		},
		k.CodeCgroupUnsupported: {"the machine's cgroups do not suit the kubelet",
			"Boot with cgroup v2, and with the cpu, cpuset, memory and pids controllers on."},
		k.CodeCgroupDriverMismatch: {"the kubelet and the container runtime use different cgroup drivers",
			"Set both to systemd: cgroupDriver for the kubelet, and SystemdCgroup = true for containerd."},
		k.CodeKubeletFlagInvalid: {"the kubelet refuses a flag, a label or a feature gate, or lacks its " +
			"kubeconfig flags", "Correct it in kubeletExtraArgs, /etc/default/kubelet, or a drop-in of kubelet.service. " +
			"A feature gate may also come from kubelet-config."},
		k.CodeKubeletConfigInvalid: {"the kubelet's configuration does not work on this machine",
			"Correct it in the cluster's kubelet configuration, or install the kubelet of the cluster's version:\n" +
				"kubectl -n kube-system edit configmap kubelet-config"},
		k.CodeNodeIPInvalid: {
			"the kubelet cannot use its --node-ip", "Give one address of this machine, or one of each family.",
		},
		k.CodeHostLimitReached: {"the machine has no inotify instances or no disk space left",
			"Raise fs.inotify.max_user_instances and fs.inotify.max_user_watches, or free space under /var/lib."},
		k.CodeNodeCertificateRejected: {"the kubelet's client certificate is not accepted", onNode},
		k.CodeJoinBlockedByAdmission: {"a webhook or a policy refuses the certificate request or the Node",
			"Bring the webhook back, or make it or the policy allow the groups system:bootstrappers and system:nodes."},
		k.CodeCSRNotAutoApproved: {"the node's certificate request is not approved", asAdmin},
		k.CodeCSRNotIssued:       {"nothing signs the node's certificate", asAdmin},
		k.CodeNodeNameMismatch: {"the kubelet's certificate is for another name than the Node that it " +
			"registers", "Give kubeadm's --node-name and the kubelet's --hostname-override the same name, which a cloud " +
			"provider may dictate."},
		k.CodeNodePermissionMissing: {"the kubelet may not create its Node",
			"Add Node to the API server's --authorization-mode, as in --authorization-mode=Node,RBAC."},
		k.CodeProviderIDMissing: {"no Node has the Machine's providerID",
			"If the Node exists, check the cloud controller manager or the kubelet's --provider-id. " +
				"If it does not, explain the machine's cloud-init output."},
		k.CodeNodeMaskFlagConflict: {
			"the controller manager exits: its node mask flags do not suit the pod CIDR's families", asAdmin,
		},
		k.CodeNodeMaskOutOfRange:   {"the node mask does not fit the pod CIDR", checkFiles},
		k.CodeRangeFamiliesInvalid: {"a list of CIDRs is neither one CIDR nor one of each family", checkFiles},
		k.CodeRangeMalformed:       {"a CIDR does not parse", checkFiles},
		k.CodeServiceRangeSize:     {"the service CIDR is too large or too small", checkFiles},
		k.CodePodRangeExhausted:    {"the pod CIDR has no free block, or a Node's block lies outside it", asAdmin},
		k.CodeClusterInfoFull: {
			"cluster-info has no room for another signature", "Delete the bootstrap tokens that are no longer needed.",
		},
		k.CodeSignerBlockedByAdmission: {"a webhook or a policy stops the bootstrap signer", asAdmin},
		k.CodeSignerForbidden:          {"the bootstrap signer may not update cluster-info", asAdmin},
		k.CodeSignerDisabled: {
			"the controller manager does not run the bootstrap signer", "Add bootstrapsigner to its --controllers.",
		},
		k.CodeControllerManagerDown: {"kube-controller-manager is crashing", asAdmin},
		k.CodeTokenNotFound:         {"the cluster has no Secret for the token", newCommand},
		k.CodeNodeCertificateMissing: {"the kubelet has no client certificate that works. This is a symptom. " +
			"Its usual causes: the certificate request is not approved or not signed; the token has expired; " +
			"a certificate of an earlier cluster is in /var/lib/kubelet/pki", onNode},
		k.CodeJoinFailed: {"discovery timed out, and kubeadm's last error hides why. This is a symptom. Its usual causes: " +
			"cluster-info has no signature for the token; the endpoint refuses the request", onNode},
		k.CodeNodeNotRegistered: {"the kubelet did not create its Node. This is a symptom. Its usual causes: " +
			"the kubelet exited; its certificate is rejected or for another name; admission refuses the Node", journal},
		k.CodeKubeletNotRunning: {"the kubelet did not start or did not become healthy. This is a symptom. " +
			"Its usual causes: swap is on; the container runtime is down; a flag or the configuration is refused", journal},
	}[code]
	if of == unknownFatal || of == trailer && code == k.CodeJoinFailed {
		return "this fatal line is not one that kubejoin knows", onNode
	}
	return row[0], row[1]
}
