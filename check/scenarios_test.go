package check_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/check"
	"github.com/kubejoin/kubejoin/internal/testing/golden"
)

var (
	scenario = regexp.MustCompile(`(?m)^== (.*)\n((?:(?:[^=>\n].*)?\n)*)(?:>.*\n)*\n?`)
	fileName = regexp.MustCompile(`(?m)^-- (.*)\n`)
)

// A scenario is "== NAME", files that each begin with "-- NAME", and the whole report in lines that begin with >.
// The files are named one by one, unless the scenario's name begins with "a folder".
func TestScenarios(t *testing.T) {
	names, err := filepath.Glob("testdata/*.scenarios")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		var all []string
		for _, m := range scenario.FindAllStringSubmatch(string(data), -1) {
			var files []check.File
			tree, body := fstest.MapFS{}, strings.TrimRight(m[2], "\n")+"\n"
			for i, header := range fileName.FindAllStringSubmatch(body, -1) {
				f := check.File{Name: header[1], Data: []byte(fileName.Split(body, -1)[i+1])}
				files, tree[f.Name] = append(files, f), &fstest.MapFile{Data: f.Data}
			}
			report, err := check.Files(t.Context(), files, check.Options{})
			if strings.HasPrefix(m[1], "a folder") {
				report, err = check.FS(t.Context(), tree, check.Options{})
			}
			all = append(all, "== "+m[1]+"\n"+body+told(report, err))
		}
		golden.Equal(t, name, strings.Join(all, "\n"))
	}
}

func told(report k.Report, err error) (quoted string) {
	text := golden.Whole(report)
	if err != nil {
		text, _, _ = strings.Cut("refused: "+err.Error(), "; the kinds")
	}
	for line := range strings.Lines(text) {
		quoted += "> " + strings.TrimSuffix(line, "\n") + "\n"
	}
	return quoted
}

func TestWhatEachInputIsTold(t *testing.T) {
	t.Chdir("testdata/inputs")
	names, err := filepath.Glob("*")
	require.NoError(t, err)
	var all string
	for _, name := range names {
		all += "== " + name + "\n" + told(check.Paths(t.Context(), []string{name}, check.Options{}))
	}
	golden.Equal(t, "../inputs.golden", all)
}
