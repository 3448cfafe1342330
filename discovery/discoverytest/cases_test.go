package discoverytest_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/discovery/discoverytest"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testing/cases"
)

// The conformance tests run the same rows on a real control plane.
func TestCases(t *testing.T) {
	for i, row := range cases.Rows() {
		if testing.Short() && i%8 != 0 {
			continue
		}
		t.Run(row.Name(), func(t *testing.T) {
			t.Parallel()
			stage := discoverytest.New(t).Stage()
			row.Apply(t, stage)
			row.Discover(t, stage)
			row.Diagnose(t, stage, -1)
			row.Rehearse(t, stage)
		})
	}
}

func TestEveryFaultHasAConstantAndARow(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "fault.go", nil, 0)
	require.NoError(t, err)
	var constants []string
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok && !slices.ContainsFunc(file.Imports,
			func(i *ast.ImportSpec) bool { return i.Path == literal }) {
			name, err := strconv.Unquote(literal.Value)
			require.NoError(t, err)
			constants = append(constants, name)
		}
	}
	assert.ElementsMatch(t, fault.Names(), constants)
	for _, name := range fault.Names() {
		assert.True(t, slices.ContainsFunc(cases.Rows(), func(r cases.Row) bool { return r.Fault == name }), name)
	}
}
