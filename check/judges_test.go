package check_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check"
)

func TestWhatTheRealProgramsWouldSay(t *testing.T) {
	const (
		join    = "kubeadm join 192.0.2.10:6443 --token abcdef.0123456789abcdef"
		pin     = "--discovery-token-ca-cert-hash sha256:73cb3858a687a8494ca3323053016282f3dad39d42cf62ca4e79dda2aac7d9ac"
		flannel = inventory + "[all:vars]\nkube_network_plugin=flannel\n"
		ownCIDR = flannel + "kube_kubeadm_controller_extra_args={'cluster-cidr': '10.100.0.0/25'}\nkube_version="
		refuses = k.CodeInstallerRefuses
	)
	// want is the first error, if any.
	for text, want := range map[string]k.Code{
		`kubeadm join "$@"`: "",
		"a: \"{{ out | regex_search('kubeadm join .* --token (.*)') }}\"\nb: " + join + " " + pin:     "",
		"a: \"{{ out | regex_search('kubeadm init --service-cidr=(.*)') }}\"\nb: " + join + " " + pin: "",
		join + " $1": "",
		join + " " + pin + " {% if master %}--control-plane{% endif %}":            "",
		`{"out": "` + join + ` \\\n\t` + pin + `\nDone"}`:                          "",
		`{"lines": ["` + join + ` \\", "\t` + pin + `"]}`:                          "",
		"- name: join\n  shell: " + join + "\n    " + pin + "\n  register: out\n":  "",
		"- name: join\n  shell: |\n    " + join + "\n    " + pin + "\n":            k.CodeJoinCommandDamaged,
		"[ 12.1] cloud-init[9]: " + join + " \\\n[ 12.25] cloud-init[9]:   " + pin: "",
		"kubeadm join --config join.yaml --node-name a":                            "",
		"kubeadm join --config join.yaml --token abcdef.0123456789abcdef":          k.CodeJoinCommandDamaged,
		join + " " + pin + " --skip-phases={{ phases | join(',') }}":               "",

		"sudo kubeadm init \\\n  --pod-network-cidr '10.244.0.0/16' --upload-certs $EXTRA | tee log": "",
		"kubeadm init --pod-network-cidr={{ pods }} --control-plane":                                 k.CodeUnknownField,
		"kubeadm init --config a.yaml --pod-network-cidr=10.244.0.0/16":                              refuses,
		kubeadm4 + "---\n" + kubeadm4:                                                                refuses,
		strings.Replace(kubeadm4, "Cluster", "Clustr", 1):                                            refuses,
		kubeadm4 + "kubernetesVersion: v1.30.0\n":                                                    refuses,
		kubeadm4 + "apiServer: {extraArgs: [{name: authorization_mode, value: " +
			"RBAC}]}\n": k.CodeNodePermissionMissing,
		kubeadm4 + "etcd:\n{% if a %}\n  local: {}\n{% else %}\n  external: {}\n{% endif %}\n": "",

		"- command: >\n    kubeadm init --upload-certs\n    --pod-network-cidr 10.244.0.0/25\n": k.CodeNodeMaskOutOfRange,
		"kubeadm init \u2014pod-network-cidr=10.244.0.0/16":                                     k.CodeArgumentInvalid,
		"kubeadm init --pod-network-cidr 10.244.0.0/16, fd00::/56":                              k.CodeRangeMalformed,
		"kubeadm init --pod_network_cidr=10.244.0.0/16":                                         k.CodeUnknownField,
		"- command: kubeadm init --pod-network-cidr=10.244.0.0/16 creates=/etc/a\n":             "",
		"- command: " + join + " " + pin + " chdir=/etc\n":                                      "",
		"kubeadm init --apiserver-advertise-address=#{ip} --token #{token}":                     "",
		"kubeadm init {% if a %}--upload-certs{% endif %} --service-cidr=10.96.0.0/33":          k.CodeRangeMalformed,
		"echo kubeadm init --upload-certs takes 2 minutes\nkubeadm init $FLAGS":                 "",
		"kubeadm init --apiserver-cert-extra-sans=a_b --apiserver-cert-extra-sans=c":            refuses,
		"kubeadm init --token-ttl=1d --token-ttl=1h":                                            refuses,
		"kubeadm init --kubernetes-version 1.34":                                                refuses,
		"kubeadm init --kubernetes-version stable-1.34 --token-ttl 0":                           "",
		"kubeadm init --kubernetes-version v1.29.4 --log-file a":                                "",
		"kubeadm init --kubernetes-version v1.31.4 --log-file a":                                k.CodeUnknownField,
		"kubeadm init --apiserver-advertise-address " +
			"127.0.0.1": k.CodeAdvertiseAddressInvalid,
		"kubeadm init --skip-phases addon/kube-proxy":                    "",
		join + " " + pin + " --skip-phases addon/kube-proxy":             k.CodeArgumentInvalid,
		join + " " + pin + " --certificate-key abc":                      "",
		"kubeadm join 192.0.2.10:6443 --config join.yaml":                "",
		"kubeadm join --config join.yaml --cri-socket /run/a":            k.CodeJoinCommandDamaged,
		"# a comment\n---\n" + kubeadm4:                                  refuses,
		"---\n# a comment\n" + kubeadm4 + "---\n":                        "",
		kubeadm4 + "imageRepository: https://registry.example\n":         refuses,
		kubeadm4 + "apiServer: {certSANs: [Cluster.Example]}\n":          "",
		kubeadm4 + "etcd: {external: {endpoints: ['192.0.2.9:2379']}}\n": refuses,

		flannel + "ipv4_stack=False\n":                          refuses,
		flannel + "ipv4_stack=false\n":                          "",
		flannel + "kube_pods_subnet=10.244.0.0/16 # pods\n":     k.CodeRangeMalformed,
		flannel + "kube_pods_subnet='10.244.0.0/16' # pods\n":   "",
		flannel + "kube_apiserver_address=cp.example\n":         k.CodeAdvertiseAddressInvalid,
		flannel + "[kube_node]\nn9 kubelet_max_pods=300\n":      refuses,
		flannel + "[etcd]\nn[1:2]\n":                            refuses,
		flannel + "ignore_assert_errors=true\n[etcd]\nn[1:2]\n": "",
		ownCIDR + "1.34.3":                                      "",
		ownCIDR + "1.34.4":                                      k.CodeNodeMaskOutOfRange,

		strings.Replace(clusterAPI, "10.244.0.0/23, 'fd00", "'10.244.0.0/16,fd00",
			1): refuses,
		strings.Replace(kubeKey3, "worker:", "etcd:", 1) + "  network: {plugin: flannel, kubePodsCIDR: 10.244.0.0/23}\n": "",
		kubeKey3 + "  network: {plugin: flannel, kubePodsCIDR: " +
			"10.244.0.0/23}\n": k.CodePodRangeExhausted,
	} {
		var first k.Code
		report := mustCheck(t, text)
		if report.Err() != nil {
			first = report.Findings[0].Code
		}
		assert.Equal(t, want, first, "%s\n%v", text, report.Findings)
	}
}

