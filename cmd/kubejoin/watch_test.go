package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/rbac"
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

func TestWhichCommandsMakeANode(t *testing.T) {
	file := filepath.Join(t.TempDir(), "init.yaml")
	require.NoError(t, os.WriteFile(file, []byte("kind: ClusterConfiguration\n---\ndryRun: true\n"), 0o600))
	for line, want := range map[string]bool{
		"join": true, "join --dry-run=false": true, "join --node-name h": true,
		"join --dry-run": false, "join --dry-run=true": false, "join -h": false, "init --help": false,
		"join phase preflight": false, "init --config FILE": false, "init --config=FILE": false,
	} {
		t.Run(line, func(t *testing.T) {
			assert.Equal(t, want, makesNode(strings.Fields("kubeadm "+strings.Replace(line, "FILE", file, 1))))
		})
	}
}

func TestRemoteCarriesItsWholeQuestion(t *testing.T) {
	run := func(_ context.Context, argv []string, stdin []byte) (stdout, stderr []byte, exit int, err error) {
		o := invoke(t, string(stdin), argv[1:]...)
		return []byte("Welcome {back}\n{\"release\": 1}\n" + o.stdout + "Connection closed {\n"), nil, o.status, nil
	}
	readsPods := []rbac.Expectation{{Name: "pods", Actions: []rbac.Action{{Verb: "list", Resource: "pods"}}}}
	for name, row := range map[string]struct {
		fault  discoverytest.Fault
		config diagnose.Config
		says   string
	}{
		"Expectations": {config: diagnose.Config{Expectations: readsPods}, says: "permission-missing"},
		"CAData":       {config: diagnose.Config{CAData: discoverytest.New(t).CAData()}, says: "ca-pin-mismatch"},
		"ClusterAPI":   {discoverytest.TokenUnknown, diagnose.Config{ClusterAPI: true}, "Delete the Machine"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := discoverytest.New(t)
			if row.fault != "" {
				require.NoError(t, cluster.Break(row.fault))
			}
			row.config.Join, row.config.WithoutKubeadm = cluster.Params(), true
			report, err := diagnose.Remote(t.Context(), run, row.config)
			require.NoError(t, err)
			require.Error(t, report.Err())
			assert.Contains(t, string(report.Findings[0].Code)+report.Findings[0].Fix, row.says)
		})
	}

	_, err := diagnose.Remote(t.Context(), run, diagnose.Config{Groups: []string{"system:bootstrappers:a"}})
	require.ErrorContains(t, err, "Groups")
	_, err = diagnose.Remote(t.Context(), func(context.Context, []string, []byte) ([]byte, []byte, int, error) {
		return nil, []byte("ssh: connect to host a port 22: Connection refused"), 255, nil
	}, diagnose.Config{})
	require.ErrorContains(t, err, "Connection refused")
	assert.NotContains(t, err.Error(), "installed")
}
