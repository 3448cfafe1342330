package check_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/check"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/rbac"
)

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data)
	_ = w.Close()
	return b.Bytes()
}

// filled repeats a part until the text has nearly 1 MB.
func filled(head, part, tail string) string {
	return head + strings.Repeat(part, (999_000-len(head)-len(tail))/len(part)) + tail
}

// numbered repeats a format with each number, and the one after it.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"%.0[3]s", i, i+1, "")
	}
	return text.String()
}

func tenfold(first string, levels int, level string) string {
	for i := 1; i <= levels; i++ {
		first += fmt.Sprintf("a%d: &a%[1]d "+level+"\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return first
}

// costly returns input of under 1 MB that asks for much work. All are refused
// but those whose names begin with "read".
func costly() map[string][]check.File {
	const embedded = `a0: &a0 {apiVersion: v1, kind: ConfigMap, data: {ClusterConfiguration: ` +
		`"---\n{}\n---\n{}\n---\n{}\n"}}` + "\n"
	groups := "[kube_node]\nn[1:9000]\n"
	for i := range 2500 {
		groups += fmt.Sprintf("[g%d:children]\nkube_node\n[g%[1]d:vars]\na=1\n", i)
	}
	const role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\n"
	const join = "kubeadm join a:1 "
	all := map[string][]check.File{}
	for name, text := range map[string]string{
		"aliases": tenfold(kubeadm4+"a0: &a0 [x,x,x,x,x,x,x,x,x,x]\n", 9, "[%s]"),
		"aliased documents": tenfold("apiVersion: v1\nkind: List\n"+embedded, 4, "{kind: List, items: [%s]}") +
			"items: [*a4]\n",
		"a flow map":         filled(kubeadm4+"a: {", "a,", "}"),
		"a flow list":        filled(kubeadm4+"a: [", "a,", "]"),
		"empty documents":    filled(kubeadm4, "---\n", ""),
		"clusters":           filled("", "---\n"+kubeadm4+"networking: {podSubnet: 10.0.0.0/25}\n", ""),
		"a host range":       "[kube_node]\nnode[1:999999999]\n",
		"padded host range":  filled("[kube_node]\nnode[1:999999]\n", "#\n", ""),
		"inventories":        strings.Repeat("---\nkube_node: {hosts: 'n[1:20000]'}\n", 9),
		"hosts times groups": groups,
		"replicas": "apiVersion: controlplane.cluster.x-k8s.io/v1beta2\nkind: KubeadmControlPlane\n" +
			"spec: {replicas: 2000000000}\n",
		"unknown gates": kubeadm4 + "featureGates:\n" + numbered("  g%d: true\n", 60_000),
		"a chain of groups": "[kube_node:children]\ng0\n" + numbered("[g%d]\nn%[1]d\n[g%[1]d:children]\ng%[2]d\n",
			18_000),
		"read: unclosed templates": filled("[kube_node]\nn a=", "{{ a=", "\n"),
		"read: a deep inventory": "kube_node: " + strings.Repeat("{children: {"+strings.Repeat("k", 900)+": ", 45) +
			"{hosts: {" +
			numbered("h%d: {ip: x},", 9000) + "}}" + strings.Repeat("}}", 45),
		"configs":            filled(kubeKey4, "---\napiVersion: kubekey.kubesphere.io/v1\nkind: Config\n", ""),
		"commands of braces": strings.Repeat(join+strings.Repeat("{", 9900)+"\n", 100),
		"commands of words":  strings.Repeat(join+strings.Repeat("1 ", 4900)+"\n", 100),
		"read: templates": filled(kubeadm4+"a: |\n", "  {{ a }} {{ bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb }}\n",
			"b: {{ c }}"),
		"read: hosts": filled("[kube_node]\nn[1:30000]\n[all:vars]\nkube_network_plugin=flannel\n",
			"# a comment\n", ""),
		"read: roles":           filled("", role, ""),
		"read: a line of prose": filled(join+"\n", "kubeadm -a -b kubeadm ", ""),
	} {
		all[name] = []check.File{{Name: "f", Data: []byte(text)}}
	}
	twice := gzipped(gzipped(bytes.Repeat([]byte("kubeadm -a\n"), 1<<20)))
	for i := range 8 {
		all["gzip"] = append(all["gzip"], check.File{Name: strconv.Itoa(i), Data: twice})
	}
	small := gzipped([]byte(filled(join+"\n", "kubeadm -a\n", "")))
	for i := range 300 {
		all["gzip in many files"] = append(all["gzip in many files"], check.File{Name: strconv.Itoa(i), Data: small})
	}
	return all
}

func allocated(t *testing.T, work func()) (megabytes uint64) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short is for the race detector, which empties the pools of regexp at random")
	}
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	work()
	goruntime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

// All that a run allocates is far more than it holds at once.
func TestSmallInputCannotCostMuch(t *testing.T) {
	for name, files := range costly() {
		var err error
		used := allocated(t, func() { _, err = check.Files(t.Context(), files, check.Options{}) })
		if strings.HasPrefix(name, "read") {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorIs(t, err, budget.ErrSpent, name)
		}
		assert.Less(t, used, uint64(300), name)
	}
}

func BenchmarkCostlyInput(b *testing.B) {
	for name, files := range costly() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = check.Files(b.Context(), files, check.Options{})
			}
		})
	}
}

