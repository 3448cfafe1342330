package main

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/discoverytest"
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

func TestProseIsWrappedAndCommandsAreNot(t *testing.T) {
	long := strings.Repeat("word ", 30)
	text := render(
		view{Report: kubejoin.Report{Findings: []kubejoin.Finding{{Message: long, Fix: long + "\necho " + long}}}}, false, 60)
	for line := range strings.Lines(text) {
		assert.Equal(t, strings.HasPrefix(line, "echo"), len(line) > 61, line)
	}
}