func TestFilesOfOneClusterAndOfTwo(t *testing.T) {
	const smallPods = "kube_network_plugin: flannel\nkube_pods_subnet: 10.233.64.0/23\n"
	for name, c := range map[string]struct {
		files map[string]string
		fails bool
	}{
		"an inventory in two files": {map[string]string{"a.ini": "[kube_control_plane]\nn1\n",
			"b.ini": "[kube_node]\nn[2:3]\n", "group_vars/all": smallPods}, true},
		"two inventories": {map[string]string{"a.ini": "[kube_control_plane]\nn1\n",
			"b.ini": "[kube_control_plane]\nn[2:3]\n", "group_vars/all": smallPods}, false},
		"a folder hides its file": {
			map[string]string{"a.ini": inventory, "group_vars/all/.keep": "", "group_vars/all.yml": smallPods}, false,
		},
		"a kustomize patch": {map[string]string{"kustomization.yaml": "patches: [{path: p.yaml}]",
			"p.yaml": strings.Replace(clusterAPI, "/23", "/33", 1)}, false},
		"a manual": {
			map[string]string{"README.md": "kubeadm join a --token b", "a.yaml": kubeadm4}, false,
		},
		"a template that does not parse": {map[string]string{"t.yaml": kubeadm4 + "a: [{{ b }\n", "a.yaml": kubeadm4}, false},
	} {
		tree := fstest.MapFS{}
		for path, text := range c.files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		report, err := check.FS(t.Context(), tree, check.Options{})
		require.NoError(t, err, name)
		assert.Equal(t, c.fails, report.Err() != nil, "%s: %v", name, report)
	}
}

