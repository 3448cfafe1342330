package machine

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

const (
	unitPath      = "/usr/lib/systemd/system/kubelet.service"
	dropIns       = "/etc/systemd/system/kubelet.service.d/"
	defaults      = "/etc/default/kubelet"
	kubeadmDropIn = "[Service]\nEnvironment=\"A=--a=1 --b=2\"\nEnvironmentFile=-" + host.FlagsFile +
		"\nEnvironmentFile=-" + defaults +
		"\nExecStart=\nExecStart=/usr/bin/kubelet $A $KUBELET_KUBEADM_ARGS $EXTRA\n"
)

// examine looks at files alone. Its context has ended, so no program runs.
func examine(files map[string]string) *examination {
	tree := fstest.MapFS{relative(unitPath): {Data: []byte("[Service]\nExecStart=/usr/bin/kubelet\n")},
		relative(dropIns + "10-kubeadm.conf"): {Data: []byte(kubeadmDropIn)}}
	tree["usr/bin/kubelet"], tree["bin/sh"] = &fstest.MapFile{}, &fstest.MapFile{}
	for name, text := range files {
		tree[relative(name)] = &fstest.MapFile{Data: []byte(text)}
	}
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	x := &examination{ctx: ctx, files: tree}
	if x.facts.Hostname = "worker-1"; len(x.list("/patches", "")) > 0 {
		x.PatchesDirectory = "/patches"
	}
	x.KubeletConfig = "kind: KubeletConfiguration\nmaxPods: 10\nport: 1\n"
	x.facts.Unit = x.readUnit(nil, []kubelet.Arg{{Name: "k", Value: "3", Source: "the join"}})
	x.readSettings()
	return x
}

func TestWhatTheKubeletWouldRunWith(t *testing.T) {
	const later = dropIns + "20-later.conf"
	for name, c := range map[string]struct {
		files                map[string]string
		field, value, source string
	}{
		"the drop-in":     {nil, "--b", "2", dropIns + "10-kubeadm.conf:2"},
		"kubeadm's flags": {nil, "--k", "3", "the join"},
		"not those of an earlier join": {
			map[string]string{host.FlagsFile: `KUBELET_KUBEADM_ARGS="--k=old"`}, "--k", "3", "the join",
		},
		"an environment file": {
			map[string]string{defaults: "# EXTRA=--b=0\nEXTRA='--b=4'\n"}, "--b", "4", defaults + ":2",
		},
		"with CRLF": {map[string]string{defaults: "\r\nEXTRA=--b=4\r\n"}, "--b", "4", defaults + ":2"},
		"over several lines": {
			map[string]string{defaults: "EXTRA=\"--c=1 \\\n  --b 5\"\n"}, "--b", "5", defaults + ":1",
		},
		"a file beats Environment": {map[string]string{defaults: "EXTRA=--b=4",
			later: "[Service]\nEnvironment=EXTRA=--b=6"}, "--b", "4", defaults + ":1"},
		"a later file beats that": {map[string]string{defaults: "EXTRA=--b=4", "/e": "EXTRA=--b=9",
			later: "[Service]\nEnvironmentFile=/e"}, "--b", "9", "/e:1"},
		"a later drop-in": {
			map[string]string{later: "[Service]\n; note\nEnvironment=A=--b=7"}, "--b", "7", later + ":3",
		},
		"another section": {
			map[string]string{later: "[Unit]\nEnvironment=A=--b=7"}, "--b", "2", dropIns + "10-kubeadm.conf:2",
		},
		"a backup of one": {
			map[string]string{later + ".bak": "[Service]\nEnvironment=A=--b=7"}, "--b", "2", dropIns + "10-kubeadm.conf:2",
		},
		"a flag beats a field": {
			map[string]string{defaults: "EXTRA=--max-pods=20"}, "maxPods", "20", defaults + ":1",
		},
		"a wildcard": {
			map[string]string{later: "[Service]\nEnvironmentFile=/e/*.env", "/e/a.env": "EXTRA=--b=8"}, "--b", "8", "/e/a.env:1",
		},
		"the host's name": {map[string]string{later: "[Service]\nEnvironment=A=--b=%H"}, "--b", "worker-1", later + ":2"},
		"a strategic patch": {
			map[string]string{"/patches/kubeletconfiguration.yaml": "\nmaxPods: 40"}, "maxPods", "40",
			"/patches/kubeletconfiguration.yaml:2",
		},
		"a patch that removes": {map[string]string{"/patches/kubeletconfiguration0+merge.json": `{"port": null}`}, "port",
			"", ""},
		"a JSON patch": {
			map[string]string{"/patches/kubeletconfiguration+json.yaml": "- {op: add, path: /failSwapOn, value: false}"},
			"failSwapOn", "false", "/patches/kubeletconfiguration+json.yaml",
		},
		"a configuration directory": {map[string]string{defaults: "EXTRA=--config-dir=/k",
			"/k/a.conf": "\nmaxPods: 30", "/k/a.conf.bak": "maxPods: 31"}, "maxPods", "30", "/k/a.conf:2"},
	} {
		set := examine(c.files).facts.Settings[c.field]
		assert.Equal(t, c.value, set.Value, name)
		assert.True(t, strings.HasPrefix(set.Source, c.source), "%s: %s", name, set.Source)
	}
}

