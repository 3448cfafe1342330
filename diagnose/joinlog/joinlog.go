// Package joinlog names the cause of a failed join from its log, offline.
//
//	report, err := joinlog.Explain(strings.NewReader(output))
//
// It reads the output of kubeadm, the kubelet, the controller manager and the
// container runtime, also inside journals, consoles, installers' errors and bug
// reports. The codes are those of package diagnose, and the first finding is the
// cause. A log that shows only a symptom gets the symptom's code, and the command
// to run next.
//
// A report without an error is no all-clear: the log may not show the fault.
// Its Checked is empty unless the log shows a Node being registered.
package joinlog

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

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// maxSize bounds the logs of one call together, after decompression.
const maxSize = 256 << 20

// ErrTooLarge is the error for logs of more than 256 MiB together, after decompression.
var ErrTooLarge = fmt.Errorf("the log is larger than the limit of %d MiB; give the part around the join", maxSize>>20)

// File is a log with the name that findings give it.
type File struct {
	Name string
	// Content may be gzipped, and in UTF-8 or UTF-16.
	Content io.Reader
}

// Explain reads one log as a stream. The error is for one that cannot be read.
func Explain(log io.Reader) (kubejoin.Report, error) { return ExplainFiles(File{Content: log}) }

// ExplainFiles reads the logs of one join together, such as kubeadm's and the
// kubelet's, so that a cause in one comes before its symptom in another.
func ExplainFiles(files ...File) (kubejoin.Report, error) {
	m, left := newMatcher(), &allowance{bytes: maxSize, work: baseWork}
	for _, f := range files {
		err := m.read(f, left)
		if err != nil && f.Name != "" {
			err = quote.FileError(f.Name, err)
		}
		if err != nil {
			return kubejoin.Report{}, err
		}
	}
	return m.report(), nil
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

func (m *matcher) read(f File, left *allowance) error {
	if f.Content == nil {
		return errors.New("no log was given")
	}
	r := bufio.NewReader(io.TeeReader(f.Content, left))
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
	m.startFile(f.Name)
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
