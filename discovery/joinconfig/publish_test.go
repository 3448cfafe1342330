package joinconfig_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kubejoin/kubejoin/discovery/joinconfig"
)

func ExamplePublishConfig() {
	ctx, configMaps := context.Background(), fake.NewClientset().CoreV1().ConfigMaps("kube-system")
	_ = joinconfig.PublishConfig(ctx, configMaps, joinconfig.ClusterConfig{
		KubernetesVersion: "v1.34.3", ControlPlaneEndpoint: "api.example.com:6443", Kubelet: []byte("maxPods: 200"),
	})

	published, _ := configMaps.Get(ctx, "kubeadm-config", metav1.GetOptions{})
	fmt.Print(published.Data["ClusterConfiguration"])
	// Output:
	// apiVersion: kubeadm.k8s.io/v1beta4
	// controlPlaneEndpoint: api.example.com:6443
	// kind: ClusterConfiguration
	// kubernetesVersion: v1.34.3
	// networking:
	//   dnsDomain: cluster.local
	//   serviceSubnet: 10.96.0.0/12
}

func minimalCluster() joinconfig.ClusterConfig {
	return joinconfig.ClusterConfig{KubernetesVersion: "1.30.2", ControlPlaneEndpoint: "api.example.com:6443"}
}

func publishedBy(t *testing.T, clientset *fake.Clientset, config joinconfig.ClusterConfig) (cluster, kubelet string) {
	t.Helper()
	configMaps := clientset.CoreV1().ConfigMaps("kube-system")
	require.NoError(t, joinconfig.PublishConfig(t.Context(), configMaps, config))
	clientset.ClearActions()
	require.NoError(t, joinconfig.PublishConfig(t.Context(), configMaps, config))
	for _, action := range clientset.Actions() {
		assert.Equal(t, "get", action.GetVerb(), "a second call writes nothing")
	}
	read := func(name, key string) string {
		configMap, err := configMaps.Get(t.Context(), name, metav1.GetOptions{})
		require.NoError(t, err)
		return configMap.Data[key]
	}
	return read("kubeadm-config", "ClusterConfiguration"), read("kubelet-config", "kubelet")
}

func TestPublishConfigLaysTheKubeletOverTheDefaults(t *testing.T) {
	config := minimalCluster()
	config.ServiceSubnet, config.DNSDomain = "fd00:96::/112,10.96.0.0/16", "example.internal"
	config.Kubelet = []byte("\ufeffcgroupDriver: cgroupfs\r\nstaticPodPath: null\r\n" +
		"authentication: {webhook: {cacheTTL: 1m}}")
	cluster, kubelet := publishedBy(t, fake.NewClientset(), config)
	assert.Contains(t, cluster, "apiVersion: kubeadm.k8s.io/v1beta3")
	assert.Contains(t, cluster, "kubernetesVersion: v1.30.2")
	for _, line := range []string{
		"- fd00:96::a", "clusterDomain: example.internal", "cgroupDriver: cgroupfs", "cacheTTL: 1m", "clientCAFile:",
	} {
		assert.Contains(t, kubelet, line)
	}
	assert.NotContains(t, kubelet, "staticPodPath")
}

func TestPublishConfigKeepsWhatItDoesNotSet(t *testing.T) {
	const cluster = `# made by hand
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v1.30.2
controlPlaneEndpoint: api.example.com:6443
imageRepository: mirror.example.com
networking: {serviceSubnet: 10.233.0.0/18}
`
	const kubelet = `{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
"clusterDNS": ["169.254.25.10"], "maxOpenFiles": 1000000}`
	configMap := func(name, key, text string) *corev1.ConfigMap {
		return &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: name}, Data: map[string]string{key: text},
		}
	}
	clientset := fake.NewClientset(
		configMap("kubeadm-config", "ClusterConfiguration", cluster), configMap("kubelet-config", "kubelet", kubelet))
	config := minimalCluster()
	config.ServiceSubnet = "10.233.0.0/18"
	gotCluster, gotKubelet := publishedBy(t, clientset, config)
	assert.Equal(t, cluster, gotCluster)
	assert.Equal(t, kubelet, gotKubelet)

	config.ServiceSubnet = "10.40.0.0/16"
	gotCluster, gotKubelet = publishedBy(t, clientset, config)
	assert.Contains(t, gotCluster, "imageRepository: mirror.example.com")
	assert.Contains(t, gotKubelet, "- 10.40.0.10")
	assert.Contains(t, gotKubelet, "maxOpenFiles: 1000000")
}

func TestPublishConfigNamesTheBadFieldAndWritesNothing(t *testing.T) {
	type config = joinconfig.ClusterConfig
	kubelet := func(text string) func(*config) { return func(c *config) { c.Kubelet = []byte(text) } }
	for name, row := range map[string]struct {
		change func(*config)
		says   string
	}{
		"no version":       {func(c *config) { c.KubernetesVersion = "" }, "KubernetesVersion"},
		"a label":          {func(c *config) { c.KubernetesVersion = "stable" }, "KubernetesVersion"},
		"too old":          {func(c *config) { c.KubernetesVersion = "v1.19.0" }, "KubernetesVersion"},
		"no endpoint":      {func(c *config) { c.ControlPlaneEndpoint = "" }, "ControlPlaneEndpoint"},
		"a URL":            {func(c *config) { c.ControlPlaneEndpoint = "https://a:6443" }, "ControlPlaneEndpoint"},
		"a template":       {func(c *config) { c.PodSubnet = "${PODS}" }, "PodSubnet"},
		"one family twice": {func(c *config) { c.ServiceSubnet = "10.1.0.0/16,10.2.0.0/16" }, "ServiceSubnet"},
		"no room for DNS":  {func(c *config) { c.ServiceSubnet = "10.1.0.0/29" }, "ServiceSubnet"},
		"a bad domain":     {func(c *config) { c.DNSDomain = "my cluster" }, "DNSDomain"},
		"no YAML":          {kubelet("a: [1"), "Kubelet"},
		"a list":           {kubelet("- a"), "Kubelet is not one"},
		"another kind":     {kubelet("kind: Pod"), "Kubelet: kind"},
		"a misspelt key":   {kubelet("maxpods: 1"), `Kubelet:1: a KubeletConfiguration has no field "maxpods"`},
		"a wrong type":     {kubelet("maxPods: many"), "maxPods"},
		"a refused value":  {kubelet("cgroupDriver: sytemd"), "Kubelet: the kubelet refuses cgroupDriver"},
	} {
		t.Run(name, func(t *testing.T) {
			clientset, config := fake.NewClientset(), minimalCluster()
			row.change(&config)
			err := joinconfig.PublishConfig(t.Context(), clientset.CoreV1().ConfigMaps("kube-system"), config)
			require.ErrorContains(t, err, row.says)
			for _, action := range clientset.Actions() {
				assert.Equal(t, "get", action.GetVerb())
			}
		})
	}
}

func FuzzPublishConfig(f *testing.F) {
	f.Add("maxPods: 1\nfeatureGates: {A: true}")
	f.Fuzz(func(t *testing.T, kubelet string) {
		clientset, config := fake.NewSimpleClientset(), minimalCluster() //nolint:staticcheck // it starts much faster
		config.Kubelet = []byte(kubelet)
		if joinconfig.PublishConfig(t.Context(), clientset.CoreV1().ConfigMaps("kube-system"), config) == nil {
			publishedBy(t, clientset, config)
		}
	})
}
