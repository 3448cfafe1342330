package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/schema"
)

func TestValuesAgainstTheirTypes(t *testing.T) {
	types := schema.Types{"T": "s b:bool i:int l:int64 f:float d:duration t:time q:quantity a:[]int m:{}bool n:U",
		"U": "s i:int f:float d:duration"}
	for text, want := range map[string]string{
		"s: a, b: true, i: -5, l: 3000000000, f: 1, d: 1m, t: '2030-01-02T15:04:05Z', q: 1.5Gi": "",
		"a: [1], m: {a: true}, n: {f: 1.5, s: null, i: '{{ a }}'}, '{{ key }}': 1, tail":        "",
		"s: 1, b: 'true', i: '1', l: 1.5, f: '1', d: 1 day, t: now, q: 1GB":                     "s b i l f d t q",
		"i: 3000000000, n: {i: -3000000000, d: 0}":                                              "i n.i n.d",
		"a: {}, m: [], n: a":                 "a m n",
		"a: [a], m: {a: 1}, n: {x: 1}, z: 1": "a[0] m.a ?x ?z",
	} {
		file, err := document.Parse("f", "{"+text+"}")
		require.NoError(t, err)
		wrong, unknown := types.Check(file.Documents[0], "T")
		var got []string
		for _, f := range wrong {
			got = append(got, f.At.Path())
		}
		for _, f := range unknown {
			got = append(got, "?"+f.Key)
		}
		assert.Equal(t, want, strings.Join(got, " "), text)
	}
}
