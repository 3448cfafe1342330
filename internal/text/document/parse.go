// Package document reads YAML and JSON into values that know their place in
// the file. It bounds its input, and tolerates unrendered templates.
package document

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// Limits on one file, beside intake.MaxSize.
const (
	MaxDepth = 100
	// MaxValues counts keys and values after aliases are expanded. Each 32 bytes
	// of text count as one more.
	MaxValues = 2_000_000
)

// File is a parsed stream of documents.
type File struct {
	Name string
	// Documents leaves out the empty ones.
	Documents []Value

	offset int // lines before this text, when it is embedded in another file
	pinned bool
	outer  *File
	err    error
	budget *budget.Budget
}

// Err returns the first value that a reader found to be of the wrong type.
func (f *File) Err() error { return f.err }

// Place names a line of a file. Either may be unknown.
func Place(file string, line int) string {
	switch {
	case line == 0:
		return quote.Printable(file)
	case file == "":
		return "line " + strconv.Itoa(line)
	}
	return quote.Printable(file) + ":" + strconv.Itoa(line)
}

func (f *File) line(n int) int {
	if f.pinned {
		return f.offset
	}
	return n + f.offset
}

func (f *File) errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %s", Place(f.Name, f.line(max(line, 1))), fmt.Sprintf(format, args...))
}

// Parse reads a text on a budget of its own. That of a file comes from package charset.
func Parse(name, text string) (*File, error) { return ParseWithin(budget.New(len(text)), name, text) }

// ParseWithin is Parse on a shared budget. Reading the values draws on it too.
func ParseWithin(b *budget.Budget, name, text string) (*File, error) {
	f := NewFile(b, name)
	if len(text) > intake.MaxSize {
		return nil, f.errorAt(1, "%s", intake.ErrTooLarge)
	}
	return f, f.parse(intake.Tidy(text))
}

// NewFile returns a file without documents, for values of another format.
func NewFile(b *budget.Budget, name string) *File { return &File{Name: name, budget: b} }

func (f *File) spend(line, units int) error {
	if err := f.budget.Spend(units); err != nil {
		return fmt.Errorf("%s: %w", Place(f.Name, f.line(max(line, 1))), err)
	}
	return nil
}

func (f *File) parse(text string) error {
	cost, err := f.screen(text)
	if err = cmp.Or(err, f.spend(1, cost)); err != nil {
		return err
	}
	text = plainJSON(text)
	roots, err := f.decode(text)
	if hasTemplate.MatchString(text) && (err != nil || misread(roots, 0)) {
		if err := f.spend(1, cost); err != nil {
			return err
		}
		masked := maskTemplates(text)
		if roots, err = f.decode(masked.text); err == nil {
			masked.restore(roots)
		}
	}
	if err != nil {
		return err
	}
	meter := meter{file: f, anchors: map[*yaml.Node]extent{}}
	for _, root := range roots {
		if _, err := meter.measure(root, 0); err != nil {
			return err
		}
		if v := (Value{file: f, node: resolve(root), line: root.Line}); v.Exists() {
			f.Documents = append(f.Documents, v)
		}
	}
	return nil
}

// screen refuses what the parser would report without a line, or would spend
// gigabytes on. It returns what parsing will cost.
func (f *File) screen(text string) (cost int, err error) {
	line, marks := 1, 0
	for _, r := range text {
		switch {
		case r == '\n':
			line++
			marks++
		case r == ',' || r == ':' || r == '[' || r == '{' || r == '?':
			marks++
		case r < ' ' && r != '\t', r >= 0x7f && r < 0xa0 && r != 0x85, r == 0xfffe, r == 0xffff:
			return 0, f.errorAt(line, "the control character %U cannot appear in YAML; is this a text file?", r)
		}
	}
	if marks += strings.Count(text, "- "); marks > MaxValues {
		return 0, f.errorAt(1, "the file has more than the limit of %d values", MaxValues)
	}
	// In a flow map a comma alone makes a key and a value, and --- makes a document.
	return marks + strings.Count(text, ",") + 4*strings.Count(text, "\n---") + len(text)/64, nil
}

var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\/`)

// plainJSON removes from valid JSON the few things that YAML does not allow.
func plainJSON(text string) string {
	if start := strings.TrimLeft(text, " \t\n"); start == "" || start[0] != '{' && start[0] != '[' ||
		!json.Valid([]byte(text)) {
		return text
	}
	return surrogatePair.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(escape string) string {
		var s string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &s) != nil {
			return escape
		}
		return s
	})
}

var (
	blankLine = regexp.MustCompile(`(?m)^[ \t]*\t[ \t]*$`)
	oddIndent = regexp.MustCompile(`(?m)^ *\x{a0}[ \x{a0}]*`)
)

// EmptyBlankLines takes the tabs, which YAML refuses, out of lines that hold nothing else.
func EmptyBlankLines(text string) string {
	if !strings.Contains(text, "\t") {
		return text
	}
	return blankLine.ReplaceAllLiteralString(text, "")
}

func (f *File) decode(text string) ([]*yaml.Node, error) {
	text = EmptyBlankLines(text)
	if strings.Contains(text, "\u00a0") {
		if at := oddIndent.FindStringIndex(text); at != nil {
			return nil, f.errorAt(1+strings.Count(text[:at[0]], "\n"),
				"the line is indented with non-breaking spaces (U+00A0); use plain ones")
		}
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, f.syntaxError(err, text)
		}
		roots = append(roots, doc.Content...)
	}
}

type extent struct{ values, depth int }

// A meter measures documents as if their aliases were expanded, without
// expanding them.
type meter struct {
	file    *File
	anchors map[*yaml.Node]extent
	values  int
}

func (m *meter) measure(n *yaml.Node, depth int) (extent, error) {
	size := extent{values: 1 + len(n.Value)/32}
	if n.Kind == yaml.AliasNode {
		var done bool
		if size, done = m.anchors[n.Alias]; !done {
			return size, m.file.errorAt(n.Line, "an alias refers to the value that contains it")
		}
		if err := m.file.spend(n.Line, size.values); err != nil {
			return size, err
		}
	}
	if m.values += size.values; m.values > MaxValues {
		return size, m.file.errorAt(n.Line, "with its aliases expanded, the file has more than the limit of %d values",
			MaxValues)
	}
	if depth+size.depth > MaxDepth {
		return size, m.file.errorAt(n.Line, "nested deeper than the limit of %d", MaxDepth)
	}
	for _, child := range n.Content {
		inner, err := m.measure(child, depth+1)
		if err != nil {
			return size, err
		}
		size = extent{size.values + inner.values, max(size.depth, inner.depth+1)}
	}
	if n.Anchor != "" {
		m.anchors[n] = size
	}
	return size, nil
}
