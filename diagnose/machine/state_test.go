//go:build linux

package machine

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

// closed is a file system in which only root may see one path, and what is under it.
type closed struct {
	files fs.FS
	path  string
}

func (c closed) Open(name string) (fs.File, error) {
	if strings.HasPrefix(name, relative(c.path)) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return c.files.Open(name)
}

func (x *examination) put(name, text string) *fstest.MapFile {
	file := &fstest.MapFile{Data: []byte(text)}
	x.files.(fstest.MapFS)[relative(name)] = file
	return file
}

func TestHowFarKubeadmHasCome(t *testing.T) {
	const join = "kubeadm\x00join\x00"
	began := func(ticks string) string { return strings.Repeat("1 ", 21) + ticks }
	for name, c := range map[string]struct {
		uptime, system, command, stat string
		// written is the age of the kubelet's configuration.
		written time.Duration
		shown   properties
		want    host.KubeletState
	}{
		"nothing": {want: host.KubeletState{Age: 15 * time.Minute}},
		"a slow boot": {uptime: "120", system: "initializing", shown: properties{"Job": {"7"}},
			want: host.KubeletState{Age: 2 * time.Minute, Booting: true}},
		"one that waits for cloud-init alone": {uptime: "120", system: "starting",
			want: host.KubeletState{Age: 2 * time.Minute}},
		"one that is over": {uptime: "120", system: "degraded",
			want: host.KubeletState{Age: 2 * time.Minute}},
		"one that never is": {system: "starting", want: host.KubeletState{Age: 15 * time.Minute}},
		"a join before it": {written: time.Hour, want: host.KubeletState{Age: 15 * time.Minute,
			Configured: true}},
		"a join since": {written: 5 * time.Minute, want: host.KubeletState{Age: 5 * time.Minute,
			Configured: true}},
		"another program": {command: "man\x00kubeadm\x00join\x00", stat: began("1"),
			want: host.KubeletState{Age: 15 * time.Minute}},
		"one that has ended": {command: join, want: host.KubeletState{Age: 15 * time.Minute}},
		"or is cut short":    {command: join, stat: "1 1 1 1", want: host.KubeletState{Age: 15 * time.Minute}},
		"a new join, and an old file": {command: join, stat: began("84000"), written: 5 * time.Minute,
			want: host.KubeletState{Age: 5 * time.Minute, Joining: true}},
		"its own file": {command: join, stat: began("1"), written: 5 * time.Minute,
			want: host.KubeletState{Age: 5 * time.Minute, Joining: true, Configured: true}},
		"an old restart": {shown: properties{"NRestarts": {"1"}, "ExecMainStartTimestampMonotonic": {"880000000"}},
			want: host.KubeletState{Age: 15 * time.Minute, Restarts: 1}},
		"a systemd that shows nothing": {system: "active", want: host.KubeletState{Age: 15 * time.Minute, Running: true}},
		"or shows it": {system: "active", shown: properties{"ActiveState": {"failed"}},
			want: host.KubeletState{Age: 15 * time.Minute}},
	} {
		x := withPrograms(t, map[string]string{"systemctl": "echo " + c.system})
		x.put("/proc/uptime", map[bool]string{true: "900", false: c.uptime}[c.uptime == ""]+" 1")
		x.put("/proc/7/cmdline", c.command)
		if x.put("/proc/7/stat", c.stat); c.written != 0 {
			x.put(host.ConfigFile, "").ModTime = time.Now().Add(-c.written)
		}
		x.readState(c.shown)
		got := x.facts.State
		got.Age, c.want.Files.Asked = got.Age.Truncate(time.Minute), true
		assert.Equal(t, c.want, got, name)
	}
}

