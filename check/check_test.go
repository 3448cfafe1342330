package check_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check"
	"github.com/kubejoin/kubejoin/internal/testing/editortest"
	"github.com/kubejoin/kubejoin/internal/testing/secrettest"
	"github.com/kubejoin/kubejoin/rbac"
)

func checkText(text string) (k.Report, error) {
	return check.Files(context.Background(), []check.File{{Name: "f", Data: []byte(text)}}, check.Options{})
}

func mustCheck(t testing.TB, text string) k.Report {
	t.Helper()
	report, err := checkText(text)
	require.NoError(t, err)
	return report
}

func checkPaths(t *testing.T, names ...string) k.Report {
	t.Helper()
	report, err := check.Paths(t.Context(), names, check.Options{})
	require.NoError(t, err)
	return report
}

func codes(report k.Report) (all []k.Code) {
	for _, f := range report.Findings {
		all = append(all, f.Code)
	}
	return all
}

// inputs returns the files named CODE.what.ext.
func inputs(t testing.TB) map[string]string {
	names, err := filepath.Glob("../internal/testing/testdata/inputs/*")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	texts := map[string]string{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		texts[filepath.Base(name)] = string(data)
	}
	return texts
}

func TestEachInputGivesItsCode(t *testing.T) {
	for name, text := range inputs(t) {
		report := mustCheck(t, text)
		if code, _, _ := strings.Cut(name, "."); code == "none" {
			assert.NoError(t, report.Err(), name)
		} else if assert.Error(t, report.Err(), name) {
			assert.EqualValues(t, code, report.Findings[0].Code, name)
		}
	}
}

// The samples are other projects' working files, and are not part of this one.
func TestSamplesRaiseNoError(t *testing.T) {
	names, _ := filepath.Glob("../../shared/samples/*.[yi]*")
	if len(names) == 0 {
		t.Skip("there are no samples beside the checkout")
	}
	for _, name := range names {
		assert.NoError(t, checkPaths(t, name).Err(), name)
	}
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	texts := inputs(t)
	texts["rbac"] = string(rbac.Objects(rbac.KubeadmJoin()...).YAML())
	for _, row := range installerRows {
		texts[row.name] = row.text
	}
	for name, text := range texts {
		want := mustCheck(t, text)
		for form, data := range editortest.Forms(text) {
			assert.Equal(t, want, mustCheck(t, string(data)), "%s, %s", name, form)
		}
		if strings.HasPrefix(text, "apiVersion") && !strings.Contains(text, "---") && !strings.Contains(text, "{{") {
			inJSON, err := yaml.YAMLToJSON([]byte(text))
			require.NoError(t, err)
			assert.ElementsMatch(t, codes(want), codes(mustCheck(t, string(inJSON))), "%s in JSON", name)
			wanted := codes(want)
			if strings.HasPrefix(text, "apiVersion: kubeadm.k8s.io") { // kubeadm itself refuses them
				wanted = append(wanted, k.CodeInstallerRefuses)
			}
			assert.ElementsMatch(t, wanted, codes(mustCheck(t, "# a comment\n---\n---\n"+text+"\n...\n---\n# nothing\n")),
				"%s among empty documents", name)
		}
	}
}

func TestRBACManifests(t *testing.T) {
	whole := string(rbac.Objects(rbac.WorkerJoin()...).YAML())
	assert.Empty(t, mustCheck(t, whole).Findings)
	assert.Equal(t, []k.Code{k.CodeClusterInfoForbidden},
		codes(mustCheck(t, strings.ReplaceAll(whole, "system:anonymous", "anonymous"))))

	templated := mustCheck(t, strings.ReplaceAll(whole, "system:anonymous", "{{ .User }}"))
	assert.Empty(t, templated.Findings)
	assert.False(t, templated.Complete())

	const group = "system:bootstrappers:blue"
	in := []check.File{{Name: "f", Data: rbac.Objects(rbac.WorkerJoin(group)...).YAML()}}
	assert.True(t, mustCheck(t, string(in[0].Data)).Has(k.CodeJoinPermissionMissing))
	report, err := check.Files(t.Context(), in, check.Options{Groups: []string{group}})
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
}

