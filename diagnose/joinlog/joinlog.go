// Package joinlog names the cause of a failed join from its log, offline.
//
//	report, err := joinlog.Explain(strings.NewReader(output))
//
// It reads the output of kubeadm, the kubelet, the controller manager and the
// container runtime, also inside journals, consoles, installers' errors and bug
// reports. The codes are those of package diagnose, and the first finding is the
// cause. A log that shows only a symptom gets the symptom's code, and the command
// to run next.
//
// A report without an error is no all-clear: the log may not show the fault.
// Its Checked is empty unless each kubelet in the log has registered its Node since it last started.
package joinlog

import (
	"io"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/logmatch"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// ErrTooLarge is the error for logs of more than 256 MiB together, after decompression.
var ErrTooLarge = logmatch.ErrTooLarge

// File is a log with the name that findings give it.
type File struct {
	Name string
	// Content may be gzipped, and in UTF-8 or UTF-16.
	Content io.Reader
}

// Explain reads one log as a stream. The error is for one that cannot be read.
func Explain(log io.Reader) (kubejoin.Report, error) { return ExplainFiles(File{Content: log}) }

// ExplainFiles reads the logs of one join together, such as kubeadm's and the
// kubelet's, so that a cause in one comes before its symptom in another.
func ExplainFiles(files ...File) (kubejoin.Report, error) {
	reader := logmatch.NewReader()
	for _, f := range files {
		err := reader.Read(f.Name, f.Content)
		if err != nil && f.Name != "" {
			err = quote.FileError(f.Name, err)
		}
		if err != nil {
			return kubejoin.Report{}, err
		}
	}
	return reportOf(reader.Result()), nil
}

func reportOf(result logmatch.Result) kubejoin.Report {
	var list findings.List
	for _, f := range result.Findings {
		list.Include(kubejoin.Report{Findings: []kubejoin.Finding{f.Worded(cause.Wording{InCommand: true})}})
	}
	if result.LeftOut > 0 {
		list.Skip("log/more", "%d more findings are left out", result.LeftOut)
	}
	if result.Overflowed {
		list.Skip("diagnosis", "the log has too many hosts and kinds of lines to keep them apart; give a part of it")
	}
	if result.Registered {
		list.Saw("log", "a kubelet registered its Node")
	} else if len(result.Findings) == 0 {
		list.Skip(
			"log",
			"the log shows no failure, and not that each kubelet works; give kubeadm's output with --v=5, and: "+
				"journalctl -u kubelet",
		)
	}
	return findings.Counted(list.Report())
}
