package document

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An unrendered template is seldom valid YAML. Each expression is replaced by a
// plain word, which is turned back after parsing.

// Conditional stands for a value that a template's if or range may leave out.
const Conditional = "{{ conditional }}"

var (
	hasTemplate = regexp.MustCompile(`\{\{|\{%|\$\{`)
	expression  = regexp.MustCompile(`\{\{.*?\}\}|\{%.*?%\}|\$\{[^{}]*\}`)
	opensBlock  = regexp.MustCompile(`\A\{[{%][-+]?\s*(if|range|with|for)\b`)
	closesBlock = regexp.MustCompile(`\A\{[{%][-+]?\s*end(if|for)?\b`)
	maskWord    = regexp.MustCompile("\ue000([0-9]+)\ue001")
)

// misread reports whether "{{ x }}" was parsed as a map whose key is a map.
func misread(nodes []*yaml.Node, depth int) bool {
	for _, n := range nodes {
		if n.Kind == yaml.MappingNode && len(n.Content) > 0 && n.Content[0].Kind == yaml.MappingNode {
			return true
		}
		if depth <= MaxDepth && misread(n.Content, depth+1) {
			return true
		}
	}
	return false
}

type masked struct {
	text        string
	expressions []string
	conditional map[int]bool // by line
	wholeLine   map[int]bool
}

func maskTemplates(text string) *masked {
	m := &masked{conditional: map[int]bool{}, wholeLine: map[int]bool{}}
	lines := strings.Split(text, "\n")
	open := 0
	for i, line := range lines {
		if open > 0 {
			m.conditional[i+1] = true
		}
		if !strings.Contains(line, "{") || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		lines[i] = expression.ReplaceAllStringFunc(line, func(e string) string {
			if opensBlock.MatchString(e) {
				open++
			} else if closesBlock.MatchString(e) && open > 0 {
				open--
			}
			m.expressions = append(m.expressions, e)
			return "\ue000" + strconv.Itoa(len(m.expressions)-1) + "\ue001"
		})
		if lines[i] != line && strings.TrimSpace(maskWord.ReplaceAllLiteralString(lines[i], "")) == "" {
			lines[i], m.wholeLine[i+1] = "", true
		}
	}
	m.text = strings.Join(lines, "\n")
	return m
}

func (m *masked) restore(nodes []*yaml.Node) {
	for _, n := range nodes {
		m.restoreNode(n, false)
	}
}

func (m *masked) restoreNode(n *yaml.Node, isKey bool) {
	for i, child := range n.Content {
		m.restoreNode(child, n.Kind == yaml.MappingNode && i%2 == 0)
	}
	if n.Kind != yaml.ScalarNode {
		return
	}
	// A line that was all template may have been the value of the key above it.
	emptied := n.Value == "" && m.wholeLine[n.Line+1]
	if !isKey && (m.conditional[n.Line] || emptied) {
		n.Value, n.Tag = Conditional, "!!str"
		return
	}
	if strings.Contains(n.Value, "\ue000") {
		n.Value = maskWord.ReplaceAllStringFunc(n.Value, func(word string) string {
			i, err := strconv.Atoi(strings.Trim(word, "\ue000\ue001"))
			if err != nil || i >= len(m.expressions) {
				return word
			}
			e := m.expressions[i]
			m.expressions[i] = Conditional // each is restored once, whatever the file repeats
			return e
		})
	}
}
