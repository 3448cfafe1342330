// Package logmatch turns the lines of logs into causes, for explain and for the live checks.
package logmatch

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/text/intake"
)

// MaxSize bounds the logs of one Reader together, after decompression.
const MaxSize = 256 << 20

// ErrTooLarge is the error for more than that.
var ErrTooLarge = fmt.Errorf("the log is larger than the limit of %d MiB; give the part around the join", MaxSize>>20)

// A Reader reads the logs of one join together.
type Reader struct {
	matcher *matcher
	left    allowance
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader { return &Reader{newMatcher(), allowance{bytes: MaxSize, work: baseWork}} }

// Read takes one log, which may be gzipped, and in UTF-8 or UTF-16. Findings give it the name.
func (r *Reader) Read(name string, log io.Reader) error { return r.matcher.read(name, log, &r.left) }

// Result says what the logs show.
func (r *Reader) Result() Result { return r.matcher.result() }

// Causes returns what a text that is already in memory shows.
func Causes(name, text string) []cause.Finding {
	r := NewReader()
	_ = r.Read(name, strings.NewReader(text)) // of text that cannot be read to its end, the rest counts
	return r.Result().Findings
}

// Work is bounded by the size of the input as it was given, so that a small archive cannot take long.
const baseWork, workPerByte = 40_000_000, 60

var errPacked = errors.New("it unpacks to too much for its size; unpack it first, and give the part around the join")

// An allowance is what is left of the limits. It grows with what is written to it.
type allowance struct{ bytes, work int }

func (a *allowance) Write(given []byte) (int, error) {
	a.work += workPerByte * len(given)
	return len(given), nil
}

func (m *matcher) read(name string, log io.Reader, left *allowance) error {
	if log == nil {
		return errors.New("no log was given")
	}
	r := bufio.NewReader(io.TeeReader(log, left))
	head, _ := r.Peek(8)
	var text io.Reader = r
	err := intake.RefuseArchive(head)
	isPacked := bytes.HasPrefix(head, []byte{0x1f, 0x8b})
	if isPacked {
		if text, err = gzip.NewReader(r); err != nil {
			err = fmt.Errorf("the gzip data is damaged: %w", err)
		}
	}
	if err != nil {
		return err
	}
	m.startFile(name)
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 4*maxLine), 4*maxLine)
	lines.Split(splitLines)
	var line string
	for number := 1; lines.Scan(); {
		if line = lines.Text(); number <= 2 { // a journal may begin with a heading
			m.noteEnd(line)
		}
		m.readLine(line, number)
		number += max(strings.Count(line, "\n"), min(strings.Count(line, "\r"), 1))
		if left.bytes -= len(line); left.bytes < 0 {
			return ErrTooLarge
		} else if isPacked && m.work > left.work {
			return errPacked
		}
	}
	m.noteEnd(line)
	return lines.Err()
}
