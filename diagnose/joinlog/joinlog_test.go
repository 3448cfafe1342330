package joinlog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	textunicode "golang.org/x/text/encoding/unicode"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
)

func samples(t testing.TB) map[string]string {
	names, err := filepath.Glob("testdata/*.txt")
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

func explain(t testing.TB, log string) k.Report {
	report, err := Explain(strings.NewReader(log))
	require.NoError(t, err)
	return report
}

func eachLine(prefix, suffix string) func(string) string {
	return func(text string) string { return prefix + strings.ReplaceAll(text, "\n", suffix+"\n"+prefix) }
}

func TestEverySampleGivesItsCodeFirstInEveryForm(t *testing.T) {
	utf16 := func(order textunicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := textunicode.UTF16(order, textunicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	forms := map[string]func(string) string{
		"plain":               func(text string) string { return text },
		"with a BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16LE":            utf16(textunicode.LittleEndian),
		"UTF-16BE":            utf16(textunicode.BigEndian),
		"coloured":            eachLine("\x1b[1;31m", "\x1b[0m"),
		"quoted in Markdown":  eachLine("> ", ""),
		"from CI":             eachLine("2030-01-02T03:04:05.0000000Z ", ""),
		"from a web page":     func(text string) string { return strings.ReplaceAll(text, " ", "\u00a0") },
		"in JSON": func(text string) string {
			encoded, _ := json.Marshal(map[string]string{"stderr": text})
			return string(encoded)
		},
		"gzipped": func(text string) string {
			var packed strings.Builder
			w := gzip.NewWriter(&packed)
			_, _ = io.WriteString(w, text)
			_ = w.Close()
			return packed.String()
		},
	}
	for name, text := range samples(t) {
		code, _, _ := strings.Cut(name, ".")
		for form, convert := range forms {
			if dependsOnItsOwnForm := strings.Contains(name, "-in-json") ||
				strings.Contains(name, "newest-line-first"); dependsOnItsOwnForm &&
				(form == "in JSON" || form == "from CI") {
				continue
			}
			if report := explain(t, convert(text)); code == "none" {
				assert.Empty(t, report.Findings, "%s, %s", name, form)
			} else if assert.NotEmpty(t, report.Findings, "%s, %s", name, form) {
				assert.Equal(t, k.Code(code), report.Findings[0].Code, "%s, %s", name, form)
			}
		}
	}
}

const (
	swapLine = `E0102 03:04:05.000000 7 run.go:72] "command failed" err="failed to run Kubelet: ` +
		`running with swap on is not supported"` + "\n"
	symptomLine    = "error execution phase kubelet-start: The kubelet is not healthy after 4m0s\n"
	registeredLine = `I0102 03:04:09.000000 8 kubelet_node_status.go:78] "Successfully registered node" ` +
		`node="worker-1"` + "\n"
	anonymousLine = `E0102 03:04:06.000000 8 reflector.go:1] nodes "worker-1" is forbidden: ` +
		`User "system:anonymous" cannot list resource "nodes"` + "\n"
	leftoverLine = "[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: /etc/kubernetes/kubelet.conf already exists\n"
)

func TestOrderAndNoise(t *testing.T) {
	for name, c := range map[string]struct {
		log  string
		want []k.Code
	}{
		"a cause before its symptom": {symptomLine + swapLine, []k.Code{k.CodeSwapEnabled}},
		"repeats count once":         {strings.Repeat(swapLine, 50), []k.Code{k.CodeSwapEnabled}},
		"a first attempt before its retry": {
			symptomLine + leftoverLine, []k.Code{k.CodeKubeletNotRunning, k.CodeLeftoverFiles},
		},
		"a healthy start":         {anonymousLine + registeredLine, nil},
		"a fault that was mended": {swapLine + registeredLine, nil},
		"an unknown fatal line": {
			"error execution phase preflight: the moon is full\n", []k.Code{k.CodeJoinFailed},
		},
		"one of any phase": {
			"error: the moon is full\nTo see the stack trace of this error execute with --v=5", []k.Code{k.CodeJoinFailed},
		},
		"kubeadm's last words": {
			symptomLine + "To see the stack trace of this error execute with --v=5", []k.Code{k.CodeKubeletNotRunning},
		},
		"prose": {"My node does not join. Please help.\n", nil},
	} {
		var got []k.Code
		for _, f := range explain(t, c.log).Findings {
			got = append(got, f.Code)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestNothingRecognisedIsASkip(t *testing.T) {
	for _, log := range []string{"", "hello\n", "\x00\x01\x02"} {
		report := explain(t, log)
		assert.False(t, report.Complete())
		assert.Empty(t, report.Checked)
	}
}

func TestFindingsNameTheFileTheLineAndTheHost(t *testing.T) {
	report, err := ExplainFiles(File{"join.log", strings.NewReader(leftoverLine)},
		File{"journal", strings.NewReader("\nJan 02 03:04:05 node-b kubelet[7]: " + swapLine)})
	require.NoError(t, err)
	require.Len(t, report.Findings, 2)
	assert.Equal(t, "journal:2 (host node-b)", report.Findings[0].Subject)
	assert.Equal(t, "join.log:1", report.Findings[1].Subject)
}

func TestASymptomSaysWhatToRunNext(t *testing.T) {
	report := explain(t, "kubeadm join 192.0.2.10:6443 --token abcdef."+secret+"\n"+
		`error execution phase preflight: could not find a JWS signature in the cluster-info ConfigMap for token ID "abcdef"`)
	require.Len(t, report.Findings, 1)
	assert.Contains(t, report.Findings[0].Fix, "kubejoin diagnose --kubeconfig /etc/kubernetes/admin.conf --token abcdef")
	assert.NotContains(t, fmt.Sprint(report), secret)
}

// repeated is an endless reader of one text.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestEndlessInputIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads up to the limit")
	}
	_, err := Explain(&repeated{text: strings.Repeat(" ", 64<<10)})
	require.ErrorIs(t, err, ErrTooLarge)
}

func TestWhatCannotBeRead(t *testing.T) {
	_, err := ExplainFiles(File{"join.log.gz", strings.NewReader("\x1f\x8bdamaged")})
	require.ErrorContains(t, err, "join.log.gz")
	_, err = Explain(nil)
	require.Error(t, err)
}

const secret = "q7w8e9r0t1y2u3i4"

func FuzzExplain(f *testing.F) {
	for _, text := range samples(f) {
		f.Add(text, uint16(len(text)/2))
	}
	f.Add(swapLine+"\x1b]0;title\a\u009b31m", uint16(100))
	f.Fuzz(func(t *testing.T, text string, at uint16) {
		if strings.Contains(text, secret[:8]) {
			t.Skip()
		}
		cut := min(int(at), len(text))
		report, _ := Explain(strings.NewReader(text[:cut] + " abcdef." + secret + " " + text[cut:]))
		shown := fmt.Sprint(report)
		assert.NotContains(t, shown, secret)
		assert.False(t, strings.ContainsFunc(shown, func(r rune) bool {
			return unicode.IsControl(r) && r != '\n'
		}), "%q", shown)
	})
}

func BenchmarkJournal(b *testing.B) {
	const prefix = "Jan 02 03:04:05 worker-1 kubelet[7]: "
	quiet := prefix + `I0102 03:04:05.000000 7 reconciler.go:29] "Reconciler: ` +
		`start to sync state" pod="kube-system/kube-proxy-x"` + "\n"
	journal := strings.Repeat(quiet, 8) + prefix + anonymousLine + prefix + swapLine
	for _, megabytes := range []int64{10, 100} {
		for shape, text := range map[string]string{"lines": journal, "one line": strings.ReplaceAll(journal, "\n", " ")} {
			b.Run(fmt.Sprintf("%d MB, %s", megabytes, shape), func(b *testing.B) {
				for b.Loop() {
					report, err := Explain(io.LimitReader(&repeated{text: text}, megabytes*1e6))
					require.NoError(b, err)
					require.True(b, report.Has(k.CodeSwapEnabled))
				}
			})
		}
	}
}

func TestEverySampleOfTheCatalogueGivesItsCause(t *testing.T) {
	for _, c := range cause.All() {
		for _, line := range c.Lines {
			if report := explain(t, line.Sample); assert.NotEmpty(t, report.Findings, line.Sample) {
				assert.Equal(t, c.Code, report.Findings[0].Code, line.Sample)
				assert.Contains(t, report.Findings[0].Message, c.Means, line.Sample)
				assert.NotRegexp(t, `\{\w+\}`, report.Findings[0].Fix)
			}
		}
	}
}

func onHost(host, stamp, line string) string { return stamp + " " + host + " kubelet[7]: " + line }

func TestOnlyItsOwnMachineHealsAnError(t *testing.T) {
	const (
		begin   = "[preflight] Running pre-flight checks\n"
		refused = `error execution phase preflight: Get "https://cp:6443/api/v1/namespaces/kube-public/configmaps/` +
			`cluster-info": connection refused` + "\n"
		good = begin + "[preflight] Reading configuration from the cluster\nThis node has joined the cluster\n" +
			registeredLine
	)
	record := func(host, line string) map[string]string {
		return map[string]string{"MESSAGE": line, "_HOSTNAME": host}
	}
	pretty := func(host, line string) string {
		text, _ := json.MarshalIndent(record(host, line), "", "\t")
		return string(text) + "\n"
	}
	var crowd strings.Builder
	for n := range 20_001 {
		crowd.WriteString(onHost(fmt.Sprint("n", n), "Jan 02 03:04:09", registeredLine))
	}
	for name, c := range map[string]struct {
		logs []string
		want k.Code
	}{
		"a good run after a bad one": {[]string{begin + refused + good}, k.CodeEndpointUnreachable},
		"with the kubelet's line":    {[]string{begin + swapLine + good}, k.CodeSwapEnabled},
		"in another file":            {[]string{swapLine, registeredLine}, k.CodeSwapEnabled},
		"of the same host": {[]string{onHost("a", "Jan 02 03:04:05", swapLine), onHost("a", "Jan 02 03:04:09",
			registeredLine)}, ""},
		"of another host": {
			[]string{onHost("a", "Jan 02 03:04:05", swapLine) + onHost("b", "Jan 02 03:04:09", registeredLine)},
			k.CodeSwapEnabled,
		},
		"of another host, in JSON": {[]string{pretty("a", swapLine) + pretty("b", registeredLine)}, k.CodeSwapEnabled},
		"newest first, months apart": {
			[]string{onHost("a", "Nov 02 03:04:05", swapLine) + onHost("a", "Jun 02 03:04:09", registeredLine)},
			k.CodeSwapEnabled,
		},
		"newest first, and healed":     {[]string{"I" + klog("03:04:15", "a\n")[1:] + registeredLine + swapLine}, ""},
		"in an order that is in doubt": {[]string{registeredLine + swapLine}, k.CodeSwapEnabled},
		"over New Year": {[]string{onHost("a", "Dec 31 23:59:59", swapLine) + onHost("a", "Jan 01 00:00:09",
			registeredLine)}, ""},
		"it came back": {[]string{swapLine + registeredLine + strings.Replace(swapLine, "03:04", "05:04", 1)},
			k.CodeSwapEnabled},
		"another host's first errors": {[]string{onHost("a", "Jan 02 03:04:05",
			`E0102 03:04:05.000000 70 reflector.go:1] User "system:anonymous" cannot list resource "nodes"`+"\n") +
			onHost("b", "Jan 02 03:05:05", registeredLine)}, k.CodeNodeCertificateMissing},
		"after many hosts": {[]string{crowd.String() + onHost("z", "Jan 02 03:04:05", swapLine)}, k.CodeSwapEnabled},
		"a warning of kubeadm": {[]string{"W0102 03:04:01.000000 8 common.go:1] WARNING: no default routes " +
			"found in a\n" + good}, ""},
	} {
		var files []File
		for _, log := range c.logs {
			files = append(files, File{"log", strings.NewReader(log)})
		}
		report, err := ExplainFiles(files...)
		require.NoError(t, err)
		assert.Equal(t, c.want, append(report.Findings, k.Finding{})[0].Code, name)
	}
}

func TestWhatIsHarmlessAtFirstIsAnErrorWhenItLasts(t *testing.T) {
	for later, want := range map[string]k.Severity{"03:04:16": k.Warning, "03:05:06": k.Error} {
		report := explain(t, anonymousLine+strings.Replace(anonymousLine, "03:04:06", later, 1))
		require.Len(t, report.Findings, 1)
		assert.Equal(t, want, report.Findings[0].Severity)
	}
	assert.NoError(t, explain(t, "[WARNING CRI]: container runtime is not running: dial unix").Err())
}

func TestSecretsAreMasked(t *testing.T) {
	for _, line := range []string{
		"--password " + secret, "Authorization: Basic " + secret, "ansible_ssh_pass=" + secret, "a:" + secret + "@proxy:3128",
		"--token abcdef." + secret[:7] + "\n" + secret[7:] + " running with swap on is not supported",
	} {
		report := explain(t, "error execution phase preflight: at node01.k8sprod1.example.com "+line)
		require.NotEmpty(t, report.Findings)
		assert.NotContains(t, fmt.Sprint(report), secret[8:], line)
	}
}

func TestRepeatedFindingsAreCounted(t *testing.T) {
	var log strings.Builder
	for n := range 300 {
		log.WriteString(onHost(fmt.Sprint("n", n), "Jan 02 03:04:05", swapLine))
	}
	report := explain(t, log.String())
	require.Len(t, report.Findings, 20)
	assert.Contains(t, report.Findings[19].Message, "and 280 more")
}

func TestASmallArchiveIsNotUnpackedWithoutEnd(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.CopyN(w, &repeated{text: strings.Repeat("ERROR Swap\n", 1000)}, 257<<20)
	require.NoError(t, w.Close())
	_, err := Explain(&packed)
	require.ErrorIs(t, err, ErrTooLarge)
	_, err = Explain(strings.NewReader("PK\x03\x04...."))
	require.ErrorContains(t, err, "zip")
}

func TestSilenceHealsNothing(t *testing.T) {
	down := registeredLine + klog("03:14:05", `"Skipping pod synchronization" err="container runtime is down"`+"\n")
	require.Error(t, explain(t, down+"Jan 02 04:04:05 a CRON[1]: something else\n").Err())
	assert.False(t, explain(t, down+"I0102 04:04:05.000000 70 a.go:1] something else\n").Conclusive())
}

func TestAFatalLineIsQuotedAsItsOwnProgramsAndComesFirst(t *testing.T) {
	const refused = `E0102 03:04:04.000000 70 a.go:1] "Unable to register node" err="cp:6443: connection refused"` + "\n"
	for line, want := range map[string]k.Code{
		`E0102 03:04:05.000000       1 run.go:72] "command failed" err="the moon is full"`: k.CodeSystemPodFailed,
		`E0102 03:04:05.000000      71 run.go:72] "command failed" err="the moon is ` +
			`full"`: k.CodeKubeletNotRunning,
		refused + `E0102 03:04:05.000000 70 a.go:1] "Failed to start cAdvisor" err="the moon is ` +
			`full"`: k.CodeKubeletNotRunning,
		"error execution phase preflight: errors occurred:\n\t[ERROR Tides]: the moon is full": k.CodePreflightFailed,
	} {
		if report := explain(t, line); assert.Error(t, report.Err(), line) {
			assert.Equal(t, want, report.Findings[0].Code, line)
			assert.Contains(t, report.Findings[0].Message, "the moon is full")
		}
	}
}

func TestATokenDriftsOnlyIfTheOneThatIsRefreshedIsAnother(t *testing.T) {
	data, err := os.ReadFile("testdata/join-token-drift.controller-refreshes-another.txt")
	require.NoError(t, err)
	log, refreshed := string(data), regexp.MustCompile(`bootstrap-token-([a-z0-9]{6})`).FindStringSubmatch(string(data))[1]
	report, err := ExplainFiles(
		File{
			"log",
			strings.NewReader(
				strings.ReplaceAll(log, refreshed, regexp.MustCompile(`token ID \\?"(\w+)`).FindStringSubmatch(log)[1]),
			),
		},
	)
	require.NoError(t, err)
	assert.Equal(t, k.CodeSignatureMissing, report.Findings[0].Code)
}
