package main

import (
	"io"
	"math"
	"os"
	"strings"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// progress tells the user what a command is waiting for.
type progress struct {
	to   io.Writer
	last string
}

// show writes a line that clear removes again. Only a terminal gets it.
func (p *progress) show(line string) {
	if isTerminal(p.to) {
		p.clear()
		p.last = line
		_, _ = io.WriteString(p.to, line)
	}
}

func (p *progress) clear() {
	if p.last != "" {
		_, _ = io.WriteString(p.to, "\r"+strings.Repeat(" ", len(p.last))+"\r")
		p.last = ""
	}
}

// note writes a line that stays, unless it repeats the last.
func (p *progress) note(line string) {
	if line != p.last {
		p.last = line
		_, _ = io.WriteString(p.to, line+"\n")
	}
}

// widthOf returns the columns of a terminal. Elsewhere lines are not wrapped, so that they can be searched.
func widthOf(to io.Writer) int {
	if file, ok := to.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= 40 {
			return width
		}
	}
	return math.MaxInt
}
