package commandline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubejoin/kubejoin/internal/text/budget"
)

func TestTheWordsOfACommand(t *testing.T) {
	// In the texts, J is "kubeadm join" and ~ a backtick. Each ! is a damage, and a ; parts two commands.
	for text, want := range map[string]string{
		"J a J b":                               "a;b",
		"J a 2>log":                             "a",
		"J ab>log":                              "ab",
		"J a#b #c":                              "a#b",
		"J \x1b[1ma\x1b[0m":                     "a",
		"J $(a $(b) c)d \"$(e \"f\")\"":         `$(...)d|$(e "f")`,
		"J '$(a' b":                             "$(a|b",
		"J ~a b~ c":                             "$(...)|c",
		"run ~J a~ and ~b~":                     "a",
		"J a ~\n b":                             "a|b",
		"J a ~b":                                "a",
		"J a{% if b %}c {{ d e }} ${f g} <h i>": "a|{%|c|{{ d e }}|${f g}|<h i>",
		"J a\\ b \\\"c":                         `a b|"c`,
		"J a \\ b":                              "a|b!",
		"J a\\tb\\nc":                           "atbnc",
		`"J a\tb \"c\"\nd"`:                     "a|b|c",
		`"J a" b`:                               "a",
		`'J a'`:                                 "a",
		"J “a b” “c\"":                          "a b|c!",
		"J \"a\nb\"":                            "a!",
		"J a\\\n\n  --token b":                  "a|--token|b!",
		"J a \\\n~~~":                           "a!",
		"J a \\\n> b":                           "a|b",
		"12:01 host: J a \\\n12:02 host: b":     "a|b",
		"- name: a\n  shell: >\n    J a\n    b\n\n    c": "a|b",
		"- name: a\n  shell: |\n    J a\n    b":          "a",
		"- runcmd:\n  - J a\n  - b":                      "a",
	} {
		found, err := Join.Find(strings.NewReplacer("J", "kubeadm join", "~", "`").Replace(text), budget.New(0),
			func(int, int) string { return "" })
		require.NoError(t, err)
		var got []string
		for _, c := range found {
			var words []string
			for _, w := range c.Words {
				words = append(words, w.Text)
			}
			got = append(got, strings.Join(words, "|")+strings.Repeat("!", len(c.Damage)))
		}
		assert.Equal(t, want, strings.Join(got, ";"), "%q", text)
	}
}

func TestWhereWordsAre(t *testing.T) {
	found, err := Join.Find("\nkubeadm join a\né kubeadm join \\\n  b", budget.New(0),
		func(line, column int) string { return fmt.Sprint(line, ":", column) })
	require.NoError(t, err)
	assert.Equal(
		t,
		[]Command{{Line: 2, Words: []Word{{"a", "2:14"}}, StartsLine: true}, {Line: 3, Words: []Word{{"b", "4:3"}}}},
		found,
	)
	assert.True(t, Split("\u2014a", "").BadDashes)
}
