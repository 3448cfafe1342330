package check_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check"
)

// Each entry is named WANT.what. WANT is a code of the report; "error"; "none", for no
// error; "any"; or "nonzero", for an error in the report or beside it.
func TestInputsGiveWhatTheirNamesSay(t *testing.T) {
	names, err := filepath.Glob("testdata/inputs/*")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		report, err := check.Paths(t.Context(), []string{name}, check.Options{})
		assert.NotContains(t, fmt.Sprint(report, err), "0123456789abcdef", name)
		switch want, _, _ := strings.Cut(filepath.Base(name), "."); want {
		case "any":
		case "nonzero":
			assert.Error(t, errors.Join(err, report.Err()), name)
		case "none":
			assert.NoError(t, errors.Join(err, report.Err()), name)
		case "error":
			assert.Error(t, report.Err(), "%s: %v", name, err)
		default:
			assert.True(t, report.Has(kubejoin.Code(want)), "%s: %v %v", name, report, err)
		}
	}
}
