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
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/text/charset"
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
	m, left := newMatcher(), int64(maxSize)
	for _, f := range files {
		text, err := open(f.Content)
		if err == nil {
			m.startFile(f.Name)
			limited := &io.LimitedReader{R: text, N: left + 1}
			if err, left = split(limited, m.piece), limited.N-1; left < 0 {
				err = ErrTooLarge
			}
		}
		if err != nil && f.Name != "" {
			err = quote.FileError(f.Name, err)
		}
		if err != nil {
			return kubejoin.Report{}, err
		}
	}
	return m.report(), nil
}

// open undoes gzip and UTF-16.
func open(content io.Reader) (io.Reader, error) {
	if content == nil {
		return nil, errors.New("no log was given")
	}
	r := bufio.NewReader(content)
	if head, _ := r.Peek(2); bytes.Equal(head, []byte{0x1f, 0x8b}) {
		plain, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", err)
		}
		r = bufio.NewReader(plain)
	}
	head, _ := r.Peek(4)
	switch order := charset.UTF16Order(head); order {
	case nil:
		return r, nil
	case binary.BigEndian:
		return textunicode.UTF16(textunicode.BigEndian, textunicode.UseBOM).NewDecoder().Reader(r), nil
	}
	return textunicode.UTF16(textunicode.LittleEndian, textunicode.UseBOM).NewDecoder().Reader(r), nil
}