func TestUnreadableInput(t *testing.T) {

	for says, text := range map[string]string{
		"f: it is empty":          " \n",
		"f: unknown kind of file": "apiVersion: apps/v1\nkind: Deployment\n",
		"f:4: invalid YAML: the line is indented with a tab": kubeadm4 + "networking:\n\tpodSubnet: x\n",
		"f:1: invalid YAML: the line is a Markdown":          "```yaml\n" + kubeadm4 + "```\n",
		"f:1: invalid YAML: a non-breaking space":            strings.Replace(kubeadm4, " ", "\u00a0", 1),
		"f:2: invalid YAML: the line is a comment":           "{\n// a: b\n\"kind\": \"Secret\"}\n",
		"a Cluster of KubeKey 3":                             strings.Replace(kubeKey3, "Cluster", "cluster", 1),
		"f:3: networking must be a map":                      kubeadm4 + "networking: [a]\n",
		"f:4: the line is indented with non-br":              kubeadm4 + "networking:\n\u00a0\u00a0podSubnet: x\n",
		"f:1: apiVersion is neither": "apiVersion: kubeadm.k8s.io/v1beta2\n" +
			"kind: ClusterConfiguration\n",
		"f:3: invalid YAML: a value begins with": kubeadm4 + "password: *" + secrettest.Secret + "\n",
		"f:3: the control character U+0001":      kubeadm4 + "\x01",
		"f:3: an alias refers to the value":      kubeadm4 + "a: &a [*a]\n",
		"f:2: the line has a word after":         "[kube_node]\nnode1 " + secrettest.Secret + "\n",
		"nested deeper than the limit of 100": kubeadm4 + "a: " + strings.Repeat("[", 101) +
			strings.Repeat("]", 101),
		"f:1: the file has more than the limit": kubeadm4 + "a: [" + strings.Repeat("1,", 2_000_001) + "]",
		"limit of 1000 arguments": kubeadm4 + "apiServer:\n  extraArgs:\n" +
			strings.Repeat("  - {name: a}\n", 1001),
		"selectors times ClusterRoles": strings.Repeat(
			"---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\naggregationRule: "+
				"{clusterRoleSelectors: [{}]}\n", 1001),
		"limit of 100 join commands": "#cloud-config\nruncmd:\n" +
			strings.Repeat("- kubeadm join a:1\n", 101),
	} {
		_, err := checkText(text)
		assert.ErrorContains(t, err, says)
		secrettest.AssertHidden(t, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := check.Paths(t.Context(), []string{"-"}, check.Options{Stdin: endless{}})
	assert.ErrorContains(t, err, "(standard input): the input is larger than the limit of 16 MiB")
}

// The planted token stands where the fuzzer put the mark, so it is always whole.
func FuzzCheck(f *testing.F) {
	const mark = "§"
	for _, text := range inputs(f) {
		f.Add(text)
	}
	for _, row := range installerRows {
		f.Add(strings.Replace(row.text, "10.", mark, 1))
	}
	f.Add(string(rbac.Objects(rbac.Discovery()...).YAML()))
	f.Fuzz(func(t *testing.T, text string) {
		report, err := checkText(strings.ReplaceAll(text, mark, secrettest.Token))
		shown := fmt.Sprint(err, report.Skipped)
		for _, f := range report.Findings {
			shown += f.String() + strings.ReplaceAll(f.Fix, "\n", " ")
			require.NotEmpty(t, f.Fix, f)
		}
		require.False(t, strings.ContainsFunc(shown, func(r rune) bool { return r < ' ' }), "%q", shown)
		if !strings.Contains(text, secrettest.Secret) {
			require.NotContains(t, shown, secrettest.Secret)
		}
	})
}

func BenchmarkCheckHosts(b *testing.B) {
	for _, format := range []struct{ name, head, host, tail string }{
		{"kubekey3", kubeKey3Type + "  hosts:\n", "  - {name: node%d, address: 172.16.%d.%d, user: root}\n",
			"  roleGroups: {master: [node1], worker: [\"node[2:COUNT]\"]}\n  network: {plugin: flannel, kubePodsCIDR: " +
				"10.0.0.0/10}\n"},
		{"kubespray", "[kube_control_plane]\nnode1\n[etcd]\nnode1\n[kube_node]\n", "node%d ip=172.16.%d.%d\n",
			"[all:vars]\nkube_network_plugin=flannel\nkube_pods_subnet=10.0.0.0/10\n"},
	} {
		for _, n := range []int{500, 5000} {
			var text strings.Builder
			for i := 1; i <= n; i++ {
				fmt.Fprintf(&text, format.host, i, i/250, 1+i%250)
			}
			file := format.head + text.String() + strings.Replace(format.tail, "COUNT", fmt.Sprint(n), 1)
			b.Run(fmt.Sprintf("%s/%d", format.name, n), func(b *testing.B) {
				// With a CIDR that is too small, the finding shows that every host was read.
				require.ErrorContains(b, mustCheck(b, strings.Replace(file, "/10", "/18", 1)).Err(), fmt.Sprintf("for %d hosts", n))
				b.ReportAllocs()
				for b.Loop() {
					require.Empty(b, mustCheck(b, file).Findings)
				}
			})
		}
	}
}
