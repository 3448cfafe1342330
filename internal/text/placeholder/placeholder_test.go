package placeholder_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubejoin/kubejoin/internal/text/placeholder"
)

func TestIn(t *testing.T) {
	for text, want := range map[string]bool{
		"{{ a }}": true, "{% if a %}": true, "${A}:6443": true, "$A": true, "$(cat a)": true, "<token>": true,
		"sha256:<hash>": true,
		"10.0.0.0/8":    false, "{a: b}": false, "a<b": false, "cost$": false,
	} {
		assert.Equal(t, want, placeholder.In(text), text)
	}
}
