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
	// left is how many more bytes may be read.
	left int64
}

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader { return &Reader{newMatcher(), MaxSize} }

// Read takes one log, which may be gzipped, and in UTF-8 or UTF-16. Findings give it the name.
func (r *Reader) Read(name string, log io.Reader) error {
	text, err := r.unpack(log)
	if err != nil {
		return err
	}
	r.matcher.startFile(name)
	lines := bufio.NewScanner(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 4*maxLine), 4*maxLine)
	lines.Split(splitLines)
	for number := 1; lines.Scan(); {
		line := lines.Text()
		r.left -= int64(len(line))
		if r.left < 0 {
			return ErrTooLarge
		}
		r.matcher.readLine(line, number)
		number += max(strings.Count(line, "\n"), min(strings.Count(line, "\r"), 1))
	}
	return lines.Err()
}

// Result says what the logs show.
func (r *Reader) Result() Result { return r.matcher.result() }

// Causes returns what a text that is already in memory shows.
func Causes(name, text string) []cause.Finding {
	r := NewReader()
	_ = r.Read(name, strings.NewReader(text)) // of text that cannot be read to its end, the rest counts
	return r.Result().Findings
}

// unpack returns the text of a log. The start of an archive is measured first, which takes a fraction of
// the time of reading it. So a small one that unpacks to too much is refused quickly.
func (r *Reader) unpack(log io.Reader) (io.Reader, error) {
	const measured = 1 << 20
	if log == nil {
		return nil, errors.New("no log was given")
	}
	buffered := bufio.NewReader(log)
	head, _ := buffered.Peek(8)
	if !bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		return buffered, intake.RefuseArchive(head)
	}
	buffered = bufio.NewReaderSize(buffered, measured)
	start, _ := buffered.Peek(measured) // an error comes again below
	if trial, err := gzip.NewReader(bytes.NewReader(start)); err == nil {
		if size, _ := io.CopyN(io.Discard, trial, r.left+1); size > r.left {
			return nil, ErrTooLarge
		}
	}
	text, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("the gzip data is damaged: %w", err)
	}
	return text, nil
}
