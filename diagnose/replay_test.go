package diagnose_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/checks"
	"github.com/kubejoin/kubejoin/diagnose/internal/replay"
	"github.com/kubejoin/kubejoin/internal/cause"
)

func firstError(report kubejoin.Report) kubejoin.Code {
	if report.Err() == nil {
		return ""
	}
	return report.Findings[0].Code
}

func TestReplays(t *testing.T) {
	for _, name := range replay.Names(t) {
		t.Run(name, func(t *testing.T) {
			r := replay.Load(t, name)
			report := checks.Judge(r.Snapshot, cause.WordingOf(t.Context()))
			assert.Equal(t, r.Cause, firstError(report), report.Findings)
			assert.True(t, report.Conclusive(), report.Skipped)
		})
	}
}

// Each text fact of each machine gets a secret: one that has the shape of a token, and one that the
// diagnosis knows, since it has used it.
func TestNoFactCarriesASecretIntoAReport(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, it takes minutes")
	}
	const shaped, known = "0123456789abcdef", "opensesame"
	quoted := 0
	for _, name := range replay.Names(t) {
		t.Run(name, func(t *testing.T) {
			s := replay.Load(t, name).Snapshot
			plantEverywhere(reflect.ValueOf(s).Elem(), " abcdef."+shaped+" "+known, func() {
				verdict := checks.Decide(s, cause.Wording{}, known)
				shown := fmt.Sprint(verdict.Report, verdict.WaitingFor)
				require.NotContains(t, shown, shaped)
				require.NotContains(t, shown, known)
				quoted += strings.Count(shown, "abcdef.****")
			})
		})
	}
	assert.Greater(t, quoted, 100, "the secrets reach the reports, and are masked there")
}

// plantEverywhere adds text to one string of a value after the other, and calls judge each time.
func plantEverywhere(v reflect.Value, text string, judge func()) {
	switch v.Kind() {
	case reflect.String:
		if before := v.String(); before != "" && v.Type() == reflect.TypeFor[string]() {
			v.SetString(before + text)
			judge()
			v.SetString(before)
		}
	case reflect.Pointer:
		plantEverywhere(v.Elem(), text, judge)
	case reflect.Slice:
		for i := range min(v.Len(), 2) {
			plantEverywhere(v.Index(i), text, judge)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				plantEverywhere(v.Field(i), text, judge)
			}
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			before, changed := v.MapIndex(key), reflect.New(v.Type().Elem()).Elem()
			changed.Set(before)
			plantEverywhere(changed, text, func() {
				v.SetMapIndex(key, changed)
				judge()
			})
			v.SetMapIndex(key, before)
		}
	}
}
