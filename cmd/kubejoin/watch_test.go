package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
)

func TestWatch(t *testing.T) {
	for name, c := range map[string]struct {
		script, stderr string
		faults         []discoverytest.Fault
		want           error
	}{
		"a failure keeps its status": {script: "cat; exit 7", want: exit(7)},
		"and gets its cause": {script: "cat; exit 1", want: exit(1),
			faults: []discoverytest.Fault{discoverytest.SwapOn}, stderr: "error: swap-enabled"},
		"a signal":                 {script: "cat; kill $$", want: exit(143)},
		"a success without a Node": {script: "cat", want: exitFound, stderr: "error: node-not-registered"},
	} {
		var stdout, stderr bytes.Buffer
		cmd := newRoot()
		cmd.SetContext(t.Context())
		cmd.SetIn(strings.NewReader("passed through"))
		cmd.SetOut(&stdout)
		cmd.SetErr(&stderr)
		w := &watcher{
			output:  &output{format: formatText},
			machine: discoverytest.Machine(c.faults...),
			timeout: time.Millisecond,
		}
		assert.Equal(t, c.want, w.run(cmd, []string{"/bin/sh", "-c", "PATH=/bin:/usr/bin; " + c.script}), name)
		assert.Equal(t, "passed through", stdout.String(), name)
		assert.Contains(t, stderr.String(), c.stderr, name)
	}
}

func TestWatchKnowsTheJoinOfItsCommand(t *testing.T) {
	params := discoverytest.New(t).Params()
	config, err := params.JoinConfiguration(joinconfig.V1beta4)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "join.yaml")
	require.NoError(t, os.WriteFile(file, config, 0o600))
	for line, want := range map[string]string{
		"kubeadm join --config " + file: params.Endpoint, "kubeadm init --config " + file: "",
		"sudo kubeadm join cp:6443 --discovery-token-unsafe-skip-ca-verification --token " + params.Token.Reveal(): "cp:6443",
		"kubeadm join --config /dev/stdin": "", "kubeadm join cp:6443 --token malformed": "",
	} {
		assert.Equal(t, want, joinOf(t.Context(), strings.Fields(line)).Endpoint)
	}
}

func TestProseIsWrappedAndCommandsAreNot(t *testing.T) {
	long := strings.Repeat("word ", 30)
	text := render(
		view{Report: kubejoin.Report{Findings: []kubejoin.Finding{{Message: long, Fix: long + "\necho " + long}}}}, false, 60)
	for line := range strings.Lines(text) {
		assert.Equal(t, strings.HasPrefix(line, "echo"), len(line) > 61, line)
	}
}