func TestWithoutRootNothingIsTakenForAbsent(t *testing.T) {
	hidden := func(path string, files map[string]string) *examination {
		x := examine(files)
		x.files, x.facts = closed{x.files, path}, host.Examination{}
		x.readState(nil)
		x.facts.Unit = x.readUnit(nil, nil)
		x.readSettings()
		return x
	}
	assert.True(t, hidden("/etc/kubernetes", nil).facts.State.Files.Failure.Is(fact.Forbidden))
	assert.True(t, hidden(unitPath, nil).facts.Unit.Failure.Is(fact.Forbidden))
	assert.False(t, hidden(unitPath, nil).facts.Unit.Value.Masked)
	assert.Empty(t, hidden("/usr/bin", nil).facts.Unit.Value.Flaw)
	assert.Empty(t, hidden("/opt", map[string]string{dropIns +
		"2.conf": "[Service]\nExecStartPre=/opt/a"}).facts.Unit.Value.Flaw)
	assert.Empty(t, hidden("/patches", map[string]string{"/patches/etcd.yaml": ""}).facts.BadPatch)
	assert.Empty(t, hidden("/opt", map[string]string{defaults: "EXTRA=--resolv-conf=/opt/a"}).facts.MissingFiles)

	x, config := hidden("/opt", map[string]string{"/net.d/a.conf": `{"type": "bridge"}`}), containerdConfig{}
	config.CNI.ConfDir, config.CNI.BinDirs = "/net.d", []string{"/bin", "/opt"}
	x.readNetwork(config)
	assert.Empty(t, x.facts.Runtime.MissingPlugins)
}

func TestOnlyAControlPlaneJoinMindsForeignFiles(t *testing.T) {
	for _, q := range []host.Query{{}, {Scope: host.AsItRuns, ControlPlane: true}} {
		x := examine(map[string]string{"/etc/kubernetes/pki/apiserver.crt": "theirs"})
		x.Query, x.IsOfCluster = q, func([]byte) bool { return false }
		x.readState(nil)
		assert.Empty(t, x.facts.State.Foreign)
	}
}

func TestWhichKubeconfigTheKubeletUses(t *testing.T) {
	file := func(name, user string) kubelet.Setting {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(`{"current-context": "a",
"clusters": [{"name": "a", "cluster": {"server":
			"https://`+name+`"}}], "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
			"users": [{"name": "a", "user": {`+user+`}}]}`), 0o600))
		return kubelet.Setting{Value: path}
	}
	const embedded = `"client-certificate-data": "YQ==", "client-key-data": "YQ=="`
	absent, bootstrap := kubelet.Setting{Value: filepath.Join(t.TempDir(), "a")}, file("bootstrap", "")
	for name, c := range map[string]struct {
		own, bootstrap kubelet.Setting
		certificate    bool
		want           string
	}{
		"its own":                 {file("own", ""), bootstrap, true, "https://own"},
		"not without certificate": {file("own", ""), bootstrap, false, "https://bootstrap"},
		"unless that is in it":    {file("own", embedded), bootstrap, false, "https://own"},
		"or there is no other":    {file("own", ""), absent, false, "https://own"},
		"none yet":                {absent, bootstrap, true, "https://bootstrap"},
	} {
		x := examine(map[string]string{map[bool]string{true: "/pki/kubelet-client-current.pem",
			false: "/a"}[c.certificate]: ""})
		x.facts.Settings = kubelet.Settings{"--kubeconfig": c.own, "--bootstrap-kubeconfig": c.bootstrap,
			"--cert-dir": {Value: "/pki"}}
		x.readCredentials()
		config, err := x.facts.Access.Kubeconfig()
		require.NoError(t, err, name)
		assert.Equal(t, c.want, config.Host, name)
	}
}

func TestTheJournalIsReadFromTheKubeletsStart(t *testing.T) {
	now := strconv.FormatInt(time.Now().Unix(), 10) + ".000001 a kubelet[7]: "
	x := withPrograms(t, map[string]string{"journalctl": `echo '1000.000001 a kubelet[6]: before the join
` + now + `I0102 03:04:05.000000 7 flags.go:64] FLAG: --fail-swap-on="true"
` + now + `{"ts":1.7e12,"caller":"a/b.go:1","msg":"Error syncing pod, skipping",` +
		`"pod":{"name":"a","namespace":"b"},"err":"c"}'`})
	x.facts.State = host.KubeletState{Configured: true, Age: time.Hour}
	x.readJournal()
	assert.Regexp(t, `\A.{15} localhost kubelet\[7\]: E.* b.go:1\] "Error syncing pod, skipping" err="c" pod="b/a"\n\z`,
		x.facts.State.Journal.Value)
}

