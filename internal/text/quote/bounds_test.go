package quote_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

func TestHowMuchIsShown(t *testing.T) {
	assert.Equal(t, `"a`+strings.Repeat("é", 59)+`..."`, quote.Value("a"+strings.Repeat("é", 60)))
	assert.Equal(t, `é\t`, quote.Printable("é\t"))
	assert.Equal(t, "none", quote.List(nil))
	assert.Equal(t, strings.Repeat("a, ", 9)+"a and 2 more", quote.List(slices.Repeat([]string{"a"}, 12)))
	assert.Equal(t, "(not shown)", quote.Name(strings.Repeat("A", 49)))
	assert.EqualError(t, quote.FileError("a", &fs.PathError{Path: "b", Err: fs.ErrClosed}), "a: file already closed")
}
