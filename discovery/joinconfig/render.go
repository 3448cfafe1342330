package joinconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func (p Params) renderable() error {
	checked := p
	checked.NodeName = "" // any name is quoted safely, and it may be a template for cloud-init
	if err := checked.Check().Err(); err != nil {
		return fmt.Errorf("invalid join parameters: %w", err)
	}
	if strings.ContainsFunc(p.Endpoint+p.NodeName+p.DiscoveryFile+p.CRISocket+p.PatchesDirectory+p.RootFS,
		unicode.IsControl) {
		return errors.New("invalid join parameters: the endpoint, the node name or a path holds a control character")
	}
	if !p.CertificateKey.IsZero() && !p.ControlPlane {
		return errors.New("invalid join parameters: only a control-plane node may be given the certificate key")
	}
	if (p.AdvertiseAddress != "" || p.BindPort != 0) && !p.ControlPlane {
		return errors.New("invalid join parameters: only a control-plane node has an advertise address and a port")
	}
	for key := range p.Timeouts {
		if defaultTimeouts()[key] == 0 || key == "discovery" {
			return fmt.Errorf("invalid join parameters: Timeouts cannot have the key %s", quote.Name(key))
		}
	}
	if p.DiscoveryTimeout < 0 {
		return errors.New("invalid join parameters: the discovery timeout is negative")
	}
	return nil
}

// cannotCarry names the fields that are set, other than to kubeadm's default, and
// that a form would lose.
func cannotCarry(form string, set ...map[string]bool) error {
	var lost []string
	for _, fields := range set {
		maps.DeleteFunc(fields, func(_ string, isSet bool) bool { return !isSet })
		lost = append(lost, slices.Sorted(maps.Keys(fields))...)
	}
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot carry %s; use another form, or clear these fields", form, strings.Join(lost, ", "))
}

func (p Params) onlyInV1beta4() map[string]bool {
	timeouts := defaultTimeouts()
	maps.Copy(timeouts, p.Timeouts)
	return map[string]bool{
		"Timeouts": !maps.Equal(timeouts, defaultTimeouts()), "ImagePullSerial": !ptr.Deref(p.ImagePullSerial, true),
	}
}

func (p Params) onlyInFiles() map[string]bool {
	return map[string]bool{
		"KubeletArgs":     len(p.KubeletArgs) > 0,
		"Taints":          len(p.Taints) > 0 || p.Taints != nil && p.ControlPlane,
		"ImagePullPolicy": p.ImagePullPolicy != "" && p.ImagePullPolicy != corev1.PullIfNotPresent,
		"CACertPath":      p.CACertPath != "" && p.CACertPath != "/etc/kubernetes/pki/ca.crt",
	}
}

// Command returns a kubeadm join command on one line, quoted for a POSIX shell.
// It holds the secrets. The error names the fields that a command cannot carry.
func (p Params) Command() (string, error) {
	if err := cmp.Or(p.renderable(), cannotCarry("a command", p.onlyInFiles(), p.onlyInV1beta4())); err != nil {
		return "", err
	}
	words := []string{"kubeadm", "join"}
	option := func(flag, value string) {
		if strings.HasPrefix(value, "-") {
			words = append(words, flag+"="+quote.Shell(value))
		} else if value != "" {
			words = append(words, flag, quote.Shell(value))
		}
	}
	if p.DiscoveryFile != "" {
		option("--discovery-file", p.DiscoveryFile)
		option("--tls-bootstrap-token", p.BootstrapToken().Reveal())
	} else {
		words = append(words, quote.Shell(p.Endpoint))
		if p.BootstrapToken().Equal(p.Token) {
			option("--token", p.Token.Reveal())
		} else {
			option("--discovery-token", p.Token.Reveal())
			option("--tls-bootstrap-token", p.TLSBootstrapToken.Reveal())
		}
		for _, pin := range p.Pins {
			option("--discovery-token-ca-cert-hash", pin.String())
		}
		if p.InsecureSkipPinning {
			words = append(words, "--discovery-token-unsafe-skip-ca-verification")
		}
	}
	option("--node-name", p.NodeName)
	if p.ControlPlane {
		words = append(words, "--control-plane")
		option("--certificate-key", p.CertificateKey.Reveal())
		option("--apiserver-advertise-address", p.AdvertiseAddress)
		if p.BindPort != 0 {
			option("--apiserver-bind-port", strconv.Itoa(int(p.BindPort)))
		}
	}
	option("--cri-socket", p.CRISocket)
	option("--ignore-preflight-errors", strings.Join(p.IgnorePreflightErrors, ","))
	option("--skip-phases", strings.Join(p.SkipPhases, ","))
	option("--patches", p.PatchesDirectory)
	option("--rootfs", p.RootFS)
	if p.DryRun {
		words = append(words, "--dry-run")
	}
	return strings.Join(words, " "), nil
}

// APIVersion is a version of kubeadm's configuration format.
type APIVersion string

