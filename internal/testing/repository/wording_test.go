package repository_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	gotypes "go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Code branches on codes and fields. This finds a comparison, search or match
// that is applied to the words of a finding or a skip.
func TestNoCodeReadsOurOwnWords(t *testing.T) {
	words := []string{"Message", "Fix", "Reason", "Saw", "message", "fix"}
	searches := regexp.MustCompile(`\A(Contains|Has|Index|Match|Find|EqualFold|CutPrefix|CutSuffix)`)
	isWords := func(e ast.Expr) bool {
		field, ok := e.(*ast.SelectorExpr)
		if !ok || !slices.Contains(words, field.Sel.Name) {
			return false
		}
		owner := gotypes.ExprString(field.X) // the reasons of Kubernetes, crypto/x509 and clientcert are codes
		return !strings.HasSuffix(owner, "Waiting") &&
			!slices.Contains([]string{"invalid", "condition", "state", "known", "failure"}, owner)
	}
	files, positions := 0, token.NewFileSet()
	require.NoError(t, filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") ||
			strings.Contains(name, "testing") {
			return err
		}
		file, err := parser.ParseFile(positions, name, nil, 0)
		require.NoError(t, err)
		files++
		for node := range ast.Preorder(file) {
			reads := false
			switch n := node.(type) {
			case *ast.CallExpr:
				function, ok := n.Fun.(*ast.SelectorExpr)
				reads = ok && searches.MatchString(function.Sel.Name) && slices.ContainsFunc(n.Args, isWords)
			case *ast.BinaryExpr:
				literal, ok := n.Y.(*ast.BasicLit)
				reads = (n.Op == token.EQL || n.Op == token.NEQ) && isWords(n.X) && (!ok || literal.Value != `""`)
			}
			assert.False(t, reads, positions.Position(node.Pos()))
		}
		return nil
	}))
	assert.Greater(t, files, 100)
}
