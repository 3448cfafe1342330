//go:build conformance

package conformance

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubejoin/kubejoin/internal/testing/controlplane"
	"github.com/kubejoin/kubejoin/token"
)

func TestInstallerExample(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	for flags, says := range map[string]string{"": "", "--max-pods=-1": "kubelet-flag-invalid"} {
		t.Run(cmp.Or(says, "healthy"), func(t *testing.T) {
			b := newBench(t)
			b.kubeletFlags(flags)
			b.node.Put("/run/connection", `case $2 in version) exec "$@";; esac
exec "$@" --ignore-preflight-errors=SystemVerification`) // the sandbox has no cgroups
			// The sandbox has no network plugin either, so its Node is reported as Ready in the kubelet's stead.
			go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
				_, _ = b.Client.CoreV1().Nodes().PatchStatus(ctx, "worker-1",
					[]byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`))
			}, 50*time.Millisecond)
			tokens := func() int {
				return len(must(token.NewStore(b.Client.CoreV1().Secrets("kube-system")).List(t.Context(), nil))(t))
			}
			before, connection := tokens(), b.node.Command("sh", "/run/connection").Args
			out, err := exec.CommandContext(t.Context(), filepath.Join(cp.Bin, "installer"),
				append([]string{cp.AdminFile(), "worker-1"}, connection...)...).CombinedOutput()
			assert.Equal(t, says == "", err == nil, "%s", out)
			assert.Contains(t, string(out), says)
			assert.Equal(t, before, tokens())
		})
	}
}

// TestWatchAndABareDiagnosis follows a kubelet that passes its validation, and then exits.
func TestWatchAndABareDiagnosis(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	b := newBench(t)
	b.kubeletFlags("--system-reserved=memory=90Ti")
	writeJoin(t, b.node, b.Join)
	began := time.Now()
	require.NoError(t, b.diagnose().Err())
	t.Log("a diagnosis of the machine took", time.Since(began))

	log := writeFile(t, "watch.log", nil)
	watch := b.node.Command("sh", "-c", `exec kubejoin watch -- kubeadm join --config `+joinFile)
	watch.Stderr, began = must(os.Create(log))(t), time.Now()
	watch.Stdout = watch.Stderr
	require.NoError(t, watch.Start())
	assert.NoError(t, controlplane.Await("the cause", func() bool {
		return bytes.Contains(must(os.ReadFile(log))(t), []byte("reservation"))
	}), string(must(os.ReadFile(log))(t)))
	t.Log("watch named the cause after", time.Since(began))
	require.NoError(t, watch.Process.Signal(syscall.SIGTERM))
	require.Error(t, watch.Wait())
	// On a busy machine the kubelet may last just long enough for kubeadm, which then takes no signal any more.
	if said := string(must(os.ReadFile(log))(t)); strings.Contains(said, "This node has joined") {
		t.Log("kubeadm had succeeded; watch ended with", watch.ProcessState)
	} else {
		assert.Equal(t, 128+int(syscall.SIGTERM), watch.ProcessState.ExitCode(), said)
	}

	out, err := b.node.Command("kubejoin", "diagnose").Output()
	require.Error(t, err)
	assert.Regexp(t, `\Aerror: kubelet-not-running\n.*\n.*reservation`, string(out))
	t.Logf("%s", out)
}