// kube_version tells which releases of kubespray can be meant.
func TestReleasesOfKubespray(t *testing.T) {
	const (
		off     = "kube_network_plugin=flannel kube_network_node_prefix=16 kube_controller_manager_allocate_node_cidrs=False"
		ownPool = "kube_network_plugin=cilium kube_pods_subnet=10.0.0.0/7 kube_service_addresses=172.20.0.0/16"
	)
	for vars, want := range map[string]string{
		"kube_version=v1.30.4":                                "",
		"kube_version=v1.33.1":                                "error installer-refuses",
		"kube_version=1.28.2":                                 "error installer-refuses",
		"kube_version=v1.30.4 ipv6_stack=True":                "warning unknown-field",
		"kube_version=1.30.4 kube_network_plugin=weave":       "",
		"kube_version=1.32.4 kube_network_plugin=weave":       "warning installer-refuses",
		"kube_version=1.33.4 kube_network_plugin=weave":       "error installer-refuses",
		"kube_version=v1.30.4 kube_proxy_mode=nftables":       "error installer-refuses",
		"kube_version=v1.26.4 kube_network_plugin=canal":      "warning installer-refuses",
		"kube_api_anonymous_auth=False":                       "warning anonymous-auth-disabled",
		"kube_version=v1.28.4 cloud_provider=aws":             "",
		"kube_version=1.36.0 kube_pods_subnet=10.233.65.0/18": "",

		"kube_version=1.33.4 " + off:     "error node-mask-out-of-range",
		"kube_version=1.33.4 " + ownPool: "error node-mask-out-of-range",
		"kube_version=1.36.0 " + ownPool: "",
	} {
		got := ""
		if found := mustCheck(t, inventory+"[all:vars]\n"+strings.ReplaceAll(vars, " ", "\n")).Findings; len(found) > 0 {
			got = fmt.Sprint(found[0].Severity, " ", found[0].Code)
		}
		assert.Equal(t, want, got, vars)
	}
}

func TestEveryInstallersKubeletIsJudgedOrSkipped(t *testing.T) {
	const (
		v3      = kubeKey3 + "  kubernetes:\n    version: v1.34.1\n    "
		spray   = "kube_version: 1.34.1\n"
		initial = "---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n"
		flag    = initial + "nodeRegistration: {kubeletExtraArgs: [{name: %s, value: '%s'}]}\n"
	)
	of := func(version, name, value string) string {
		return kubeadm4 + "kubernetesVersion: " + version + "\n" + fmt.Sprintf(flag, name, value)
	}
	// want is the first error or, without one, the first skip.
	for text, want := range map[string]string{
		v3 + "kubeletArgs: [--network-plugin=cni]":                  "kubelet-flag-invalid",
		v3 + "featureGates: {IPv6DualStack: true}":                  "kubelet-config-invalid",
		v3 + "kubeletConfiguration: {cpuManagerPolicy: static}":     "",
		spray + "kubelet_image_gc_low_threshold: 90":                "kubelet-config-invalid",
		spray + "kubelet_shutdown_grace_period: 10s":                "kubelet-config-invalid",
		spray + "kube_memory_reserved: 1GB":                         "kubelet-config-invalid",
		spray + "kubelet_cpu_manager_policy: static":                "",
		spray + "kubelet_custom_flags: [--max-pod=5]":               "kubelet-flag-invalid",
		spray + "eviction_hard: '{{ limits }}'":                     "skip kubelet",
		spray + "kubeadm_patches: [{target: kubeletconfiguration}]": "skip patches",
		spray + "kubeadm_patches: []":                               "",
		kubeadm4 + initial + "patches: {directory: /patches}":       "skip patches",
		of("v1.36.0", "containerd", "/a"):                           "",
		of("v1.37.0", "containerd", "/a"):                           "kubelet-flag-invalid",
		of("v1.34.0", "cloud-config", "/a"):                         "kubelet-flag-invalid",
		of("v1.36.0", "new-flag", "1"):                              "skip kubelet",
		of("v1.36.0", "feature-gates", "SidecarContainers=true"):    "",
		of("v1.37.0", "feature-gates", "SidecarContainers=true"):    "kubelet-flag-invalid",
		of("v1.36.0", "feature-gates", "NewGate=true"):              "skip kubelet",
	} {
		got, report := "", mustCheck(t, text)
		if len(report.Findings) > 0 {
			got = string(report.Findings[0].Code)
		} else if !report.Complete() {
			got = "skip " + report.Skipped[0].Check
		}
		assert.Equal(t, want, got, "%s\n%v", text, report)
	}
}

func TestAnOldAPIVersionInAFolderIsASkip(t *testing.T) {
	for _, kind := range []string{"Cluster", "Join"} {
		report, err := check.FS(t.Context(), fstest.MapFS{
			"old.yaml": {Data: []byte("apiVersion: kubeadm.k8s.io/v1beta2\nkind: " + kind + "Configuration\n")},
			"new.yaml": {Data: []byte(kubeadm4 + "networking: {podSubnet: 10.0.0.0/33}")},
		}, check.Options{})
		require.NoError(t, err)
		assert.True(t, report.Has(k.CodeRangeMalformed))
		assert.Contains(t, fmt.Sprint(report.Skipped), "old.yaml is of kubeadm.k8s.io/v1beta2")
	}
}
