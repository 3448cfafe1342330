package commandline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Flag is one flag of a program of Kubernetes.
type Flag struct {
	// Name has no leading dashes, and - for each _, as those programs read it. Value is "true" if none
	// was written.
	Name, Value string
	// Index is that of its word.
	Index int
}

// Flags reads --name=value, --name value and --name. A flag takes the next word as its
// value, unless it is one of the booleans or that word is a flag too. others are the
// indexes of the words that are left.
func Flags(words []string, booleans ...string) (flags []Flag, others []int) {
	isFlag := func(word string) bool {
		_, err := strconv.Atoi(word)
		return strings.HasPrefix(word, "-") && err != nil
	}
	for i := 0; i < len(words); i++ {
		if !isFlag(words[i]) {
			others = append(others, i)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		f := Flag{Name: strings.ReplaceAll(name, "_", "-"), Value: value, Index: i}
		switch {
		case hasValue:
		case i+1 < len(words) && !isFlag(words[i+1]) && !slices.Contains(booleans, f.Name):
			i++
			f.Value = words[i]
		default:
			f.Value = "true"
		}
		flags = append(flags, f)
	}
	return flags, others
}

var prose = regexp.MustCompile(`\A[\pL'(][\pL'-]*[.,:!)]*\z`)

// IsProse reports whether a word can be of a sentence around the command.
func IsProse(word string) bool { return prose.MatchString(word) }
