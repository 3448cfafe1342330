package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExplain(t *testing.T) {
	const failed = "error execution phase preflight: [preflight] Some fatal errors occurred:\n[ERROR Port-10250]: " +
		"Port 10250 is in use\n"
	for _, c := range []struct {
		args, stdin string
		status      int
		says        string
	}{
		{"explain -", failed, 1, "port-in-use"},
		{"explain -", `"Successfully registered node" node="a"`, 0, "registered its Node"},
		{"explain -", "hello", 3, "shows no failure"},
		{"explain", "", 2, "name a log"},
		{"explain absent.log", "", 2, "absent.log"},
		{"check -", failed, 3, "kubejoin explain"},
	} {
		o := invoke(t, c.stdin, strings.Fields(c.args)...)
		assert.Equal(t, c.status, o.status, "%s: %+v", c.args, o)
		assert.Contains(t, o.stdout+o.stderr, c.says)
		assert.False(t, c.status == 3 && strings.Contains(o.stdout, "0 errors"), o.stdout)
	}
}
