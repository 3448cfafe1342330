// Package quote makes text from a server or a file safe to show: free of
// terminal controls, bounded, and without anything shaped like a secret.
package quote

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxText  = 600
	maxValue = 120
)

var shellSafe = regexp.MustCompile(`\A[A-Za-z0-9_@%+=:,./-]+\z`)

// Text returns s redacted, shortened and on one line, with unprintable
// characters escaped. It adds no quotation marks.
func Text(s string) string { return Printable(shorten(s, maxText)) }

// Value returns s redacted, shortened and in double quotes.
func Value(s string) string { return strconv.Quote(shorten(s, maxValue)) }

// Printable escapes the unprintable characters of s and changes nothing else.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

func shorten(s string, limit int) string {
	// Cut generously before redacting, so that the cost is bounded and the
	// final cut cannot leave the front of a secret unrecognised.
	cut := len(s) > 8*limit
	if cut {
		s = s[:8*limit]
	}
	s = Redact(s)
	if cut {
		limit = min(limit, max(0, len(s)-64))
	} else if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "..."
}

// Shell returns s as one word of a POSIX shell command.
func Shell(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// List joins up to ten items with commas and counts the rest.
func List(items []string) string {
	const most = 10
	if len(items) == 0 {
		return "none"
	}
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Error returns err with its text passed through [Text] and with each of the
// given secrets masked. errors.Is and errors.As see through it.
func Error(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	return &quotedError{text: Text(Redact(err.Error(), secrets...)), cause: func() error { return err }}
}

// FileError puts a file's name before an error, in place of the operation and
// the path that package os adds.
func FileError(name string, err error) error {
	if pathErr := new(*fs.PathError); errors.As(err, pathErr) {
		err = (*pathErr).Err
	}
	return fmt.Errorf("%s: %w", Text(name), err)
}

type quotedError struct {
	text  string
	cause func() error // a function, so that no printing verb reaches the original text
}

func (e *quotedError) Error() string { return e.text }
func (e *quotedError) Unwrap() error { return e.cause() }

// A name has no digit and no dot, and is not as long as a token's secret.
var plainName = regexp.MustCompile(`\A([A-Za-z]{1,15}|[A-Za-z-]*[A-Z-][A-Za-z-]*)\z`)

// Name returns a flag's or a key's name in double quotes, unless it could be a stray secret.
func Name(s string) string {
	if len(s) > 48 || !plainName.MatchString(s) {
		return "(not shown)"
	}
	return Value(s)
}
