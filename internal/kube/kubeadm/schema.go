package kubeadm

import (
	"strings"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
	"github.com/kubejoin/kubejoin/internal/text/schema"
)

// types returns the fields of kubeadm's documents in one API version.
func types(version string) schema.Types {
	args, v3, v4 := "{}string", func(s string) string { return s }, func(string) string { return "" }
	if version == "v1beta4" {
		args, v3, v4 = "[]Arg", v4, v3
	}
	const object = "apiVersion kind metadata:any "
	component := "extraArgs:" + args + " extraVolumes:[]Volume " + v4("extraEnvs:[]Env ")
	node := object + "nodeRegistration:Node skipPhases:[]string patches:Patches " + v4("dryRun:bool timeouts:Timeouts ")
	return schema.Types{
		"ClusterConfiguration": object + `etcd:Etcd networking:Networking kubernetesVersion controlPlaneEndpoint
			apiServer:APIServer controllerManager:Component scheduler:Component dns:DNS certificatesDir imageRepository
			featureGates:{}bool clusterName ` +
			v4("proxy:Proxy encryptionAlgorithm certificateValidityPeriod:duration caCertificateValidityPeriod:duration"),
		"InitConfiguration": node + "bootstrapTokens:[]Token localAPIEndpoint:Endpoint certificateKey",
		"JoinConfiguration": node + "caCertPath discovery:Discovery controlPlane:ControlPlane",

		"Arg":        "name value",
		"Env":        "name value valueFrom:any",
		"Volume":     "name hostPath mountPath readOnly:bool pathType",
		"Component":  component,
		"APIServer":  component + "certSANs:[]string " + v3("timeoutForControlPlane:duration"),
		"Networking": "serviceSubnet podSubnet dnsDomain",
		"DNS":        "imageRepository imageTag " + v4("disabled:bool"),
		"Proxy":      "disabled:bool",
		"Etcd":       "local:LocalEtcd external:ExternalEtcd",
		"LocalEtcd": "imageRepository imageTag dataDir serverCertSANs:[]string peerCertSANs:[]string extraArgs:" + args +
			v4(" extraEnvs:[]Env"),
		"ExternalEtcd": "endpoints:[]string caFile certFile keyFile " + v4("httpEndpoints:[]string"),
		"Node": "name criSocket taints:[]Taint ignorePreflightErrors:[]string imagePullPolicy kubeletExtraArgs:" + args +
			v4(" imagePullSerial:bool"),
		"Taint":        "key value effect timeAdded:time",
		"Patches":      "directory",
		"Endpoint":     "advertiseAddress bindPort:int",
		"Token":        "token description ttl:duration expires:time usages:[]string groups:[]string",
		"ControlPlane": "localAPIEndpoint:Endpoint certificateKey",
		"Discovery":    "bootstrapToken:ByToken file:ByFile tlsBootstrapToken " + v3("timeout:duration"),
		"ByToken":      "token apiServerEndpoint caCertHashes:[]string unsafeSkipCAVerification:bool",
		"ByFile":       "kubeConfigPath",
		"Timeouts": `controlPlaneComponentHealthCheck:duration kubeletHealthCheck:duration kubernetesAPICall:duration
			etcdAPICall:duration tlsBootstrap:duration discovery:duration upgradeManifests:duration`,
	}
}

// JudgeTypes finds the wrong values and the unknown keys of a document of kubeadm's, or of the
// kubelet's or kube-proxy's configuration. It reports whether a value is wrong.
func JudgeTypes(doc document.Value, list *findings.List) bool {
	_, version, kind := doc.Type()
	known := types(version)
	if kind == StoredKubelet.Kind || kind == StoredProxy.Kind {
		known = componentTypes()
	}
	wrong, unknown := known.Check(doc, kind)
	for _, f := range wrong {
		want, _, _ := strings.Cut(f.Want, ";")
		c := cause.FieldOfOtherType
		if strings.HasSuffix(f.At.Path(), "xtraArgs") && (f.At.IsMap() || f.At.IsList()) {
			c = cause.ArgumentsOfOtherVersion
		} else if strings.Contains(f.At.Path(), "xtraArgs") {
			c = cause.ArgumentOfOtherType
		}
		list.Found(c.With(cause.Value, want), f.At.Subject(), Refuses+"it must be "+f.Want)
	}
	for _, f := range unknown {
		at := f.At.Subject()
		if quote.Name(f.Key) != quote.Value(f.Key) { // it may be a stray secret
			at = f.At.Place()
		}
		list.Found(cause.UnknownField, at, "kubeadm ignores the key "+quote.Name(f.Key))
	}
	return len(wrong) > 0
}

// JudgeArgs finds extra arguments that have no name.
func JudgeArgs(args document.Value, list *findings.List) {
	for _, arg := range ExtraArgs(args) {
		if arg.Name == "" {
			list.Found(cause.ArgumentsOfOtherVersion, arg.At.Subject(), Refuses+"the argument has no name")
		}
	}
}

// Refuses begins the message for what kubeadm refuses.
const Refuses = "kubeadm refuses this: "

