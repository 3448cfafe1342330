package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
)

func TestTheWholePage(t *testing.T) {
	long := kubejoin.Finding{Code: "a", Severity: kubejoin.Error, Subject: "here", Message: "it fails",
		Fix: "Do it:\ndo it"}
	short := kubejoin.Finding{Code: "b", Severity: kubejoin.Warning, Subject: "there", Message: "it may", Fix: "Look."}
	assert.Equal(t, `error: a
  where: here
  what:  it fails
  fix:   Do it:

do it

error: a
  where: here
  what:  it fails
  fix:   As above.

`+strings.Repeat("warning: b\n  where: there\n  what:  it may\n  fix:   Look.\n\n", 2)+`Failed: two
Passed: one

Not checked:
  c, d: no answer

Not covered:
  e: no flag

2 errors, 2 warnings. That is all.
`, render(view{scope: "That is all.", Report: kubejoin.Report{Findings: []kubejoin.Finding{long, long, short, short},
		Skipped:    []kubejoin.Skip{{Check: "c", Reason: "no answer"}, {Check: "d", Reason: "no answer"}},
		NotCovered: []kubejoin.Skip{{Check: "e", Reason: "no flag"}},
	}, steps: []diagnose.Step{{Name: "one", State: diagnose.Passed}, {Name: "two", State: diagnose.Broke}}}, false, 80))

	assert.Equal(t, "No check could run.\n", render(view{steps: []diagnose.Step{{State: diagnose.Skipped}}}, false, 80))
	for _, report := range []kubejoin.Report{{Findings: []kubejoin.Finding{short}},
		{Checked: []kubejoin.Observation{{}}, Skipped: []kubejoin.Skip{{Check: "diagnosis"}}}} {
		assert.Contains(t, summary(view{Report: report}), "No verdict")
	}
}

func TestWatchSaysEachThingOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		w := &watcher{output: &output{format: formatText}, to: &out, said: map[string]bool{}}
		for second := range 45 {
			w.progress(map[bool]string{true: "a", false: "b"}[second < 38])
			<-time.After(time.Second)
		}
		assert.Equal(t, "kubejoin: waiting for a, since 5s\nkubejoin: waiting for a, since 35s\n"+
			"kubejoin: waiting for b, since 5s\n", out.String())
		for _, subject := range []string{"a", "a", "b"} {
			w.say(kubejoin.Report{Findings: []kubejoin.Finding{{Severity: kubejoin.Error, Subject: subject}}})
		}
		assert.Equal(t, 2, strings.Count(out.String(), "1 error"))
	})
}

func TestProgressIsOnlyForATerminalAndNotesAreNotRepeated(t *testing.T) {
	var out strings.Builder
	p := &progress{to: &out}
	p.show("a")
	p.clear()
	for _, line := range []string{"b", "b", "c"} {
		p.note(line)
	}
	assert.Equal(t, "b\nc\n", out.String())
}

func TestATokenIDIsTakenOnlyByAnAdmin(t *testing.T) {
	for line, want := range map[string]string{
		"--token abcdef a": "-- -- a", "--discovery-token abcdef.****": "-- --", "a --token=abcdef": "a --", "abcdef": "--",
		"-- abcdef": "-- --", "--node-name abcdef": "--node-name abcdef",
	} {
		for kubeconfig, want := range map[string]string{"a": want, "": line} {
			d, args := &diagnosis{kubeconfig: kubeconfig}, strings.Fields(line)
			d.takeTokenID(args)
			assert.Equal(t, want, strings.Join(args, " "))
			assert.Equal(t, want != line, d.TokenID == "abcdef", line)
		}
	}
}
