package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Select Graphic Rendition codes.
const (
	bold   = "1"
	faint  = "2"
	red    = "1;31"
	yellow = "1;33"
)

// A page is the text form of a view.
type page struct {
	strings.Builder
	colour bool
	width  int
}

func (p *page) paint(code, text string) string {
	if !p.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) line(parts ...string) { p.WriteString(strings.Join(parts, "") + "\n") }

// prose writes a text after a label, wrapped at spaces to the page's width.
func (p *page) prose(label, text string) {
	indent, row := utf8.RuneCountInString(label), ""
	for word := range strings.SplitSeq(quote.Printable(text), " ") {
		if row != "" && indent+utf8.RuneCountInString(row+word) > p.width {
			p.line(label, strings.TrimRight(row, " "))
			label, row = strings.Repeat(" ", indent), ""
		}
		row += word + " "
	}
	p.line(label, strings.TrimRight(row, " "))
}

// render puts the cause and its fix first.
func render(v view, colour bool, width int) string {
	p := &page{colour: colour, width: width}
	fixes := map[string]bool{}
	for _, f := range v.Findings {
		p.finding(f, fixes[f.Fix])
		fixes[f.Fix] = true
	}
	p.steps(v.steps)
	p.skips("Not checked:", v.Skipped)
	p.skips("Not covered:", v.NotCovered)
	p.prose("", strings.TrimSpace(summary(v)+" "+v.scope))
	if s := v.stamp; s != nil {
		p.line(p.paint(faint,
			fmt.Sprintf("kubejoin %s on %s at %s", s.Version, quote.Printable(s.Host), s.Time.Format(time.RFC3339))))
	}
	return p.String()
}

// steps lists them by their states.
func (p *page) steps(steps []diagnose.Step) {
	for _, state := range []diagnose.State{diagnose.Broke, diagnose.Warned, diagnose.Passed} {
		var names []string
		for _, step := range steps {
			if step.State == state {
				names = append(names, step.Name)
			}
		}
		if label := map[diagnose.State]string{
			diagnose.Broke:  "Failed: ",
			diagnose.Warned: "Warned: ",
			diagnose.Passed: "Passed: ",
		}; len(names) > 0 {
			p.prose(label[state], strings.Join(names, ", "))
		}
	}
	if slices.ContainsFunc(steps, func(s diagnose.Step) bool { return s.State != diagnose.Skipped }) {
		p.line()
	}
}

func (p *page) skips(heading string, skips []kubejoin.Skip) {
	if len(skips) > 0 {
		p.line(p.paint(bold, heading))
		for _, skip := range folded(skips) {
			p.prose("  ", skip.Check+": "+skip.Reason)
		}
		p.line()
	}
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
	p.prose("  where: ", f.Subject)
	p.prose("  what:  ", f.Message)
	prose, commands, _ := strings.Cut(f.Fix, "\n")
	if fixShown && (commands != "" || len(prose) > 80) {
		prose, commands = "As above.", ""
	}
	p.prose("  fix:   ", prose)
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
