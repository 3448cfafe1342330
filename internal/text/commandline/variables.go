package commandline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	commandPosition = regexp.MustCompile(`\A\s*(?:sudo (?:-\w+ )*)?(?:/\S*/)?kubeadm\z`)
	reference       = regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})`)
	literal         = regexp.MustCompile(
		`\A=(?:"([\w.,:/@=+\[\]-]+)"|'([\w.,:/@=+\[\]-]+)'|([\w.,:/@=+-]+))[ \t]*(?:#.*)?\r?\n`,
	)
)

// withLiterals fills in the variables of a word that a script sets once, to a plain value, before an offset.
func withLiterals(word, script string, before int) string {
	const largestScript = 64 << 10
	if !strings.Contains(word, "$") || len(script) > largestScript {
		return word
	}
	return reference.ReplaceAllStringFunc(word, func(text string) string {
		return cmp.Or(literalOf(strings.Trim(text, "${}"), script, before), text)
	})
}

// literalOf returns the value of a variable, or "". An indented assignment may be in a branch, and any
// mention that is no reference may set the variable again.
func literalOf(name, script string, before int) string {
	var settings []int
	for _, at := range regexp.MustCompile(`(?:\$\{?)?\b`+name+`\b`).FindAllStringIndex(script, -1) {
		if script[at[0]] != '$' {
			settings = append(settings, at[0])
		}
	}
	if len(settings) != 1 || settings[0] > before {
		return ""
	}
	at := settings[0]
	lineStart := script[strings.LastIndexByte(script[:at], '\n')+1 : at]
	m := literal.FindStringSubmatch(script[at+len(name):])
	if m == nil || !slices.Contains([]string{"", "export ", "readonly "}, lineStart) {
		return ""
	}
	return m[1] + m[2] + m[3]
}
