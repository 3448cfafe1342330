package reader

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/joinlog"
	"github.com/kubejoin/kubejoin/internal/findings"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Log returns the reader that knows the log of a failed join, and points to the
// command that explains it. A join command in such a log is often cut or quoted, so
// it is not checked.
func Log() Reader { return &logs{} }

type logs struct{ findings.List }

func (*logs) Kinds() string { return "for a log, use kubejoin explain" }

var logLine = regexp.MustCompile(`[IWEF]\d{4} \d\d:\d\d:\d\d|\[preflight\] |(kubelet|cloud-init|systemd)\[\d+\]:`)

func (l *logs) Read(_ context.Context, f *File) (bool, error) {
	if f.Found || f.Taken || strings.HasPrefix(f.Text, "#!") || strings.HasPrefix(f.Text, "#cloud-config") ||
		f.Budget.Spend(budget.Text(len(f.Text))/4) != nil {
		return false, nil
	}
	report, _ := joinlog.Explain(strings.NewReader(f.Text)) // a string of this size cannot fail
	plainLog := !f.Mentions("kubeadm join") && logLine.MatchString(f.Text[:min(len(f.Text), 64<<10)])
	namesCause := slices.ContainsFunc(report.Findings, func(f kubejoin.Finding) bool {
		return f.Severity == kubejoin.Error && f.Code != kubejoin.CodeJoinFailed && f.Code != kubejoin.CodeNodeNotReady
	})
	if !namesCause && !plainLog && (report.Err() == nil || f.Mentions("kubeadm join") && !f.Mentions("error execution")) {
		return false, nil
	}
	name := quote.Shell(quote.Text(f.Name))
	if f.Name == Stdin {
		name = "-"
	}
	l.Skip("log", "%s is a log; run: kubejoin explain %s", quote.Text(f.Name), name)
	return true, nil
}

func (l *logs) Check(_ context.Context, list *findings.List) error {
	list.Include(l.Report())
	return nil
}
