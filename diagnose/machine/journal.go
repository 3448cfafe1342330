package machine

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/text/klog"
)

// A journal is the end of a unit's log, oldest first.
type journal []entry

// An entry is a line of a journal. What a component logged as JSON is given as klog's text.
type entry struct {
	// at is zero if the line has no time.
	at   time.Time
	text string
}

var entryHead = regexp.MustCompile(`\A(?:(\d+\.\d+) \S+ ([^ :]+: ))?`)

// journal reads the newest entries of a unit. It does not give journalctl a time, since before systemd 254
// -n then keeps the oldest.
func (x *examination) journal(unit string) (journal, error) {
	out, err := x.run("", "journalctl", "-u", unit, "--no-pager", "-n", "2000", "-o", "short-unix")
	var entries journal
	var at time.Time
	for line := range strings.Lines(out.Stdout) {
		head := entryHead.FindStringSubmatch(line)
		if seconds, err := strconv.ParseFloat(head[1], 64); err == nil {
			at = time.UnixMilli(int64(seconds * 1000))
		}
		message := line[len(head[0]):]
		if text, isJSON := klog.FromJSON(message); isJSON {
			message = text + "\n"
		}
		if head[2] != "" { // in the form of journalctl's usual output
			message = at.UTC().Format(time.Stamp) + " localhost " + head[2] + message
		}
		if !klog.IsFlagDump(message) {
			entries = append(entries, entry{at, message})
		}
	}
	return entries, err
}

// within returns the lines that are no older than a time.
func (j journal) within(age time.Duration) string {
	var text strings.Builder
	for _, e := range j {
		if e.at.IsZero() || time.Since(e.at) <= age {
			text.WriteString(e.text)
		}
	}
	return text.String()
}

// readJournal leaves out the time before a join, in which the kubelet fails over and over for want of its
// configuration.
func (x *examination) readJournal() {
	state, began := &x.facts.State, time.Now()
	if !state.Configured {
		return
	}
	var err error
	x.kubeletLog, err = x.journal("kubelet")
	state.Journal = fact.Of(latestStart(x.kubeletLog.within(state.Age+time.Since(began)+time.Second/2)), err)
}

var (
	kubeletProcess = regexp.MustCompile(`kubelet\[(\d+)\]:|[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +(\d+) `)
	cameFar        = regexp.MustCompile(`command failed|panic: |Failed to (start|listen)|SyncLoop|` +
		`Successfully registered|previously registered|Starting Kubelet Plugin Manager|Error syncing pod`)
)

// latestStart returns the lines of the last kubelet process. If that has not come far enough to have
// failed or not, they begin with the one before.
func latestStart(journal string) string {
	before, start, offset, process := 0, 0, 0, ""
	for l := range strings.Lines(journal) {
		if m := kubeletProcess.FindStringSubmatch(l); m != nil && m[1]+m[2] != process {
			before, start, process = start, offset, m[1]+m[2]
		}
		offset += len(l)
	}
	if !cameFar.MatchString(journal[start:]) {
		start = before
	}
	return journal[start:]
}