// componentTypes has the fields of every release up to 1.37.
func componentTypes() schema.Types {
	each := func(typeName, keys string) string {
		return strings.Join(strings.Fields(keys), ":"+typeName+" ") + ":" + typeName + " "
	}
	return schema.Types{
		"KubeletConfiguration": `apiVersion kind staticPodPath podLogsDir staticPodURL address tlsCertFile
			tlsPrivateKeyFile tlsMinVersion imagePullCredentialsVerificationPolicy healthzBindAddress clusterDomain
			kubeletCgroups systemCgroups cgroupRoot cgroupDriver cpuManagerPolicy memoryManagerPolicy topologyManagerPolicy
			topologyManagerScope hairpinMode podCIDR resolvConf contentType containerLogMaxSize reservedSystemCPUs
			configMapAndSecretChangeDetectionStrategy showHiddenMetricsForVersion systemReservedCgroup kubeReservedCgroup
			volumePluginDir providerID memoryReservationPolicy containerRuntimeEndpoint imageServiceEndpoint
			podPidsLimit:int64 maxOpenFiles:int64 memoryThrottlingFactor:float featureGates:{}bool tlsCurvePreferences:[]int
			staticPodURLHeader:{}[]string authentication:Authentication authorization:Authorization memorySwap:Swap
			logging:Logging crashLoopBackOff:BackOff registerWithTaints:[]Taint tracing:Tracing userNamespaces:Users
			shutdownGracePeriodByPodPriority:[]Shutdown reservedMemory:[]Memory ` +
			each("bool", `enableServer rotateCertificates serverTLSBootstrap enableDebuggingHandlers enableContentionProfiling
				cgroupsPerQOS singleProcessOOMKill runOnce cpuCFSQuota serializeImagePulls mergeDefaultEvictionSettings
				enableControllerAttachDetach protectKernelDefaults makeIPTablesUtilChains failSwapOn kernelMemcgNotification
				enableSystemLogHandler enableSystemLogQuery enableProfilingHandler enableDebugFlagsHandler seccompDefault
				registerNode localStorageCapacityIsolation failCgroupV1`) +
			each("int", `port readOnlyPort registryPullQPS registryBurst eventRecordQPS eventBurst healthzPort oomScoreAdj
				nodeLeaseDurationSeconds imageGCHighThresholdPercent imageGCLowThresholdPercent maxPods nodeStatusMaxImages
				kubeAPIQPS kubeAPIBurst maxParallelImagePulls evictionMaxPodGracePeriod podsPerCore iptablesMasqueradeBit
				iptablesDropBit containerLogMaxFiles containerLogMaxWorkers`) +
			each("duration", `syncFrequency fileCheckFrequency httpCheckFrequency streamingConnectionIdleTimeout
				nodeStatusUpdateFrequency nodeStatusReportFrequency imageMinimumGCAge imageMaximumGCAge volumeStatsAggPeriod
				cpuManagerReconcilePeriod runtimeRequestTimeout cpuCFSQuotaPeriod evictionPressureTransitionPeriod
				containerLogMonitorInterval shutdownGracePeriod shutdownGracePeriodCriticalPods`) +
			each("[]string", `tlsCipherSuites preloadedImagesVerificationAllowlist clusterDNS enforceNodeAllocatable
				allowedUnsafeSysctls`) +
			each("{}string", `cpuManagerPolicyOptions topologyManagerPolicyOptions qosReserved evictionHard evictionSoft
				evictionSoftGracePeriod evictionMinimumReclaim systemReserved kubeReserved defaultPodSysctls`),
		"Authentication": "x509:X509 webhook:Webhook anonymous:Anonymous",
		"X509":           "clientCAFile",
		"Webhook":        "enabled:bool cacheTTL:duration",
		"Anonymous":      "enabled:bool",
		"Authorization":  "mode webhook:Caches",
		"Caches":         "cacheAuthorizedTTL:duration cacheUnauthorizedTTL:duration",
		"Swap":           "swapBehavior",
		"Logging":        "format flushFrequency:any verbosity:int vmodule:[]any options:{}any",
		"BackOff":        "maxContainerRestartPeriod:duration",
		"Taint":          "key value effect timeAdded:time",
		"Tracing":        "endpoint samplingRatePerMillion:int",
		"Users":          "idsPerPod:int64",
		"Shutdown":       "priority:int shutdownGracePeriodSeconds:int64",
		"Memory":         "numaNode:int limits:{}quantity",

		"KubeProxyConfiguration": `apiVersion kind featureGates:{}bool clientConnection:Client logging:Logging
			hostnameOverride bindAddress healthzBindAddress metricsBindAddress showHiddenMetricsForVersion mode
			iptables:Tables nftables:Tables ipvs:IPVS winkernel:{}any detectLocalMode detectLocal:{}string clusterCIDR
			nodePortAddresses:[]string oomScoreAdj:int conntrack:Conntrack configSyncPeriod:duration portRange ` +
			each("bool", "bindAddressHardFail enableProfiling windowsRunAsService"),
		"Client": "kubeconfig acceptContentTypes contentType qps:float burst:int",
		"Tables": "masqueradeBit:int masqueradeAll:bool localhostNodePorts:bool syncPeriod:duration minSyncPeriod:duration",
		"IPVS": "scheduler excludeCIDRs:[]string strictARP:bool " +
			each("duration", "syncPeriod minSyncPeriod tcpTimeout tcpFinTimeout udpTimeout"),
		"Conntrack": "maxPerCore:int min:int tcpBeLiberal:bool " +
			each("duration", "tcpEstablishedTimeout tcpCloseWaitTimeout udpTimeout udpStreamTimeout"),
	}
}
