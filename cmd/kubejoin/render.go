package main

import (
	"fmt"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Select Graphic Rendition codes.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	green  = "32"
	yellow = "1;33"
)

// A page is the text form of a view.
type page struct {
	strings.Builder
	colour bool
}

func (p *page) paint(code, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) line(parts ...string) { p.WriteString(strings.Join(parts, "") + "\n") }

func render(v view, colour bool) string {
	p := &page{colour: colour}
	stateColours := map[diagnose.State]string{
		diagnose.Passed: green, diagnose.Warned: yellow, diagnose.Broke: red, diagnose.Skipped: faint,
		diagnose.NotCovered: faint,
	}
	for _, step := range v.steps {
		word, seen := string(step.State), ""
		switch step.State {
		case diagnose.Broke:
			word = "failed"
		case diagnose.Passed:
			seen = "  " + p.paint(faint, quote.Printable(evidenceFor(v.Report, step.Name)))
			step.Name = fmt.Sprintf("%-20s", step.Name)
		}
		p.line(p.paint(stateColours[step.State], fmt.Sprintf("%-11s", word)), "  ", step.Name, seen)
	}
	if len(v.steps) > 0 {
		p.line()
	}
	fixes := map[string]bool{}
	for _, f := range v.Findings {
		p.finding(f, fixes[f.Fix])
		fixes[f.Fix] = true
	}
	p.skips("Not checked:", v.Skipped)
	p.skips("Not covered:", v.NotCovered)
	p.line(strings.TrimSpace(summary(v) + " " + v.scope))
	return p.String()
}

func (p *page) skips(heading string, skips []kubejoin.Skip) {
	if len(skips) > 0 {
		p.line(p.paint(bold, heading))
		for _, skip := range folded(skips) {
			p.line("  ", quote.Printable(skip.Check), ": ", quote.Printable(skip.Reason))
		}
		p.line()
	}
}

func evidenceFor(report kubejoin.Report, step string) string {
	var seen []string
	for _, observation := range report.Checked {
		if name, _, _ := strings.Cut(observation.Check, "/"); name == step {
			seen = append(seen, observation.Saw)
		}
	}
	return strings.Join(seen, "; ")
}

// folded makes one skip of those that share a reason.
func folded(skips []kubejoin.Skip) (lines []kubejoin.Skip) {
	byReason := map[string]int{}
	for _, skip := range skips {
		if i, seen := byReason[skip.Reason]; seen {
			lines[i].Check += ", " + skip.Check
		} else {
			byReason[skip.Reason], lines = len(lines), append(lines, skip)
		}
	}
	return lines
}

func (p *page) finding(f kubejoin.Finding, fixShown bool) {
	colour := map[kubejoin.Severity]string{kubejoin.Error: red, kubejoin.Warning: yellow, kubejoin.Info: bold}[f.Severity]
	p.line(p.paint(colour, f.Severity.String()+": "+string(f.Code)))
	p.line("  where: ", quote.Printable(f.Subject))
	p.line("  what:  ", quote.Printable(f.Message))
	prose, commands, _ := strings.Cut(f.Fix, "\n")
	if fixShown && (commands != "" || len(prose) > 80) {
		prose, commands = "As above.", ""
	}
	p.line("  fix:   ", quote.Printable(prose))
	// Commands are not indented: a here-document must end at the margin.
	if commands != "" {
		p.line()
		for command := range strings.SplitSeq(commands, "\n") {
			p.line(p.paint(bold, quote.Printable(command)))
		}
	}
	p.line()
}

func summary(v view) string {
	count := func(severity kubejoin.Severity) string {
		n := 0
		for _, f := range v.Findings {
			if f.Severity == severity {
				n++
			}
		}
		if n == 1 {
			return "1 " + severity.String()
		}
		return fmt.Sprintf("%d %ss", n, severity)
	}
	switch {
	case v.Conclusive():
	case len(v.Checked) == 0 && len(v.Findings) == 0:
		return "No check could run."
	default:
		return "No verdict: too little could be checked."
	}
	return count(kubejoin.Error) + ", " + count(kubejoin.Warning) + "."
}
