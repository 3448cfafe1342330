package charset_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/testing/editortest"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/intake"
)

func TestDecode(t *testing.T) {
	for form, data := range editortest.Forms("a: é\nb: c\n") {
		assert.Equal(t, "a: é\nb: c", strings.TrimSpace(charset.Decode(data)), form)
	}
	assert.Equal(t, "“é”", charset.Decode([]byte{0x93, 0xe9, 0x94}))
}

func TestReadAllStopsAtTheLimit(t *testing.T) {
	_, err := intake.ReadAll(bytes.NewReader(make([]byte, intake.MaxSize)))
	assert.NoError(t, err)
	_, err = intake.ReadAll(bytes.NewReader(make([]byte, intake.MaxSize+1)))
	assert.ErrorIs(t, err, intake.ErrTooLarge)
}
