// Package charset reads text files however an editor saved them.
package charset

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// Decode returns data as UTF-8 with "\n" line ends. Without a byte-order mark, what
// is not UTF-8 is taken as Windows-1252.
func Decode(data []byte) string {
	unmarked := encoding.Nop
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()),
		data) // decoders replace what they cannot read
	return tidy.Replace(string(text))
}

// tidy drops marks where files were concatenated, DOS's end mark, and the zeros of
// padding and of UTF-16 that has no mark.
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
