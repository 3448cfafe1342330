package logmatch

import (
	"cmp"
	"regexp"
	"slices"
	"sync"
	"unicode"

	"github.com/kubejoin/kubejoin/internal/cause"
)

// Phrases are matched on letters and digits alone, without case. So quoting,
// punctuation and wrapping make no difference.
const symbols = 36

// symbolOf numbers letters and digits from 1, and is 0 for any other byte.
var symbolOf = func() (table [256]uint8) {
	for i, c := range "0123456789abcdefghijklmnopqrstuvwxyz" {
		table[c], table[unicode.ToUpper(c)] = uint8(i+1), uint8(i+1)
	}
	return table
}()

// An automaton finds all phrases in one pass, as Aho and Corasick's does.
type automaton struct {
	next [][symbols + 1]uint16
	// ends lists, for each state, the phrases that end there.
	ends [][]int
}

// add makes the text one spelling of a phrase.
func (a *automaton) add(text string, phrase int) {
	if len(a.next) == 0 {
		a.next, a.ends = make([][symbols + 1]uint16, 1), make([][]int, 1)
	}
	state := uint16(0)
	for i := range len(text) {
		symbol := symbolOf[text[i]]
		if symbol == 0 {
			continue
		}
		if a.next[state][symbol] == 0 {
			a.next[state][symbol] = uint16(len(a.next))
			a.next, a.ends = append(a.next, [symbols + 1]uint16{}), append(a.ends, nil)
		}
		state = a.next[state][symbol]
	}
	a.ends[state] = append(a.ends[state], phrase)
}

// link completes the transitions, once all phrases are added.
func (a *automaton) link() {
	fallback := make([]uint16, len(a.next))
	for queue := []uint16{0}; len(queue) > 0; queue = queue[1:] {
		state := queue[0]
		a.next[state][0] = state
		for symbol := 1; symbol <= symbols; symbol++ {
			child, shorter := a.next[state][symbol], a.next[fallback[state]][symbol]
			if child == 0 {
				a.next[state][symbol] = shorter
				continue
			}
			if state != 0 {
				fallback[child], a.ends[child] = shorter, append(a.ends[child], a.ends[shorter]...)
			}
			queue = append(queue, child)
		}
	}
}

// A row is a line of the catalogue. That of a milestone has no cause.
type row struct {
	cause.Line
	cause cause.Cause
	names *regexp.Regexp
	// needs and veto are the numbers of its phrases.
	needs []int
	veto  int
}

// A table is the rows, ready for matching. Those that prove most come first.
type table struct {
	automaton
	rows []*row
	// rowsOf has the indexes of the rows that need a phrase.
	rowsOf [][]int
}

var compiled = sync.OnceValue(func() *table {
	t := &table{}
	for _, c := range append(cause.All(), cause.Cause{Lines: cause.Progress}) {
		for _, line := range c.Lines {
			t.rows = append(t.rows, &row{Line: line, cause: c, names: regexp.MustCompile(line.Names)})
		}
	}
	slices.SortStableFunc(t.rows, func(a, b *row) int { return cmp.Compare(a.Kind, b.Kind) })
	number := func(phrases cause.Phrases, neededBy ...int) int {
		for _, phrase := range phrases {
			t.add(phrase, len(t.rowsOf))
		}
		t.rowsOf = append(t.rowsOf, neededBy)
		return len(t.rowsOf) - 1
	}
	for i, r := range t.rows {
		r.needs, r.veto = []int{number(r.Has, i)}, number(r.Not)
		if r.And != nil {
			r.needs = append(r.needs, number(r.And, i))
		}
	}
	t.link()
	return t
})
