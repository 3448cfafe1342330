package commandline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFlags(t *testing.T) {
	for line, want := range map[string]struct {
		flags  []Flag
		others []int
	}{
		"run --a_b=c=d":  {[]Flag{{"a-b", "c=d", 1}}, []int{0}},
		"--a b c":        {[]Flag{{"a", "b", 0}}, []int{2}},
		"--a -1":         {[]Flag{{"a", "-1", 0}}, nil},
		"--a -v 2":       {[]Flag{{"a", "true", 0}, {"v", "2", 1}}, nil},
		"--switch false": {[]Flag{{"switch", "true", 0}}, []int{1}},
	} {
		flags, others := Flags(strings.Fields(line), "switch")
		assert.Equal(t, want.flags, flags, line)
		assert.Equal(t, want.others, others, line)
	}
}
