package joinconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
)

// joinFile is on a tmpfs, so the token in it does not outlive the boot.
const joinFile = "/run/kubeadm/kubeadm-join-config.yaml"

type cloudConfig struct {
	WriteFiles []cloudFile `json:"write_files"`
	// RunCmd holds each command as a list of words, so that no shell reads any of them.
	RunCmd [][]string `json:"runcmd"`
}

type cloudFile struct {
	Path        string `json:"path"`
	Owner       string `json:"owner"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

// CloudConfig returns cloud-init user data that writes the [Params.JoinConfiguration] to a file
// that only root can read, and runs kubeadm join with it. It holds the secrets. The machine must
// have kubeadm, the kubelet and a container runtime.
//
// NodeName may be a Jinja expression of cloud-init, such as {{ ds.meta_data.local_hostname }}.
// No other field is ever expanded, by cloud-init or by a shell.
func (p Params) CloudConfig(version APIVersion) ([]byte, error) {
	configuration, err := p.JoinConfiguration(version)
	if err != nil {
		return nil, err
	}
	header, err := p.cloudConfigHeader(version)
	if err != nil {
		return nil, fmt.Errorf("invalid join parameters: %w", err)
	}
	body, err := yaml.Marshal(cloudConfig{
		WriteFiles: []cloudFile{{Path: joinFile, Owner: "root:root", Permissions: "0600", Content: string(configuration)}},
		RunCmd:     [][]string{{"kubeadm", "join", "--config", joinFile}},
	})
	if err != nil {
		return nil, err
	}
	return append([]byte(header), body...), nil
}

var (
	jinjaMarkup = regexp.MustCompile(`\{[{%#]`)
	// jinjaVariable has no quotes, which YAML would escape before Jinja reads them.
	jinjaVariable = regexp.MustCompile(`\{\{[\w .|()]+\}\}`)
)

// cloudConfigHeader returns the lines that tell cloud-init what the user data is.
func (p Params) cloudConfigHeader(version APIVersion) (string, error) {
	const header = "#cloud-config\n"
	if p.NodeName != "" && !kubeadm.IsNodeName(jinjaVariable.ReplaceAllString(p.NodeName, "x")) {
		return "", errors.New("NodeName: " + kubeadm.NodeNameRule + ", or hold variables such as {{ v1.local_hostname }}")
	}
	if !strings.Contains(p.NodeName, "{{") {
		return header, nil
	}
	p.NodeName = ""
	rest, err := p.JoinConfiguration(version)
	if err != nil {
		return "", err
	}
	if jinjaMarkup.Match(rest) {
		return "", errors.New("NodeName is a template, so cloud-init would also expand the {{, {% or {# in another field")
	}
	return "## template: jinja\n" + header, nil
}
