//go:build conformance

package conformance

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/kube/release"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

// A choice is a flag such as "--max-pods=50", or a field of kubelet-config such as "maxPods: 50".
// The lists only make about half of the draws fatal; the real kubelet is the judge.
const (
	likelyFine = `--max-pods=50|--v=2|--node-labels=a=b,example.com/c=d|--node-labels=node.kubernetes.io/x=y|` +
		`--node-labels=topology.kubernetes.io/zone=z|` +
		`--node-ip=192.0.2.20|--node-ip=0.0.0.0|--register-with-taints=a=b:NoSchedule|` +
		`--feature-gates=GracefulNodeShutdown=false|--max_pods=60|` +
		`--feature-gates=RotateKubeletServerCertificate=true|--read-only-port=0|--eviction-hard=memory.available<10Mi|` +
		`--hostname-override=worker-1|--node-labels=kubelet.kubernetes.io/a=b|` +
		`maxPods: 20|serializeImagePulls: false|imageGCHighThresholdPercent: 90|featureGates: {GracefulNodeShutdown: ` +
		`true}|noSuchField: 1|` +
		`evictionHard: {nodefs.available: 1%}|containerLogMaxSize: 5Mi|kubeReserved: {cpu: 10m}|clusterDomain: ` +
		`example.internal|shutdownGracePeriod: 0s`
	likelyFatal = `--network-plugin=cni|--container-runtime=remote|--logtostderr=true|--max-pods=many|--max-pods=-1|` +
		`--node-labels=node-role.kubernetes.io/worker=|` +
		`--node-labels=kubernetes.io/role=a|--node-labels=a=b/c|--node-labels=x.k8s.io/a=b|--node-ip=192.0.2.20,192.0.2.10|` +
		`--node-ip=a,b|--register-with-taints=a=b:Never|` +
		`--feature-gates=IPv6DualStack=true|--feature-gates=NoSuchGate=true|--feature-gates=GracefulNodeShutdown=maybe|` +
		`--eviction-hard=memory.free<1Mi|--port=70000|` +
		`--client-ca-file=/etc/absent.crt|--kube-reserved=cpu=much|--authorization-mode=Open|` +
		`--keep-terminated-pod-volumes=true|--cloud-provider=aws|--hostname-override=other|` +
		`maxPods: many|imageGCHighThresholdPercent: 10|featureGates: {TTLAfterFinished: true}|maxParallelImagePulls: ` +
		`5|hairpinMode: loop|evictionSoft: {memory.available: 1Gi}|` +
		`cpuManagerPolicy: fastest|topologyManagerPolicy: some|containerLogMaxFiles: 1|containerLogMaxSize: ` +
		`big|tlsMinVersion: TLS9|shutdownGracePeriodCriticalPods: 10s|cpuManagerPolicy: static`
)

func TestDrawnKubelets(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	random, fatal := mathrand.New(mathrand.NewPCG(seed(t), 0)), 0
	pick := func(list string) string {
		choices := strings.Split(list, "|")
		return choices[random.IntN(len(choices))]
	}
	for i := range *kubeletDraws {
		drawn := []string{pick(likelyFine), pick(likelyFine), pick([]string{likelyFine, likelyFatal}[i%2])}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			b := newBench(t)
			var flags []string
			for _, choice := range drawn {
				var value any
				if field, text, isField := strings.Cut(choice, ": "); isField {
					require.NoError(t, yaml.Unmarshal([]byte(text), &value))
					b.SetKubelet(field, value)
				} else {
					flags = append(flags, choice)
				}
			}
			b.kubeletFlags(strings.Join(flags, " "))
			report, joined := b.diagnose(), b.join()
			if !joined.registered {
				fatal++
			}
			assert.Equal(t, joined.registered, report.Err() == nil, "%q\n%v\n%s", drawn, report.Findings, joined.log)
		})
	}
	t.Logf("%d of %d were fatal", fatal, *kubeletDraws)
}

var kubeletDraws = flag.Int("kubelets", 8, "how many kubelets, and how many of their feature gates, to draw")

