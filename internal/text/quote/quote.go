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
	mask     = "****************"
)

var (
	// A token, also with a secret that is somewhat damaged or glued to its flag.
	tokenShape = regexp.MustCompile(`(?i)[a-z0-9]{6}\.([a-z0-9]{14,})`)
	// A certificate key, or most of one. A pin has its prefix and stays.
	keyShape = regexp.MustCompile(`(?i)(sha256:)?[0-9a-f]{48,}`)
	pemKey   = regexp.MustCompile(`(?s)PRIVATE KEY-----.*`)
	userInfo = regexp.MustCompile(`://[^/\s]*@`)
	// The long words that follow a dot in field paths and in Kubernetes' messages.
	knownWord = regexp.MustCompile(
		`(?i)\A(certificatesigningrequests|admissionregistration|kubeadmconfigspec|controllermanager(args)?|` +
			`nodecidrmasksize(ipv6)?|internaladdress|kubeletconfiguration|kubeproxyconfiguration)\z`)
	nextLabel = regexp.MustCompile(`\A\.[A-Za-z]`)
	shellSafe = regexp.MustCompile(`\A[A-Za-z0-9_@%+=:,./-]+\z`)
)

// Redact masks whatever has the shape of a token secret, a certificate key, a
// private key or a URL's password.
func Redact(s string) string {
	s = pemKey.ReplaceAllLiteralString(s, "PRIVATE KEY-----"+mask)
	s = userInfo.ReplaceAllLiteralString(s, "://****@")
	s = keyShape.ReplaceAllStringFunc(s, func(m string) string {
		if strings.Contains(m, ":") {
			return m
		}
		return mask
	})
	var b strings.Builder
	done := 0
	for _, m := range tokenShape.FindAllStringSubmatchIndex(s, -1) {
		if from, to := m[2], m[3]; !isName(s[from:to], s[to:]) {
			b.WriteString(s[done:from] + mask)
			done = to
		}
	}
	return b.String() + s[done:]
}

// isName reports whether a word in the place of a token's secret is a known
// field, or a label inside a host name: letters only, and not of a secret's length.
func isName(word, rest string) bool {
	return knownWord.MatchString(word) || len(word) != len(mask) && !strings.ContainsAny(word, "0123456789") &&
		nextLabel.MatchString(rest)
}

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
	text := err.Error()
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, mask)
		}
	}
	return &quotedError{text: Text(text), cause: func() error { return err }}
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
