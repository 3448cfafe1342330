// Package charset reads text files however an editor saved them.
package charset

import (
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kubejoin/kubejoin/internal/text/intake"
)

// Decode returns data as UTF-8 with "\n" line ends. Without a byte-order mark, what
// is not UTF-8 is taken as Windows-1252.
func Decode(data []byte) string {
	unmarked := encoding.Nop
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), data) // it replaces what it cannot read
	return intake.Tidy(string(text))
}
