package machine

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

const defaultSocket = "unix:///var/run/containerd/containerd.sock"

// kubeadmFlags returns the flags that kubeadm would write for this join.
func (x *examination) kubeadmFlags(hostname string) []kubelet.Arg {
	socket, source := x.CRISocket, "--cri-socket"
	if candidates := x.facts.Runtime.Candidates; socket == "" {
		if socket, source = defaultSocket, "kubeadm's choice of socket"; len(candidates) > 0 {
			socket = candidates[0]
		}
	}
	if !strings.Contains(socket, "://") {
		socket = "unix://" + socket
	}
	args := []kubelet.Arg{{Name: "container-runtime-endpoint", Value: socket, Source: source}}
	if x.NodeName != "" && !strings.EqualFold(x.NodeName, hostname) {
		args = append(args, kubelet.Arg{Name: "hostname-override", Value: x.NodeName, Source: "--node-name"})
	}
	return append(args, x.KubeletArgs...)
}

// readSettings lays the files and flags over each other as the kubelet does. It
// returns the configuration as one document, without the configuration directory.
func (x *examination) readSettings() (config []byte) {
	settings, flags := kubelet.Settings{}, kubelet.Settings{}
	flags.AddArgs(x.facts.Unit.Value.Args)
	add := func(name, text string) {
		if file, err := document.Parse(name, []byte(text)); err == nil && len(file.Documents) > 0 {
			settings.AddConfig(file.Documents[0])
		}
	}
	name, text := kubeadm.StoredKubelet.Name, x.KubeletConfig
	var patches []string
	if own := flags.Get("--config", host.ConfigFile); own != host.ConfigFile {
		text, _ = x.read(own)
		name = own
	} else if x.PatchesDirectory != "" {
		patches = slices.DeleteFunc(x.list(x.PatchesDirectory, ""), func(name string) bool {
			return !strings.HasPrefix(path.Base(name), "kubeletconfiguration") || strings.Contains(name, "+json.")
		})
	}
	add(name, text)
	merged := map[string]any{}
	if yaml.Unmarshal([]byte(text), &merged) != nil || len(merged) == 0 {
		merged = map[string]any{"apiVersion": kubeadm.StoredKubelet.Group + "/v1beta1", "kind": kubeadm.StoredKubelet.Kind}
	}
	for _, name := range patches {
		patch := map[string]any{}
		if text, err := x.read(name); err == nil && yaml.Unmarshal([]byte(text), &patch) == nil {
			add(name, text)
			merge(merged, patch)
		}
	}
	if dir := flags.Get("--config-dir", ""); dir != "" {
		for _, name := range x.list(dir, ".conf") {
			text, _ := x.read(name)
			add(name, text)
		}
	}
	settings.AddArgs(x.facts.Unit.Value.Args)
	x.facts.Settings = settings
	for _, field := range kubelet.Files() {
		if _, err := x.stat(settings[field].Value); settings[field].Value != "" && errors.Is(err, fs.ErrNotExist) {
			x.facts.MissingFiles = append(x.facts.MissingFiles, field)
		}
	}
	config, _ = json.Marshal(merged) // it came from JSON
	return config
}

func merge(into, patch map[string]any) {
	for key, value := range patch {
		inner, isMap := value.(map[string]any)
		if old, wasMap := into[key].(map[string]any); isMap && wasMap {
			merge(old, inner)
		} else {
			into[key] = value
		}
	}
}

// stopFlag is out of range, so the kubelet's validation always fails. A kubelet
// without this flag stops even earlier.
const stopFlag = "--oom-score-adj=9999"

var (
	stopComplaint = regexp.MustCompile(`(, )?invalid configuration: oomScoreAdj \(--oom-score-adj\) 9999[^,\]]*(, ` +
		`inclusive)?|, path: &TypeMeta.*`)
	fatalLine = regexp.MustCompile(`(?s)"command failed" err=(?:<\s*(.*?)\n\s*>|("(?:[^"\\]|\\.)*"))|` +
		`"msg":"command failed".*?"err":("(?:[^"\\]|\\.)*")|(?:\A|\n)(?:panic|Error): ([^\n]*)`)
)

// askKubelet has the installed kubelet validate its flags and its configuration.
func (x *examination) askKubelet(program string, config []byte) fact.Fact[string] {
	var args []string
	for _, arg := range x.facts.Unit.Value.Args {
		if !slices.Contains([]string{"config", "log-file", "log-dir", "help", "h", "version"}, arg.Name) {
			args = append(args, "--"+arg.Name+"="+arg.Value)
		}
	}
	out, err := x.run(string(config), program, append(args, "--config=/dev/stdin", stopFlag)...)
	m := fatalLine.FindStringSubmatch(out.Stderr + "\n" + out.Stdout)
	if m == nil {
		return fact.Of("", cmp.Or(err, errors.New("the kubelet gave no verdict on its flags")))
	}
	said := m[1] + m[4]
	if quoted := m[2] + m[3]; quoted != "" {
		said, _ = strconv.Unquote(quoted)
	}
	rest := stopComplaint.ReplaceAllString(said, "")
	if rest != said && !strings.Contains(rest, "invalid configuration") && strings.Contains(said, "9999") &&
		!strings.Contains(said, "error: [") {
		rest = ""
	}
	return fact.Of(strings.Join(strings.Fields(rest), " "), nil)
}
