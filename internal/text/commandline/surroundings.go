package commandline

import (
	"regexp"
	"slices"
	"strings"
)

// indentOf returns the spaces that begin a text, or -1 if its first line is empty.
func indentOf(text string) int {
	rest := strings.TrimLeft(text, " ")
	if rest == "" || rest[0] == '\n' {
		return -1
	}
	return len(text) - len(rest)
}

var (
	// foldingKey is a YAML key whose text, on the lines below, is read as one line.
	foldingKey = regexp.MustCompile(`\A( *(?:- )?)(?:[\w.]*command: *\|[-+]?|(?:[\w.]+: *)?>[-+]?|[\w.]+:) *\n\z`)
	// keyOnTheLine is a task's key whose plain text begins on its own line.
	keyOnTheLine = regexp.MustCompile(`\A( +|\s*- )[\w.]*(?:command|shell|cmd|raw): +[^|>]`)
)

// foldedIndent returns from which indentation the lines after a command belong to
// it, or zero. above is the text before its line, and before the start of that line.
func foldedIndent(above, before string) int {
	if m := keyOnTheLine.FindStringSubmatch(before); m != nil {
		return len(m[1]) + 1
	}
	own := indentOf(before)
	for _, line := range slices.Backward(slices.Collect(strings.Lines(above))) {
		if indent := indentOf(line); indent >= 0 && indent < own {
			if foldingKey.MatchString(line) && strings.Contains(above, "- ") &&
				!strings.HasPrefix(strings.TrimSpace(before), "- ") {
				return own
			}
			break
		}
	}
	return 0
}

// sharedPrefix returns the length of the log's prefix on a line: the whole words that
// it shares with the command's first line, whatever their numbers.
func sharedPrefix(first, next string) (length int) {
	const digits, shortest = "0123456789", 6
	for rest := next; first != "" && rest != ""; {
		a, b := strings.TrimLeft(first, digits), strings.TrimLeft(rest, digits)
		switch {
		case len(a) < len(first) && len(b) < len(rest):
			first, rest = a, b
		case first[0] != rest[0]:
			first = ""
		default:
			if first, rest = first[1:], rest[1:]; next[len(next)-len(rest)-1] == ' ' {
				length = len(next) - len(rest)
			}
		}
	}
	if len(strings.TrimSpace(next[:length])) < shortest {
		return 0
	}
	return length
}
