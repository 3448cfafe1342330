// Package intake bounds and tidies input files. It needs no other module, so that package dualstack does not.
package intake

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
)

// MaxSize bounds every input file, also after decompression.
const MaxSize = 16 << 20

// ErrTooLarge is the error for input past MaxSize.
var ErrTooLarge = fmt.Errorf("the input is larger than the limit of %d MiB", MaxSize>>20)

// ReadAll reads r, and refuses it as soon as it passes MaxSize.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return data, err
}

// ReadFile is ReadAll for a named file.
func ReadFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return ReadAll(f)
}

// Tidy returns valid UTF-8 with "\n" line ends. It drops marks where files were concatenated, DOS's end mark,
// and the zeros of padding and of UTF-16.
func Tidy(text string) string { return tidy.Replace(strings.ToValidUTF8(text, "")) }

var tidy = strings.NewReplacer("\ufeff", "", "\x1a", "", "\x00", "",
	"\r\r\n", "\n", "\r\n", "\n", "\r\x00\n", "\n", "\r", "\n")

// RefuseArchive returns an error that names the format, if data begins as an archive does.
func RefuseArchive(data []byte) error {
	for format, magic := range map[string]string{
		"zip": "PK\x03\x04", "xz": "\xfd7zXZ\x00", "zstd": "\x28\xb5\x2f\xfd", "7z": "7z\xbc\xaf", "bzip2": "BZh91AY",
	} {
		if bytes.HasPrefix(data, []byte(magic)) {
			return fmt.Errorf("it is packed with %s; unpack it first", format)
		}
	}
	return nil
}
