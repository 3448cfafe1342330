package joinconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/dualstack"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// ClusterConfig is what [PublishConfig] tells joining nodes about their cluster.
type ClusterConfig struct {
	// KubernetesVersion is that of the control plane, such as v1.34.3. It is required.
	KubernetesVersion string
	// ControlPlaneEndpoint is the host or host:port at which nodes reach the API server. It is required.
	ControlPlaneEndpoint string

	// ServiceSubnet and PodSubnet are one CIDR, or one of each family with a comma between. A field
	// that is empty keeps what is published, or else has kubeadm's default: 10.96.0.0/12, no Pod
	// CIDR, and cluster.local. The kubelet's clusterDNS and clusterDomain follow from these fields.
	ServiceSubnet, PodSubnet, DNSDomain string

	// Kubelet is a KubeletConfiguration in YAML or JSON. It is laid over what is published, or
	// else over kubeadm's defaults. It may leave out apiVersion and kind, and null removes a field.
	Kubelet []byte
}

const (
	defaultServiceSubnet = "10.96.0.0/12"
	defaultDNSDomain     = "cluster.local"

	// kubeletDefaults is what kubeadm sets beyond the kubelet's own defaults, but for DNS.
	kubeletDefaults = `{
		"apiVersion": "kubelet.config.k8s.io/v1beta1",
		"kind": "KubeletConfiguration",
		"authentication": {
			"anonymous": {"enabled": false},
			"webhook": {"enabled": true},
			"x509": {"clientCAFile": "/etc/kubernetes/pki/ca.crt"}
		},
		"authorization": {"mode": "Webhook"},
		"cgroupDriver": "systemd",
		"healthzBindAddress": "127.0.0.1",
		"healthzPort": 10248,
		"rotateCertificates": true,
		"staticPodPath": "/etc/kubernetes/manifests"
	}`
)

func (c ClusterConfig) validate() error {
	if _, err := version.ParseSemantic(c.KubernetesVersion); err != nil {
		return fmt.Errorf("KubernetesVersion: %s is no version such as v1.34.3", quote.Value(c.KubernetesVersion))
	}
	if _, err := VersionFor(c.KubernetesVersion); err != nil {
		return fmt.Errorf("KubernetesVersion: %w", err)
	}
	if c.ControlPlaneEndpoint == "" {
		return errors.New("ControlPlaneEndpoint is empty")
	}
	if c.DNSDomain != "" && len(validation.IsDNS1123Subdomain(c.DNSDomain)) > 0 {
		return fmt.Errorf("DNSDomain: %s is no DNS name in lower case", quote.Value(c.DNSDomain))
	}
	if err := c.validateNetwork(); err != nil {
		return err
	}
	_, err := c.kubeletOverlay()
	return err
}

// validateNetwork checks the form of the CIDRs and of the endpoint. Their sizes are for the
// control plane to judge, whose flags are not known here.
func (c ClusterConfig) validateNetwork() error {
	network := dualstack.Network{
		PodSubnet: c.PodSubnet, ServiceSubnet: c.ServiceSubnet, ControlPlaneEndpoint: c.ControlPlaneEndpoint,
	}
	for _, p := range dualstack.Analyze(network).Problems {
		switch p.Code {
		case kubejoin.CodeRangeMalformed, kubejoin.CodeRangeFamiliesInvalid, kubejoin.CodeEndpointMalformed:
			return fmt.Errorf("%s%s: %s", strings.ToUpper(p.Subject[:1]), p.Subject[1:], p.Message)
		}
	}
	if _, err := dualstack.DNSAddress(network); err != nil {
		return fmt.Errorf("ServiceSubnet is too small for the DNS Service: %w", err)
	}
	return nil
}

// kubeletOverlay returns the field Kubelet in JSON.
func (c ClusterConfig) kubeletOverlay() ([]byte, error) {
	text := document.EmptyBlankLines(charset.Decode(c.Kubelet))
	file, err := document.Parse("Kubelet", text)
	switch {
	case err != nil:
		return nil, err
	case len(file.Documents) == 0:
		return []byte("{}"), nil
	case len(file.Documents) > 1 || !file.Documents[0].IsMap():
		return nil, errors.New("ClusterConfig.Kubelet is not one KubeletConfiguration")
	}
	doc := file.Documents[0]
	stored := kubeadm.StoredKubelet
	for field, want := range map[string]string{"apiVersion": stored.Group + "/" + stored.Version, "kind": stored.Kind} {
		if given := doc.Get(field); given.Exists() && given.Peek() != want {
			return nil, fmt.Errorf("ClusterConfig.Kubelet: %s is not %s", field, want)
		}
	}
	// The kubelet would ignore a misspelt key. For a release that is newer than our list of keys, we cannot tell.
	unknown := stored.UnknownKeys(doc)
	if len(unknown) > 0 && kubeadm.Minor(c.KubernetesVersion) <= release.Newest {
		first := unknown[0]
		return nil, fmt.Errorf("%s: a KubeletConfiguration has no field %s", first.At.Place(), quote.Name(first.Key))
	}
	overlay, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("ClusterConfig.Kubelet: %w", quote.Error(err))
	}
	return overlay, nil
}

