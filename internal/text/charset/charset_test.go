package charset_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/testing/editortest"
	"github.com/kubejoin/kubejoin/internal/text/charset"
)

func TestDecode(t *testing.T) {
	for form, data := range editortest.Forms("a: é\nb: c\n") {
		assert.Equal(t, "a: é\nb: c", strings.TrimSpace(charset.Decode(data)), form)
	}
	assert.Equal(t, "“é”", charset.Decode([]byte{0x93, 0xe9, 0x94}))
}

func TestReadAllStopsAtTheLimit(t *testing.T) {
	_, err := charset.ReadAll(bytes.NewReader(make([]byte, charset.MaxSize)))
	assert.NoError(t, err)
	_, err = charset.ReadAll(bytes.NewReader(make([]byte, charset.MaxSize+1)))
	assert.ErrorIs(t, err, charset.ErrTooLarge)
}