func TestTheFoldersThatAreWritten(t *testing.T) {
	always := []string{"/data", "/var/log/pods", "/var/lib/kubelet/pki"}
	ofJoin := append(always, "/var/lib/kubelet", "/etc/kubernetes", "/etc/kubernetes/pki")
	for q, want := range map[*host.Query][]string{
		{Scope: host.AsItRuns, ControlPlane: true}: always, {}: ofJoin, {ControlPlane: true}: append(ofJoin, host.Manifests),
	} {
		x := examine(map[string]string{defaults: "EXTRA=--root-dir=/data"})
		x.Query = *q
		x.readFolders("")
		var got []string
		for _, f := range x.facts.Folders {
			got = append(got, f.Path)
		}
		assert.Equal(t, want, got)
	}
	folder := (&examination{files: os.DirFS("/")}).folder(filepath.Join(t.TempDir(), "new", "pki"))
	assert.True(t, folder.Flaw == host.Flaw{} && folder.Size >= folder.Free && folder.Free > 0, folder)
	folder = (&examination{files: os.DirFS("/")}).folder("/proc/self/new")
	assert.True(t, folder.Size == 0 && folder.Inodes == 0, "it counts neither: %v", folder)
}

func TestRoutesAndWhatTheKernelIsAsked(t *testing.T) {
	x := examine(map[string]string{
		"/proc/net/route": "Iface\n\neth0 00000000 0A 3 0 0 0 00000080\n" +
			"eth0 0000000A 0A 3 0 0 0 00000000\neth0 00000000 0 0\n",
		"/proc/net/ipv6_route":   "fe80 40 00 00 eth0\n",
		"/proc/sys/kernel/panic": "10\n",
	})
	x.readKernel()
	f := x.facts
	assert.Equal(t, fact.Known[[]string](nil), f.DefaultRoutes)
	assert.Equal(t, fact.Known("10"), f.Sysctls["kernel/panic"])
	assert.True(t, f.Swap.Absent() && f.Cgroups.Absent() && f.Addresses.OK() && f.InotifyLeft.Asked && !f.LoopbackDown, f)
	assert.Equal(t, os.Geteuid() == 0, f.InotifyLeft.OK())
	assert.Contains(t, f.Addresses.Value, netip.MustParseAddr("127.0.0.1"))
	x.put("/proc/net/ipv6_route", "00 00 00 00 eth0\n")
	assert.Equal(t, []string{"IPv6"}, x.defaultRoutes().Value)
}

func TestWhatAProgramsVersionShows(t *testing.T) {
	x := withPrograms(t, map[string]string{"odd": "echo Kubernetes v1.34.3-a; exit 1", "mute": "",
		"bad": "echo oops >&2; exit 1"})
	assert.Equal(t, fact.Known("v1.34.3"), x.version("odd"))
	assert.True(t, x.version("mute").Failure.Is(fact.Unseen))
	assert.Equal(t, &fact.Failure{Kind: fact.Refused, Text: "oops"}, x.version("bad").Failure)
	assert.True(t, x.version("absent").Absent() && x.version("/absent/a").Absent())
	assert.False(t, examine(nil).version("bad").Failure.Is(fact.Refused), "we gave up")

	ctx, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	x.ctx = ctx
	assert.Contains(t, x.version("bad").Failure.Text, "bad did not finish within 45s")
	assert.False(t, Installed())
	withPrograms(t, map[string]string{"kubelet": ""})
	assert.True(t, Installed())
}