// clusterConfiguration returns the ClusterConfiguration to publish. Both it and published, which
// may be nil, are JSON.
func (c ClusterConfig) clusterConfiguration(published []byte) ([]byte, error) {
	changes := object{}
	if published == nil {
		published = []byte("{}")
		apiVersion, _ := VersionFor(c.KubernetesVersion) // it has been validated
		changes = object{"apiVersion": apiVersion, "kind": kubeadm.StoredCluster.Kind}
		c.ServiceSubnet, c.DNSDomain = cmp.Or(c.ServiceSubnet, defaultServiceSubnet), cmp.Or(c.DNSDomain, defaultDNSDomain)
	}
	changes.set("v"+strings.TrimPrefix(strings.TrimSpace(c.KubernetesVersion), "v"), "kubernetesVersion")
	changes.set(c.ControlPlaneEndpoint, "controlPlaneEndpoint")
	changes.set(c.ServiceSubnet, "networking", "serviceSubnet")
	changes.set(c.PodSubnet, "networking", "podSubnet")
	changes.set(c.DNSDomain, "networking", "dnsDomain")
	return changes.layOver(published)
}

// kubeletConfiguration returns the KubeletConfiguration to publish. The arguments are JSON: the
// published one, and the ClusterConfiguration before and after the call.
func (c ClusterConfig) kubeletConfiguration(published, oldCluster, newCluster []byte) ([]byte, error) {
	was, is := dnsOf(oldCluster), dnsOf(newCluster)
	if published == nil {
		published, was = []byte(kubeletDefaults), clusterDNS{}
	}
	// A published value may be meant, such as a node-local cache. It stays while its source does.
	changes := object{}
	if is.address != was.address && is.address != "" {
		changes["clusterDNS"] = []string{is.address}
	}
	if is.domain != was.domain {
		changes["clusterDomain"] = is.domain
	}
	merged, err := changes.layOver(published)
	if err != nil {
		return nil, err
	}
	overlay, err := c.kubeletOverlay()
	if err != nil {
		return nil, err
	}
	if merged, err = jsonpatch.MergePatch(merged, overlay); err != nil {
		return nil, fmt.Errorf("ClusterConfig.Kubelet: %w", quote.Error(err))
	}
	if len(c.Kubelet) == 0 {
		return merged, nil
	}
	return merged, c.validateKubelet(merged)
}

// validateKubelet fails for a configuration that kubeadm cannot decode, or that the kubelet refuses.
func (c ClusterConfig) validateKubelet(configuration []byte) error {
	doc, err := kubeadm.StoredKubelet.Decode(map[string]string{kubeadm.StoredKubelet.Key: string(configuration)})
	if err != nil {
		return fmt.Errorf("ClusterConfig.Kubelet: %w", err)
	}
	settings, minor := kubelet.Settings{}, kubeadm.Minor(c.KubernetesVersion)
	settings.AddConfig(doc)
	if flaws := append(settings.Validation(minor), settings.Startup(minor)...); len(flaws) > 0 {
		return fmt.Errorf("ClusterConfig.Kubelet: the kubelet refuses %s: %s", quote.Text(flaws[0].Field), flaws[0].Problem)
	}
	return nil
}

// clusterDNS is what a kubelet's DNS settings derive from.
type clusterDNS struct{ address, domain string }

// dnsOf reads a ClusterConfiguration in JSON, which may be nil.
func dnsOf(clusterConfiguration []byte) clusterDNS {
	var doc struct {
		Networking struct{ ServiceSubnet, DNSDomain string }
	}
	_ = json.Unmarshal(clusterConfiguration, &doc) // what is missing has kubeadm's default
	dns := clusterDNS{domain: cmp.Or(doc.Networking.DNSDomain, defaultDNSDomain)}
	if address, err := dualstack.DNSAddress(dualstack.Network{ServiceSubnet: doc.Networking.ServiceSubnet}); err == nil {
		dns.address = address.String()
	}
	return dns
}

// layOver returns a JSON document with the object's fields set in it.
func (o object) layOver(base []byte) ([]byte, error) {
	patch, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(base, patch)
}