func TestUnitsThatCannotBeJudged(t *testing.T) {
	const later = dropIns + "20-later.conf"
	assert.True(t, examine(map[string]string{unitPath: ""}).facts.Unit.Value.Masked)
	assert.True(t,
		examine(map[string]string{later: "[Service]\nExecStart=\nExecStart=/bin/sh -c kubelet"}).facts.Unit.Value.Wrapped)
	for _, line := range []string{"EnvironmentFile=/absent", "ExecStart=/usr/bin/kubelet", "ExecStartPre=/absent"} {
		assert.Equal(t, later+":2", examine(map[string]string{later: "[Service]\n" + line}).facts.Unit.Value.Flaw.Place, line)
	}
	assert.Equal(t, "/patches/etcd.yaml", examine(map[string]string{"/patches/etcd.yaml": "a: ["}).facts.BadPatch.Place)
	require.Contains(t, examine(map[string]string{defaults: strings.Repeat("#", maxOutput+1)}).facts.Unit.Failure.Text,
		"4 MiB")
}

func TestOnlyTheLatestStartCounts(t *testing.T) {
	const old, latest = "E0102 03:04:05.000000     7 run.go:1] old\n",
		"I0102 03:04:06.000000     8 a.go:1] SyncLoop\n\tcontinued\n"
	assert.Equal(t, latest+latest, latestStart(old+latest+latest))
	const young = "I0102 03:04:06.000000     8 a.go:1] starting\n"
	assert.Equal(t, old+young, latestStart(latest+old+young), "one that has only begun")
}

func TestContainerdDriver(t *testing.T) {
	const config = `{"containerd":{"defaultRuntimeName":"runc","runtimes":{"runc":{"options":{"SystemdCgroup":%t}}}}}`
	for text, want := range map[string]string{
		fmt.Sprintf(config, true): "systemd", fmt.Sprintf(config, false): "cgroupfs", "{}": "", "": "",
	} {
		var shown containerdConfig
		_ = json.Unmarshal([]byte(text), &shown)
		assert.Equal(t, want, shown.driver())
	}
}

func FuzzUnit(f *testing.F) {
	f.Add(kubeadmDropIn, "EXTRA=\"--a '${B}' \\\n--feature-gates=A=true\"")
	f.Fuzz(func(t *testing.T, dropIn, environment string) {
		for _, arg := range examine(map[string]string{dropIns + "20.conf": dropIn, defaults: environment}).
			facts.Unit.Value.Args {
			assert.NotEmpty(t, arg.Source, arg.Name)
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add("- {op: add, path: /a, value: 1}\n---\n- {op: remove, path: /a}", "json")
	f.Add("a: {b: null}", "merge")
	f.Fuzz(func(t *testing.T, text, kind string) {
		if patched, err := applyPatches([]byte(`{"a": {"b": 1}}`), text, kind, true); err == nil {
			assert.True(t, json.Valid(patched), "%s", patched)
		}
	})
}
