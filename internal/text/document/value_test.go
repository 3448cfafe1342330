package document_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/text/document"
)

func TestValues(t *testing.T) {
	file, err := document.Parse("f", `
one: &one {a: 1, b: 1}
two: &two {b: 2, c: 2}
merged: {<<: [*one, *two], a: 3}
twice: first
twice: last
kinds: [~, yes, "yes", 24, "24", 1.5, 1.0, [], {}]
{% if x %}
maybe: 1
{% endif %}
inner: |
  x: y
`)
	require.NoError(t, err)
	doc := file.Documents[0]
	merged := doc.Get("merged")
	assert.Equal(t, "3 1 2 last", fmt.Sprint(merged.Get("a").Text(), " ", merged.Get("b").Text(), " ",
		merged.Get("c").Text(), " ", doc.Get("twice").Text()))
	var kinds []document.Kind
	for _, item := range doc.Get("kinds").Items() {
		kinds = append(kinds, item.Kind())
	}
	assert.Equal(t, []document.Kind{
		document.Null, document.Boolean, document.String, document.Integer, document.String, document.Float,
		document.Integer, document.List, document.Map,
	}, kinds)
	assert.True(t, doc.Get("maybe").IsTemplate())
	inner, err := doc.Get("inner").Embedded()
	require.NoError(t, err)
	assert.Equal(t, "f:12: x", inner[0].Get("x").Subject())

	require.NoError(t, file.Err())
	inner[0].Get("x").Items()
	assert.EqualError(t, file.Err(), "f:12: x must be a list")
}

func TestListsGiveTheirItems(t *testing.T) {
	for text, want := range map[string][]string{
		"{kind: List, items: [{apiVersion: v1, kind: Secret}, {kind: List, items: [{kind: Role}]}]}": {"v1 Secret", " Role"},
		"{apiVersion: a/v2, kind: RoleList, items: [{}, {kind: Other}]}":                             {"v2 Role", "v2 Other"},
		"[{kind: Role}, {}]":           {" Role", " "},
		"[{}, {}]":                     {" "},
		"{kind: AllowList, items: {}}": {" AllowList"},
		"{kind: Shelf, items: [{}]}":   {" Shelf"},
	} {
		file, err := document.Parse("f", text)
		require.NoError(t, err)
		var got []string
		for _, object := range document.Objects(file.Documents) {
			_, version, kind := object.Type()
			got = append(got, version+" "+kind)
		}
		assert.Equal(t, want, got, text)
	}
}

func TestEscapesThatOnlyJSONHas(t *testing.T) {
	file, err := document.Parse("f", `["\/", "\ud83d\ude00", "a\\nb", "\\/"]`)
	require.NoError(t, err)
	var got []string
	for _, item := range file.Documents[0].Items() {
		got = append(got, item.Text())
	}
	assert.Equal(t, []string{"/", "\U0001f600", `a\nb`, `\/`}, got)
}
