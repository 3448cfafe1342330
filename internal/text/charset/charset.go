// Package charset reads text files however an editor saved them.
package charset

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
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

// Decode returns data as UTF-8 with "\n" line ends. It reads UTF-8 and UTF-16,
// with or without a byte-order mark, and takes other bytes as Windows-1252.
func Decode(data []byte) string {
	var text string
	switch order := UTF16Order(data); {
	case order != nil:
		text = fromUTF16(data, order)
	case utf8.Valid(data):
		text = string(data)
	default:
		text = fromWindows1252(data)
	}
	// Marks also occur further in, where files were concatenated.
	text = strings.ReplaceAll(text, "\ufeff", "")
	text = strings.TrimRight(text, "\x00\x1a") // padding, and the end-of-file mark of DOS
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	}
	return text
}

// UTF16Order tells UTF-16 by its first four bytes. It returns nil for anything else.
func UTF16Order(data []byte) binary.ByteOrder {
	switch n := len(data); {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), n >= 4 && data[0] != 0 && data[1] == 0 && data[3] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), n >= 4 && data[0] == 0 && data[1] != 0 && data[2] == 0:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func fromWindows1252(data []byte) string {
	// Of the characters in which it differs from Latin-1, these matter in a command.
	punctuation := map[byte]rune{0x91: '‘', 0x92: '’', 0x93: '“', 0x94: '”', 0x96: '–', 0x97: '—'}
	var b strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			if data[0] >= 0xa0 {
				r = rune(data[0])
			} else if mark, ok := punctuation[data[0]]; ok {
				r = mark
			}
		}
		b.WriteRune(r)
		data = data[size:]
	}
	return b.String()
}
