package commandline

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A shell parser would stop at damage, or read it as the shell does. This lexer
// names it, and goes on to read what was meant.

type lexer struct {
	Command
	rest         string
	line, column int
	place        func(line, column int) string
	// before is what precedes the command on its line.
	before string
	// fold is the indentation from which a line continues the command, as in YAML's folded text, or zero.
	fold int

	current  *strings.Builder
	start    string
	reported []string
}

const (
	dashes       = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
	singleQuotes = "‘’‚"
	doubleQuotes = "“”„«»"
	invisible    = "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060"
)

var (
	flagFollows = regexp.MustCompile(`\A[\s\p{Zs}]*(--|[` + dashes +
		`]-?)(token|discovery|control-plane|certificate|tls-boot|node-name|pod-network|service-cidr|apiserver-|upload-certs)`)
	continuation = regexp.MustCompile("\\A[\\\\`]([ \t\u00a0]*)(\n|\\z)")
	secondPrompt = regexp.MustCompile(`\A[ \t]*(>+|#) `)
	manualValue  = regexp.MustCompile(`\A<[A-Za-z][^<>\n]{0,60}>`)
	// escapedGap is a continued line or a tab in a JSON string, or in a list of them.
	escapedGap     = regexp.MustCompile(`\A(\\\\(\\r)?\\n|\\\\",\s*"|\\t)`)
	jinjaStatement = regexp.MustCompile(`\A\{%[^\n]{0,300}?%\}`)
	colour         = regexp.MustCompile(`\A\x1b\[[0-9;]*[mK]`)
)

func (l *lexer) here() string { return l.place(l.line, l.column) }

func (l *lexer) advance(bytes int) {
	for _, r := range l.rest[:bytes] {
		if l.column++; r == '\n' {
			l.line, l.column = l.line+1, 1
		}
	}
	l.rest = l.rest[bytes:]
}

// damage records each kind once.
func (l *lexer) damage(message string) {
	if !slices.Contains(l.reported, message) {
		l.reported = append(l.reported, message)
		l.Damage = append(l.Damage, Damage{l.here(), message})
	}
}

func (l *lexer) write(s string) {
	if l.current == nil {
		l.current, l.start = &strings.Builder{}, l.here()
	}
	l.current.WriteString(s)
}

func (l *lexer) endWord() {
	if l.current != nil {
		l.Words, l.current = append(l.Words, Word{l.current.String(), l.start}), nil
	}
}

// run reads to the end of the command.
func (l *lexer) run() Command {
	for l.rest != "" && l.step() {
	}
	l.endWord()
	return l.Command
}

func (l *lexer) step() (more bool) {
	r, size := utf8.DecodeRuneInString(l.rest)
	switch {
	case r == '\\' && strings.Contains(l.before, `"`) && escapedGap.MatchString(l.rest):
		size = len(escapedGap.FindString(l.rest))
		l.endWord()
	case strings.HasPrefix(l.rest, `\n`) && strings.Contains(l.before, `"`):
		return false
	case r == '\\' || r == '`':
		return l.backslash(r)
	case r == '\n' && l.fold > 0 && indentOf(l.rest[1:]) >= l.fold:
		l.endWord()
	case r == '\n':
		if !flagFollows.MatchString(l.rest) {
			return false
		}
		l.damage(`the line does not end in \, so the shell ends the command before the flags that follow`)
		l.endWord()
	case r == ' ' || r == '\t':
		l.endWord()
	case unicode.IsSpace(r), strings.ContainsRune(invisible+dashes, r):
		l.typographic(r)
	case r == '"' || r == '\'' || strings.ContainsRune(singleQuotes+doubleQuotes, r):
		return l.quoted(r, size)
	case r == '\x1b' && colour.MatchString(l.rest):
		size = len(colour.FindString(l.rest))
	case l.startsExpansion(r):
		size = l.expansion()
	case strings.ContainsRune(";&|<>)", r), r == '#' && l.current == nil:
		if r == '>' && l.current != nil && l.current.Len() == 1 { // the 2 of 2>
			l.current = nil
		}
		return false
	default:
		l.write(string(r))
	}
	l.advance(size)
	return true
}

// template returns the length of the {{ x }}, ${x}, #{x} or <x> that comes next, or zero.
func (l *lexer) template() int {
	near, _, _ := strings.Cut(l.rest[:min(len(l.rest), 512)], "\n")
	for open, end := range map[string]string{"{{": "}}", "${": "}", "#{": "}"} {
		if inside, _, closed := strings.Cut(near, end); closed && strings.HasPrefix(near, open) {
			return len(inside) + len(end)
		}
	}
	return len(manualValue.FindString(near))
}

