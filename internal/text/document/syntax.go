package document

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var (
	yamlError   = regexp.MustCompile(`(?s)\Ayaml: (?:line (\d+): )?(.*)`)
	namedAnchor = regexp.MustCompile(`(?s)anchor '(.*)' `)
)

// slips are what copying and typing do to a line. The parser reports them in
// its own terms, and may be a line off.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("\\A *```"), "the line is a Markdown code fence; remove it"},
	{regexp.MustCompile(`\A *\t`), "the line is indented with a tab; use spaces"},
	{regexp.MustCompile(`:\x{a0}`), "a non-breaking space (U+00A0) follows a colon; use a plain one"},
	{regexp.MustCompile(`\A\s*(//|/\*)`), "the line is a comment of a kind that neither YAML nor JSON has; remove it"},
}

func (f *File) syntaxError(err error, text string) error {
	line, problem := 1, err.Error()
	if m := yamlError.FindStringSubmatch(problem); m != nil {
		line, _ = strconv.Atoi(m[1])
		problem = m[2]
	}
	if m := namedAnchor.FindStringSubmatch(problem); m != nil { // the name could be an unquoted password
		before, _, _ := strings.Cut(text, "*"+m[1])
		line, problem = 1+strings.Count(before, "\n"), "a value begins with * but names no anchor; quote it"
	} else if strings.Contains(problem, "max depth") {
		problem = fmt.Sprintf("nested deeper than the limit of %d", MaxDepth)
	} else if at, cause := slipNear(text, line); cause != "" {
		line, problem = at, cause
	}
	return f.errorAt(line, "invalid YAML: %s", quote.Text(problem))
}

func slipNear(text string, line int) (at int, cause string) {
	for content := range strings.Lines(text) {
		if at++; at > line+1 {
			break
		}
		for _, slip := range slips {
			if at >= line-1 && slip.pattern.MatchString(content) {
				return at, slip.cause
			}
		}
	}
	return 0, ""
}
