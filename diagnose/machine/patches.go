package machine

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// patchName has the target of a patch, and its type. kubeadm passes over other files.
var patchName = regexp.MustCompile(
	`\A(etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubeletconfiguration|` +
		`corednsdeployment)[^.+]*(?:\+(.*))?\.(?:json|yaml)\z`)

// patchedConfig returns the kubelet's configuration as kubeadm would write it, and keeps its settings.
func (x *examination) patchedConfig() []byte {
	f := &x.facts
	f.Settings = settingsOf(kubeadm.StoredKubelet.Name, x.KubeletConfig)
	config, err := yaml.YAMLToJSON([]byte(x.KubeletConfig))
	isKnown := err == nil && len(f.Settings) > 0
	if !isKnown {
		config = fmt.Appendf(nil, `{"apiVersion": "%s/v1beta1", "kind": %q}`, kubeadm.StoredKubelet.Group,
			kubeadm.StoredKubelet.Kind)
	}
	if x.PatchesDirectory == "" {
		return config
	}
	dir, _ := filepath.Abs(x.PatchesDirectory)
	if _, err := fs.ReadDir(x.files, relative(dir)); err != nil && !errors.Is(err, fs.ErrPermission) {
		f.BadPatch = host.Flaw{Place: dir, Problem: "it is no folder that can be listed"}
	}
	for _, name := range x.list(dir, "") {
		m := patchName.FindStringSubmatch(path.Base(name))
		text, err := x.read(name)
		if m == nil || err != nil {
			continue
		}
		patched, err := applyPatches(config, text, m[2], m[1] == "kubeletconfiguration")
		if err != nil && (isKnown || !errors.Is(err, jsonpatch.ErrMissing)) {
			f.BadPatch = host.Flaw{Place: name, Problem: quote.Text(err.Error())}
		} else if err == nil {
			config, f.Settings = patched, changed(f.Settings, settingsOf(name, string(patched)), settingsOf(name, text), name)
		}
	}
	return config
}

// applyPatches parses each document of a file, and applies those of the kubelet. A KubeletConfiguration has
// no merge keys, so a strategic patch of it is a merge patch.
func applyPatches(config []byte, text, kind string, apply bool) ([]byte, error) {
	if !slices.Contains([]string{"", "strategic", "merge", "json"}, kind) {
		return nil, errors.New("the patch type in its name is not strategic, merge or json")
	}
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		patch, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return config, nil
		} else if err == nil {
			patch, err = yaml.YAMLToJSON(patch)
		}
		switch {
		case err != nil || !apply || string(patch) == "null":
		case kind == "json":
			var operations jsonpatch.Patch
			if operations, err = jsonpatch.DecodePatch(patch); err == nil {
				config, err = operations.Apply(config)
			}
		default:
			config, err = jsonpatch.MergePatch(config, patch)
		}
		if err != nil {
			return nil, err
		}
	}
}

// changed gives each setting after a patch its source: the old one, or its place in the patch.
func changed(before, after, ofPatch kubelet.Settings, file string) kubelet.Settings {
	for field, set := range after {
		set.Source = cmp.Or(ofPatch[field].Source, file)
		if before[field].Value == set.Value && before[field].Source != "" {
			set = before[field]
		}
		after[field] = set
	}
	return after
}