// substitution returns the length of the $(...) that s begins with.
func substitution(s string) int {
	depth := 0
	for i, r := range s {
		switch r {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

// backslash also reads PowerShell's continuation mark, the backtick.
func (l *lexer) backslash(mark rune) (more bool) {
	m := continuation.FindStringSubmatch(l.rest)
	switch {
	case mark == '`' && (m == nil || l.current != nil || strings.Count(l.before, "`")%2 == 1):
		end := strings.IndexAny(l.rest[1:], "`\n")
		if end < 0 || l.rest[1+end] != '`' || strings.Count(l.before, "`")%2 == 1 {
			return false
		}
		l.write("$(...)")
		l.advance(end + 2)
		return true
	case m == nil:
		r, size := utf8.DecodeRuneInString(l.rest[1:])
		if unicode.IsSpace(r) && l.current == nil {
			l.damage(`a \ stands in the middle of a line, as when two lines are joined; the shell would glue a space to the ` +
				`next word`)
		} else if r != '"' || strings.Count(l.before, `"`)%2 == 0 { // else it belongs to the enclosing string
			l.write(string(r))
		}
		l.advance(1 + size)
		return true
	}
	next, _, _ := strings.Cut(l.rest[len(m[0]):], "\n")
	if strings.TrimSpace(next) == "" || strings.HasPrefix(next, "```") {
		if !flagFollows.MatchString(l.rest[len(m[0]):]) {
			l.CutOff = true
			l.damage(`the command is cut off after a \`)
			return false
		}
		l.damage(`an empty line follows a \, so the shell ends the command there`)
		l.endWord()
		l.advance(len(l.rest) - len(strings.TrimLeft(l.rest[1:], " \t\n\u00a0")))
		return true
	}
	if m[1] != "" {
		l.damage(`a space follows the \, so the shell ends the command at this line`)
	}
	l.advance(len(m[0]))
	l.advance(sharedPrefix(l.before, l.rest))
	l.advance(len(secondPrompt.FindString(l.rest)))
	return true
}

func (l *lexer) quoted(open rune, size int) (more bool) {
	after := l.rest[size:]
	closers := string(open)
	if open >= utf8.RuneSelf {
		if closers = singleQuotes + "'"; strings.ContainsRune(doubleQuotes, open) {
			closers = doubleQuotes + `"`
		}
	}
	opened := 0
	for _, r := range l.before {
		if strings.ContainsRune(closers, r) {
			opened++
		}
	}
	if opened%2 == 1 && (after == "" || strings.ContainsAny(after[:1], " \t\n,.:;)]}")) {
		return false // it closes a string that holds the whole command
	}
	if open >= utf8.RuneSelf {
		l.damage(fmt.Sprintf("a typographic quotation mark (%U) stands for a plain one; kubeadm would take it as part of "+
			"the value", open))
	}
	end := closing(after, closers, open == '"')
	if end < 0 {
		l.damage("a quotation mark is never closed")
		l.advance(size)
		return true
	}
	l.write(after[:end])
	_, closerSize := utf8.DecodeRuneInString(after[end:])
	l.advance(size + end + closerSize)
	return true
}

// closing finds the end of a quoted string on the same line. Double quotes may
// hold a command substitution with quotes and lines of its own.
func closing(s, closers string, expands bool) int {
	for i := 0; i < len(s) && s[i] != '\n'; {
		r, size := utf8.DecodeRuneInString(s[i:])
		if strings.ContainsRune(closers, r) {
			return i
		}
		if expands && strings.HasPrefix(s[i:], "$(") {
			size = substitution(s[i:])
		}
		i += size
	}
	return -1
}

// typographic takes a character that a word processor or a web page has put in place of a plain one.
func (l *lexer) typographic(r rune) {
	switch {
	case unicode.IsSpace(r):
		l.damage(fmt.Sprintf("a non-breaking or other special space (%U) stands for a plain one; "+
			"kubeadm would take it as part of a word", r))
		l.endWord()
	case strings.ContainsRune(invisible, r):
		l.damage(fmt.Sprintf("there is an invisible character (%U), which kubeadm would take as part of a word", r))
	default:
		l.damage(fmt.Sprintf("a typographic dash (%U) stands for hyphens; kubeadm would not see the flag", r))
		l.BadDashes = true
		l.write("-")
	}
}

func (l *lexer) startsExpansion(r rune) bool {
	return strings.HasPrefix(l.rest, "$(") || jinjaStatement.MatchString(l.rest) ||
		strings.ContainsRune("{$#<", r) && l.template() > 0
}

// expansion takes what a shell or a template would fill in, and returns its size.
func (l *lexer) expansion() (size int) {
	switch {
	case strings.HasPrefix(l.rest, "$("):
		l.write("$(...)")
		return substitution(l.rest)
	case jinjaStatement.MatchString(l.rest):
		l.endWord()
		l.write("{%")
		l.endWord()
		return len(jinjaStatement.FindString(l.rest))
	}
	size = l.template()
	l.write(l.rest[:size])
	return size
}