func TestUnrelatedFilesAreNotParsed(t *testing.T) {
	tree := fstest.MapFS{"cluster.yaml": {Data: []byte(kubeadm4)}}
	unrelated := []byte(filled("apiVersion: v1\nkind: ConfigMap\ndata:\n", "  a: b\n", ""))
	for i := range 38 {
		tree[fmt.Sprint(i, ".yaml")] = &fstest.MapFile{Data: unrelated}
	}
	assert.Less(t, allocated(t, func() {
		report, err := check.FS(t.Context(), tree, check.Options{})
		require.NoError(t, err)
		assert.Len(t, report.Checked, 1)
	}), uint64(300))
}

func TestLargeRBACDumpIsRead(t *testing.T) {
	policy := rbac.Objects(rbac.WorkerJoin()...)
	dump := bytes.NewBuffer(policy.YAML())
	for i := range 4000 {
		fmt.Fprintf(dump,
			"---\n"+`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role","metadata":{"name":"r","namespace":"n%d"},`+
				`"rules":[{"apiGroups":[""],"resources":["pods","secrets"],"verbs":["get","list","watch","create","update"]}]}`+
				"\n", i)
	}
	report := mustCheck(t, dump.String())
	assert.Empty(t, report.Findings)
	assert.Contains(t, report.Checked[0].Saw, strconv.Itoa(4000+len(policy.Objects())))
}

func TestRepeatedFindingsAreCounted(t *testing.T) {
	text := kubeadm4 + "featureGates:\n" + numbered("  g%d: true\n", 500)
	report, err := check.Files(t.Context(), []check.File{{Name: "f", Data: []byte(text)}}, check.Options{})
	require.NoError(t, err)
	require.Len(t, report.Findings, 20)
	assert.Contains(t, report.Findings[19].Message, "and 480 more")
}

func TestNoVariablesArePassedOver(t *testing.T) {
	for says, arrange := range map[string]func(name string) error{
		"leads back":   func(name string) error { return os.Symlink(".", name) },
		"no such file": func(name string) error { return os.Symlink("absent", name) },
		"16 MiB":       func(name string) error { return os.WriteFile(name, make([]byte, 17<<20), 0o600) },
		"not a CIDR": func(name string) error {
			return os.WriteFile(name, []byte("kube_pods_subnet: x\n"+strings.Repeat("# "+strings.Repeat("a", 999)+"\n", 5000)),
				0o600)
		},
	} {
		dir := t.TempDir()
		require.NoError(t, os.Mkdir(dir+"/group_vars", 0o700))
		require.NoError(t, os.WriteFile(dir+"/hosts", []byte("[kube_control_plane]\na\n"), 0o600))
		require.NoError(t, arrange(dir+"/group_vars/all"))
		report, err := check.Paths(t.Context(), []string{dir}, check.Options{})
		assert.ErrorContains(t, errors.Join(err, report.Err()), says)
	}
}

func TestAnArchiveIsNamed(t *testing.T) {
	for format, data := range map[string]string{"zip": "PK\x03\x04 kubeadm", "xz": "\xfd7zXZ\x00"} {
		_, err := check.Files(t.Context(), []check.File{{Name: "f", Data: []byte(data)}}, check.Options{})
		assert.ErrorContains(t, err, "packed with "+format)
	}
}
