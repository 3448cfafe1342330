package machine

import (
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

const defaultSocket = "unix:///var/run/containerd/containerd.sock"

// kubeadmFlags returns the flags that kubeadm would write for this join.
func (x *examination) kubeadmFlags(hostname string) []kubelet.Arg {
	if !x.predicts() {
		return nil
	}
	socket, source := x.CRISocket, "--cri-socket"
	if candidates := x.facts.Runtime.Candidates; socket == "" {
		socket, source = defaultSocket, "kubeadm's choice of socket"
		if len(candidates) > 0 {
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

// readSettings lays the files and flags over each other as the kubelet does. It returns the configuration
// that the join would write, or nil if the kubelet reads one that is on disk.
func (x *examination) readSettings() (config []byte) {
	f, flags := &x.facts, kubelet.Settings{}
	flags.AddArgs(f.Unit.Value.Args)
	if name := flags.Get("--config", host.ConfigFile); name == host.ConfigFile && x.predicts() {
		config = x.patchedConfig()
	} else {
		text, _ := x.read(name)
		f.Settings = settingsOf(name, text)
	}
	if dir := flags.Get("--config-dir", ""); dir != "" {
		_ = fs.WalkDir(x.files, relative(dir), func(name string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(name, ".conf") {
				text, _ := x.read(name)
				maps.Copy(f.Settings, settingsOf("/"+name, text))
			}
			return nil
		})
	}
	f.Settings.AddArgs(f.Unit.Value.Args)
	x.readMissingFiles()
	return config
}

func (x *examination) readMissingFiles() {
	f := &x.facts
	for _, field := range kubelet.Files() {
		name := f.Settings[field].Value
		if field == "resolvConf" {
			name = f.ResolvConf()
		}
		if name != "" && x.willLack(name) {
			f.MissingFiles = append(f.MissingFiles, field)
		}
	}
	if slices.Contains(f.MissingFiles, "resolvConf") {
		if _, err := fs.ReadLink(x.files, relative(f.ResolvConf())); err == nil {
			f.ResolvConfLink = x.resolve(f.ResolvConf())
		}
		f.HasResolved = x.show("systemd-resolved.service")[0].get("LoadState") == "loaded"
	}
}

func settingsOf(name, text string) kubelet.Settings {
	settings := kubelet.Settings{}
	if file, err := document.Parse(name, text); err == nil && len(file.Documents) > 0 {
		settings.AddConfig(file.Documents[0])
	}
	return settings
}