func TestGateTableIsTheKubelets(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	column := slices.IndexFunc(kubelet.Releases(), func(minor int) bool { return isRelease(minor) })
	if column < 0 {
		t.Skip("the table has no column for this release")
	}
	gates, node := kubelet.Gates(), sandbox.NewNode(t)
	names := slices.Sorted(maps.Keys(gates))
	for _, i := range mathrand.New(mathrand.NewPCG(seed(t), 0)).Perm(len(names))[:min(*kubeletDraws, len(names))] {
		said := ""
		for _, value := range []string{"true", "false"} { // the flag that is out of range ends it
			out, _ := node.Command("kubelet", "--oom-score-adj=9999", "--feature-gates="+names[i]+"="+value).CombinedOutput()
			said += string(out)
		}
		letter := "o"
		for text, meaning := range map[string]string{
			"unrecognized feature gate": "-", "locked to true": "T", "locked to false": "F",
		} {
			if strings.Contains(said, text) {
				letter = meaning
			}
		}
		assert.Equal(t, letter, gates[names[i]][column:column+1], names[i])
	}
}

func TestFlagListIsTheKubelets(t *testing.T) {
	var listed []string
	help := must(cp.Run("kubelet", "--help"))(t)
	for _, m := range regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`).FindAllStringSubmatch(help, -1) {
		listed = append(listed, m[1])
		assert.Empty(t, kubelet.Settings{"--" + m[1]: {Flag: m[1]}}.Validation(kubeadm.Minor(cp.Version)))
	}
	if require.NotEmpty(t, listed); isRelease(release.Ran) {
		assert.ElementsMatch(t, listed, kubelet.Flags())
	}
}

// TestSoonerThanKubeadm is a measurement, not a check. It takes four minutes, so it runs only when asked.
func TestSoonerThanKubeadm(t *testing.T) {
	if !*waitOut {
		t.Skip("it runs with -wait-out")
	}
	if !inSandbox(t) {
		return
	}
	b := newBench(t)
	b.swapOn()
	writeJoin(t, b.node, b.Join)
	for range 3 {
		t.Log("a diagnosis:", timeUntil(t, b.node.Command("kubejoin", "diagnose", "--config", joinFile), "swap-enabled"))
	}
	marks := timeUntil(t, b.node.Command("kubejoin", "watch", "--", "kubeadm", "join", "--config", joinFile),
		"error: swap-enabled", "execution phase")
	t.Logf("watch named the cause after %s, and kubeadm gave up after %s", marks[0], marks[1])
}

// timeUntil runs a command, and returns when its output first had each of the texts.
func timeUntil(t testing.TB, cmd *exec.Cmd, texts ...string) (times []time.Duration) {
	out := must(cmd.StdoutPipe())(t)
	cmd.Stderr = cmd.Stdout
	began := time.Now()
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if len(times) < len(texts) && strings.Contains(lines.Text(), texts[len(times)]) {
			times = append(times, time.Since(began))
		}
	}
	_ = cmd.Wait()
	require.Len(t, times, len(texts))
	return times
}

// BenchmarkMachine times the diagnosis of a healthy machine, and its join with and without watch.
func BenchmarkMachine(b *testing.B) {
	if sandbox.Dir() == "" {
		folders, env := sandboxContents(b)
		sandbox.Run(b, folders, env, "-test.run=^$", "-test.bench=^BenchmarkMachine$", "-test.benchtime=9x")
		return
	}
	for _, program := range []string{"kubejoin diagnose", "kubeadm join", "kubejoin watch -- kubeadm join"} {
		var times []time.Duration
		b.Run(program, func(b *testing.B) {
			for range b.N {
				s, node := stage(b), sandbox.NewNode(b)
				writeJoin(b, node, s.Join)
				end := map[bool]string{true: "This node has joined", false: "0 errors"}[strings.HasSuffix(program, "join")]
				times = append(times, timeUntil(b, node.Command(append(strings.Fields(program), "--config", joinFile)...), end)...)
				node.StopKubelet()
				node.StopRuntime()
			}
			b.ReportMetric(float64(slices.Sorted(slices.Values(times))[len(times)/2]), "ns/op") // the median
		})
	}
}

var waitOut = flag.Bool("wait-out", false, "measure how long kubeadm waits for a kubelet that does not start")