func TestWhenKubeadmGivesNoVerdict(t *testing.T) {
	join := func(string) ([]byte, error) { return nil, nil }
	for name, c := range map[string]struct {
		script    string
		q         host.Query
		asked, ok bool
	}{
		"it passes":     {"echo v1.34.3", host.Query{Preflight: join}, true, true},
		"it is killed":  {"[ $1 = join ] && kill -9 $$; echo v1.34.3", host.Query{Preflight: join}, true, false},
		"it is broken":  {"exit 1", host.Query{Preflight: join}, false, false},
		"it has joined": {"echo v1.34.3", host.Query{Preflight: join, Scope: host.AsItRuns}, false, false},
		"no join for it": {"echo v1.34.3", host.Query{Preflight: func(string) ([]byte, error) {
			return nil, errors.New("a")
		}}, true, false},
	} {
		x := withPrograms(t, map[string]string{"kubeadm": c.script})
		x.Query = c.q
		x.askKubeadm()
		assert.Equal(t, []bool{c.asked, c.ok}, []bool{x.facts.Preflight.Asked, x.facts.Preflight.OK()}, name)
	}
}

func TestTheFlagsThatKubeadmWouldWrite(t *testing.T) {
	const endpoint = "--container-runtime-endpoint="
	for want, q := range map[string]host.Query{
		endpoint + defaultSocket:                   {NodeName: "Worker-1"},
		endpoint + "unix:///a":                     {CRISocket: "/a"},
		endpoint + "tcp://a --hostname-override=b": {CRISocket: "tcp://a", NodeName: "b"},
		"": {Scope: host.AsItRuns},
	} {
		assert.Equal(t, want, strings.Join(wordsOf((&examination{Query: q}).kubeadmFlags("worker-1")), " "))
	}
}

func TestWhatTheKubeletSaysBesideOurFlag(t *testing.T) {
	const ours = "invalid configuration: oomScoreAdj (--oom-score-adj) 9999 must be between -1000 and 1000, inclusive"
	for said, want := range map[string]fact.Fact[string]{
		`"command failed" err="error: [a bad port, ` + ours + `]"`:      fact.Known("error: [a bad port]"),
		`"command failed" err="invalid configuration: a, ` + ours + `"`: fact.Known("invalid configuration: a"),
		`"command failed" err="a bad port, path: &TypeMeta{}"`:          fact.Known("a bad port"),
		`"command failed" err="port 9999 is bad"`:                       fact.Known("port 9999 is bad"),
		"\"command failed\" err=<\n\tover two\n\tlines\n >":             fact.Known("over two lines"),
		`{"msg":"command failed","err":"in \"JSON\""}`:                  fact.Known(`in "JSON"`),
		"Usage:":                               fact.Known("with these kubelet flags it only prints something, and ends"),
		"Error: unknown flag: --oom-score-adj": fact.Without[string]("the kubelet v1.99.0 cannot be asked about its flags"),
	} {
		x := withPrograms(t,
			map[string]string{"own": `case $1 in --version) echo v1.99.0;; --help) echo --oom-score-adj int32;;
			*) printf '%s\n' '` + said + `';; esac`})
		x.facts.Unit.Value = host.Unit{Program: "own", Words: []string{"--a=/b"}, Sources: []string{"1"}}
		x.askKubelet(nil)
		assert.Equal(t, want, x.facts.Refusal, said)
		assert.Empty(t, x.facts.RefusedWord)
	}
	for _, unit := range []host.Unit{{}, {Program: "script", Wrapped: true}} {
		x := withPrograms(t, map[string]string{"kubelet": "echo v1.34.3", "script": "echo v9.9.9"})
		x.facts.Unit.Value = unit
		x.askKubelet(nil)
		assert.Equal(t, "v1.34.3", x.facts.Kubelet.Value, "a script is never run")
	}
	x := withPrograms(t, map[string]string{"kubelet": `[ $1 = --version ] && echo v1.34.3 || echo "Error: $*"`})
	x.facts.Unit.Value.Words = []string{"--a", "--", "b"}
	x.askKubelet([]byte{})
	assert.Equal(t, stopFlag+" --a "+stopFlag+" --config=/dev/stdin -- b", x.facts.Refusal.Value)
}
