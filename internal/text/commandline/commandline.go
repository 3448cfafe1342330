// Package commandline finds kubeadm's commands in scripts, playbooks, logs and pasted
// text, and splits them into words and flags.
package commandline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kubejoin/kubejoin/internal/text/budget"
)

// Limits on a text. A real command has some 200 bytes.
const (
	MaxSize     = 16 << 10
	MaxCommands = 100
)

// A Word is an argument without its quotation marks, and its place.
type Word struct{ Text, At string }

// Damage is a reason why a shell would not pass on the words that were meant.
type Damage struct{ At, Message string }

// A Command is what follows the verb.
type Command struct {
	Line   int
	Words  []Word
	Damage []Damage
	// CutOff and BadDashes name two kinds of damage that explain other faults.
	CutOff, BadDashes bool
	// Commented says that its line begins with #, which is also root's prompt.
	Commented bool
	// StartsLine says that nothing but sudo stands before it, and InScript that this is in a shell script.
	// Its words are then no prose.
	StartsLine, InScript bool
}

// A Verb is one of kubeadm's commands.
type Verb struct {
	name  string
	start *regexp.Regexp
}

// The verbs that are read.
var (
	Init = newVerb("init")
	Join = newVerb("join")
)

func newVerb(name string) Verb {
	const gap = `(?:[\s\p{Zs}\\\x{200b}])+`
	return Verb{name, regexp.MustCompile(`(kubeadm(?:\.exe)?["']?)(?:` + gap + `-\S+(?:` + gap + `\d+)?)*` + gap +
		name + `(?:[\s\p{Zs}\\]|\z)`)}
}

// ofAnsible is an option that Ansible's command and shell take out of the line.
var ofAnsible = regexp.MustCompile(`\A(chdir|creates|removes|executable|warn)=`)

// TooMany returns the error for more than MaxCommands.
func (v Verb) TooMany() error {
	return fmt.Errorf("the text has more than the limit of %d %s commands", MaxCommands, v.name)
}

// Find returns each mention of the verb in a text, also those in prose. place words a line and a column.
func (v Verb) Find(text string, b *budget.Budget, place func(line, column int) string) ([]Command, error) {
	if !strings.Contains(text, "kubeadm") || !strings.Contains(text, v.name) {
		return nil, nil
	}
	matches := v.start.FindAllStringSubmatchIndex(text, MaxCommands+1)
	if len(matches) > MaxCommands {
		return nil, v.TooMany()
	}
	var commands []Command
	line, lineStart, counted := 1, 0, 0
	for i, m := range matches {
		passed := text[counted:m[3]]
		if n := strings.Count(passed, "\n"); n > 0 {
			line, lineStart = line+n, counted+strings.LastIndexByte(passed, '\n')+1
		}
		counted = m[3]
		if before := text[max(lineStart, m[3]-1024):m[3]]; strings.LastIndex(before, "{{") > strings.LastIndex(before, "}}") {
			continue // a string or a pattern in a template's expression
		}
		end := len(text)
		if i+1 < len(matches) {
			end = matches[i+1][0]
		}
		l := &lexer{
			rest: text[m[3]:min(end, m[3]+MaxSize)], place: place, before: text[max(lineStart, m[3]-256):m[3]],
			line: line, column: 1 + utf8.RuneCountInString(text[lineStart:m[3]]),
		}
		l.fold = foldedIndent(text[max(0, lineStart-1024):lineStart], l.before)
		size := len(l.rest)
		c := l.run()
		if err := b.Spend(budget.Wrapping + size - len(l.rest) + 4*len(c.Words)); err != nil {
			return nil, err
		}
		if end-m[3] > MaxSize && l.rest == "" {
			return nil, fmt.Errorf("the command on line %d is longer than the limit of %d KiB", line, MaxSize>>10)
		}
		c.Words = c.Words[1+slices.IndexFunc(c.Words, func(w Word) bool { return w.Text == v.name }):]
		c.Words = slices.DeleteFunc(c.Words, func(w Word) bool { return ofAnsible.MatchString(w.Text) })
		c.Line, c.Commented = line, strings.HasPrefix(strings.TrimSpace(l.before), "#")
		c.StartsLine = commandPosition.MatchString(l.before)
		c.InScript = c.StartsLine && strings.HasPrefix(text, "#!") && !strings.Contains(text[:m[0]], "<<")
		for i, word := range c.Words {
			c.Words[i].Text = withLiterals(word.Text, text, m[0])
		}
		commands = append(commands, c)
	}
	return commands, nil
}

// Split reads a text that is only arguments, all at one place.
func Split(text, at string) Command {
	return (&lexer{rest: text, place: func(int, int) string { return at }}).run()
}
