package kubeadm

import (
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/document"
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

// Flaws returns the wrong values and the unknown keys of a document of kubeadm's,
// or of the kubelet's or kube-proxy's configuration.
func Flaws(doc document.Value) (wrong, unknown []schema.Flaw) {
	switch _, version, kind := doc.Type(); kind {
	case "KubeletConfiguration", "KubeProxyConfiguration":
		return componentTypes().Check(doc, kind)
	default:
		return types(version).Check(doc, kind)
	}
}

// CodeOf returns the code of a wrong value in a user's file.
func CodeOf(f schema.Flaw) kubejoin.Code {
	if strings.Contains(f.At.Path(), "xtraArgs") {
		return kubejoin.CodeArgumentInvalid
	}
	return kubejoin.CodeInstallerRefuses
}

// FixFor says how to write a wrong value.
func FixFor(f schema.Flaw) string {
	switch isArgs := strings.HasSuffix(f.At.Path(), "xtraArgs"); {
	case isArgs && f.At.IsMap():
		return "In v1beta4, write each argument as a list item: {name: NAME, value: VALUE}."
	case isArgs && f.At.IsList():
		return "In v1beta3, write each argument as NAME: VALUE."
	}
	kind, _, _ := strings.Cut(f.Want, ";")
	return "Write it as " + kind + "."
}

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
