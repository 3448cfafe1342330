//go:build conformance

package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

// buildReleases returns the command of each release, built from its commit.
func buildReleases(t *testing.T) []string {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `while read -r name commit; do
		mkdir "$0/$commit"; git archive "$commit" | tar -x -C "$0/$commit"
		go -C "$0/$commit" build -o "$0/$name" ./cmd/kubejoin
	done <.ci/api/releases.txt`, dir)
	cmd.Dir = root
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return must(filepath.Glob(dir + "/v*"))(t)
}

// What exited with 0 on a healthy cluster in any release still does.
func TestReleasedGatesStillPass(t *testing.T) {
	if sandbox.Dir() == "" {
		folders, env := sandboxContents(t)
		folders["releases"] = buildReleases(t)
		sandbox.Enter(t, folders, env...)
		return
	}
	b := newBench(t)
	b.Join.IgnorePreflightErrors = []string{"SystemVerification"}
	b.node.Put("/run/admin.conf", string(must(os.ReadFile(adminFile(t, b.Stage)))(t)))
	status := func(program string, args []string) int {
		cmd := b.node.Command(append([]string{program, "diagnose"}, args...)...)
		out, _ := cmd.CombinedOutput()
		if filepath.Base(program) == "kubejoin" && cmd.ProcessState.ExitCode() != 0 {
			t.Logf("%s", out)
		}
		return cmd.ProcessState.ExitCode()
	}
	join, admin := joinArgs(t, b.Join), []string{"--kubeconfig", "/run/admin.conf"}
	releases, passed := must(filepath.Glob(sandbox.Dir()+"/releases/*"))(t), 0
	require.GreaterOrEqual(t, len(releases), 2)
	for _, view := range [][]string{join, admin, slices.Concat(join, admin)} {
		for _, flags := range []string{"", "--machine=false", "--machine", "--rehearse"} {
			for _, strict := range []string{"", "--strict"} {
				args := slices.Concat(view, strings.Fields(flags+" "+strict))
				if slices.ContainsFunc(releases, func(release string) bool { return status(release, args) == 0 }) {
					passed++
					assert.Zero(t, status("kubejoin", args), "%s %s", flags, strict)
				}
			}
		}
	}
	assert.Greater(t, passed, 12)
}
