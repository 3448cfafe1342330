package cause

import k "github.com/kubejoin/kubejoin"

// The causes that keep a registered Node from being Ready, and Pods from starting.
var (
	ImageUnavailable = pods.add(Cause{Code: k.CodeImageUnavailable,
		Explains: Codes{k.CodeControlPlaneNotRunning, k.CodeEndpointUnreachable, k.CodeNodeNotReady, k.CodePodSandboxFailed},
		Means:    "an image that the node needs is not there, and cannot be pulled",
		Fix: "Let the container runtime reach the registry, with its DNS, proxy and CA; or name a mirror in " +
			"imageRepository and in the runtime's sandbox image; or import the image, as with: ctr -n k8s.io images " +
			"import FILE",
		Confirm: "`crictl images`; `crictl pull IMAGE`", Note: "A warning while no Pod has needed it.",
		Lines: []Line{
			{From: Kubeadm, Names: `pull image "?([\w./:@-]+)`, Has: Phrases{"ERROR ImagePull"},
				Sample: "[ERROR ImagePull]: failed to pull image registry.example.com/etcd:3.5: not found"},
			{From: Runtime, Kind: Retried, Until: PodStarted, Names: `image "?([\w./:@-]+)`,
				Has: Phrases{"failed to get sandbox image", "failed pulling image"}, And: Phrases{"pause"},
				Sample: `failed to get sandbox image "registry.example.com/pause:3.10": failed to pull image`},
			{From: Kubelet, Kind: Retried, Until: PodStarted, Names: `image "?([\w./:@-]+)`,
				Has: Phrases{"Back-off pulling image", "failed to pull and unpack image", "Failed to pull image",
					"ErrImageNeverPull"}, And: Phrases{"kube-apiserver:v", "kube-controller-manager:v", "kube-scheduler:v",
					"kube-proxy:v", "/etcd:3", "/pause:3", "/flannel:v", "flannel-cni-plugin:v", "calico/cni:v", "calico/node:v",
					"cilium/cilium:v"}, Sample: `Back-off pulling image "registry.example.com/kube-proxy:v1.34.3"`},
		}})
	SystemPodFailed = pods.add(Cause{Code: k.CodeSystemPodFailed,
		Explains: Codes{k.CodeControlPlaneNotRunning, k.CodeEndpointUnreachable, k.CodeNodeNotReady, k.CodePodSandboxFailed},
		Means:    "a container of the control plane, kube-proxy or the network plugin exits",
		Fix: "Correct what its log names. A static Pod's arguments are in /etc/kubernetes/manifests, and in " +
			"kubeadm-config. To read the log, on that machine:\ncrictl logs --tail 20 \"$(crictl ps -a -q --latest --name " +
			`{name})"`,
		Confirm: "`crictl ps -a`", Note: "A warning for another DaemonSet of a system namespace.",
		Lines: []Line{
			{From: AnyProgram, Has: Phrases{"stderr F Error: unknown flag", "stderr F Error: invalid argument",
				"flag provided but not defined"}, Sample: "2030-01-02T03:04:05Z stderr F Error: unknown flag: --no-such-flag"},
			{From: AnyProgram, Kind: UnknownFatal, Has: Phrases{"Error creating leases: error creating storage factory",
				"caller etcdmain/etcd.go"}, And: Phrases{"level fatal", "instance.go"},
				Sample: `{"level":"fatal","caller":"etcdmain/etcd.go:204","msg":"discovery failed"}`},
			{From: Kubelet, Kind: Symptom, Names: `failed container[= ]([\w-]+)`,
				Has: Phrases{"restarting failed container=etcd", "restarting failed container=kube-apiserver",
					"restarting failed container=kube-scheduler", "restarting failed container=kube-proxy",
					"restarting failed container=kube-flannel", "restarting failed container=calico-node",
					"restarting failed container=cilium-agent", "restarting failed container=install-cni",
					"restarting failed container=weave"},
				Sample: `"Error syncing pod, skipping" err="back-off 5m0s restarting failed container=kube-apiserver ` +
					`pod=kube-apiserver-cp1"`},
		}})
	ControlPlaneNotRunning = pods.add(Cause{Code: k.CodeControlPlaneNotRunning, Residual: true, Heals: true,
		Means: "the kubelet runs, and the control plane's static Pods do not", Fix: askMachine, Confirm: "`crictl ps -a`",
		Lines: []Line{
			{From: Kubeadm, Kind: Symptom, Has: Phrases{"The API server is not healthy after",
				"kube-apiserver is not healthy after", "kube-scheduler is not healthy after",
				"kube-controller-manager is not healthy after", "failed while waiting for the control plane to start"},
				Sample: "[api-check] The API server is not healthy after 4m0.000411s"},
			{From: Kubeadm, Kind: Symptom, Has: Phrases{"wait-control-plane: couldn't initialize",
				"wait-control-plane: could not initialize"},
				Sample: "error execution phase wait-control-plane: couldn't initialize a Kubernetes cluster"},
		}})
	ManifestInvalid = pods.add(Cause{Code: k.CodeSystemPodFailed,
		Explains: Codes{k.CodeControlPlaneNotRunning, k.CodeEndpointUnreachable, k.CodeNodeNotReady, k.CodePodSandboxFailed},
		Means:    "the kubelet cannot read the file of a static Pod",
		Fix:      "Correct that file, or move it out of /etc/kubernetes/manifests.",
		Lines: []Line{
			{From: Kubelet, Kind: Retried, Names: `path="(/[\w./-]+)`, Has: Phrases{"Could not process manifest file"},
				Sample: `"Could not process manifest file" err="couldn't parse as pod" ` +
					`path="/etc/kubernetes/manifests/etcd.yaml"`},
		}})
	CNIConfigMissing = pods.add(Cause{Code: k.CodeCNIConfigMissing, Explains: Codes{k.CodeNodeNotReady}, Heals: true,
		Means: "the container runtime has no network configuration, so the Node is not Ready",
		Fix: "Install a network plugin in the cluster. If there is one, see why its Pod on this node does not run:\n" +
			"kubectl get pods --all-namespaces -o wide",
		Confirm: "`ls /etc/cni/net.d`; `crictl info`",
		Note: "A warning with a join's arguments, and for a whole cluster. No verdict while a Pod that may bring the " +
			"network is starting.",
		Lines: []Line{
			{From: Kubectl, Kind: Retried, Until: Ready, Has: Phrases{"KubeletNotReady"}, And: noNetwork,
				Not:    Phrases{"setters.go"},
				Sample: "Ready   False   KubeletNotReady   container runtime network not ready: cni plugin not initialized"},
			{From: Kubelet, Kind: HarmlessAtFirst, Until: Ready, Has: noNetwork,
				Sample: `"Container runtime network not ready" networkReady="NetworkReady=false message:cni plugin not ` +
					`initialized"`},
		}})
	CNIPluginMissing = pods.add(Cause{Code: k.CodeCNIPluginMissing,
		Explains: Codes{k.CodeControlPlaneNotRunning, k.CodeEndpointUnreachable, k.CodeNodeNotReady, k.CodePodSandboxFailed},
		Means:    "a program that the network configuration names is not installed, so no Pod starts",
		Fix: "Install the CNI plugins in that folder, or make it the one that holds them: bin_dir, in " +
			"/etc/containerd/config.toml. Debian's containerd looks in /usr/lib/cni, and most network plugins install to " +
			"/opt/cni/bin.",
		Confirm: "`ls /opt/cni/bin`; `crictl info`",
		Lines: []Line{
			{From: Runtime, Kind: Retried, Until: PodStarted, Names: `find plugin ("?[\w.-]+"? in path \[[^\]]*\])`,
				Has: Phrases{"failed to find plugin"}, And: Phrases{"in path"},
				Sample: `plugin type="loopback" failed (add): failed to find plugin "loopback" in path [/opt/cni/bin]`},
		}})
	PodSandboxFailed = pods.add(Cause{Code: k.CodePodSandboxFailed, Residual: true,
		Means:   "the runtime cannot make the sandbox of a Pod",
		Fix:     "Correct what its line names, on that machine. Errors of a network plugin are mended in that plugin.",
		Confirm: "`kubectl describe pod`", Note: "Its line is quoted, and is of no cause that we know.",
		Lines: []Line{
			{From: Kubelet, Kind: UnknownFatal, Until: PodStarted, Has: Phrases{"Failed to create pod sandbox",
				"Failed to create sandbox for pod", "CreatePodSandbox for pod failed",
				"RunPodSandbox from runtime service failed"},
				Sample: "Failed to create pod sandbox: rpc error: failed to setup network for sandbox: the moon is full"},
		}})
	DiskPressure = pods.add(Cause{Code: k.CodeHostLimitReached,
		Means: "too little is free on a file system of the kubelet, which then evicts Pods",
		Fix:   "Free some space there. The kubelet takes Pods again five minutes later, or when it is restarted.",
		Lines: []Line{
			{From: Kubectl, Kind: Retried, Has: Phrases{"KubeletHasDiskPressure", "The node had condition: [DiskPressure]"},
				Sample: "DiskPressure   True   KubeletHasDiskPressure   kubelet has disk pressure"},
		}})
	NodeNotReady = pods.add(Cause{Code: k.CodeNodeNotReady, Residual: true, Heals: true, Means: "the Node is not Ready",
		Fix: askMachine, Confirm: "`kubectl describe node`",
		Lines: []Line{
			{From: Kubectl, Kind: Symptom, Until: Ready, Has: Phrases{"NotReady <none>", "NotReady control-plane",
				"NotReady master", "False KubeletNotReady", "PLEG is not healthy: pleg was last seen active"},
				Sample: "worker-1   NotReady   <none>   5m   v1.34.3"},
		}})
)