const (
	// V1beta3 is read by kubeadm 1.22 to 1.36.
	V1beta3 APIVersion = "kubeadm.k8s.io/v1beta3"
	// V1beta4 is read by kubeadm from 1.31.
	V1beta4 APIVersion = "kubeadm.k8s.io/v1beta4"
)

// VersionFor returns the newest version of JoinConfiguration that a kubeadm takes. It reads
// what "kubeadm version -o short" prints.
func VersionFor(kubeadmVersion string) (APIVersion, error) {
	m := releasePattern.FindStringSubmatch(strings.TrimSpace(kubeadmVersion))
	if m == nil {
		return "", fmt.Errorf("%s is no version of kubeadm, such as v1.34.3", quote.Value(kubeadmVersion))
	}
	switch minor, _ := strconv.Atoi(m[1]); {
	case minor < 22:
		return "", fmt.Errorf("kubeadm 1.%d takes neither v1beta3 nor v1beta4", minor)
	case kubeadm.TakesFile(minor, "v1beta4"):
		return V1beta4, nil
	}
	return V1beta3, nil
}

var releasePattern = regexp.MustCompile(`\Av?1\.(\d{1,4})(?:\.\d+(?:[-+]\S*)?)?\z`)

// JoinConfiguration returns the YAML for kubeadm join --config. It holds the
// secrets. The error names the fields that the version cannot carry.
func (p Params) JoinConfiguration(version APIVersion) ([]byte, error) {
	if version != V1beta3 && version != V1beta4 {
		return nil, fmt.Errorf("the version %s is neither V1beta3 nor V1beta4", quote.Value(string(version)))
	}
	argsByName := map[string]string{}
	for _, arg := range p.KubeletArgs {
		argsByName[arg.Name] = arg.Value
	}
	lost := []map[string]bool{{"RootFS": p.RootFS != ""}}
	if version == V1beta3 {
		lost = append(lost, p.onlyInV1beta4(), map[string]bool{
			"DryRun": p.DryRun, "KubeletArgs with a repeated name": len(argsByName) < len(p.KubeletArgs),
		})
	}
	if err := cmp.Or(p.renderable(), cannotCarry(string(version), lost...)); err != nil {
		return nil, err
	}

	doc := object{"apiVersion": version, "kind": "JoinConfiguration"}
	doc.set(p.BootstrapToken().Reveal(), "discovery", "tlsBootstrapToken")
	if doc.set(p.DiscoveryFile, "discovery", "file", "kubeConfigPath"); p.DiscoveryFile == "" {
		doc.set(p.Endpoint, "discovery", "bootstrapToken", "apiServerEndpoint")
		doc.set(p.Token.Reveal(), "discovery", "bootstrapToken", "token")
		doc.set(p.Pins, "discovery", "bootstrapToken", "caCertHashes")
		doc.set(p.InsecureSkipPinning, "discovery", "bootstrapToken", "unsafeSkipCAVerification")
	}
	doc.set(p.NodeName, "nodeRegistration", "name")
	doc.set(p.CRISocket, "nodeRegistration", "criSocket")
	doc.set(p.Taints, "nodeRegistration", "taints")
	doc.set(p.IgnorePreflightErrors, "nodeRegistration", "ignorePreflightErrors")
	doc.set(p.ImagePullPolicy, "nodeRegistration", "imagePullPolicy")
	doc.set(p.SkipPhases, "skipPhases")
	doc.set(p.PatchesDirectory, "patches", "directory")
	doc.set(p.CACertPath, "caCertPath")
	if p.ControlPlane {
		doc["controlPlane"] = object{}
		doc.set(p.CertificateKey.Reveal(), "controlPlane", "certificateKey")
		doc.set(p.AdvertiseAddress, "controlPlane", "localAPIEndpoint", "advertiseAddress")
		doc.set(p.BindPort, "controlPlane", "localAPIEndpoint", "bindPort")
	}
	if version == V1beta3 {
		doc.set(metav1.Duration{Duration: p.DiscoveryTimeout}, "discovery", "timeout")
		if len(argsByName) > 0 {
			doc.set(argsByName, "nodeRegistration", "kubeletExtraArgs")
		}
		return yaml.Marshal(doc)
	}
	doc.set(p.KubeletArgs, "nodeRegistration", "kubeletExtraArgs")
	doc.set(p.ImagePullSerial, "nodeRegistration", "imagePullSerial")
	doc.set(p.DryRun, "dryRun")
	doc.set(metav1.Duration{Duration: p.DiscoveryTimeout}, "timeouts", "discovery")
	for key, timeout := range p.Timeouts {
		doc.set(timeout.String(), "timeouts", key)
	}
	return yaml.Marshal(doc)
}

// An object is a YAML map that is being written.
type object map[string]any

// set puts a value at a path, unless it is zero.
func (o object) set(value any, path ...string) {
	if reflect.ValueOf(value).IsZero() {
		return
	}
	for _, key := range path[:len(path)-1] {
		if o[key] == nil {
			o[key] = object{}
		}
		o = o[key].(object)
	}
	o[path[len(path)-1]] = value
}
