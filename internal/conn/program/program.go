// Package program runs another program for no longer than its context lasts, and
// keeps a bounded amount of its output.
package program

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Call is one run of a program.
type Call struct {
	Path string
	Args []string
	// Env is added to this process's environment.
	Env   []string
	Stdin string
	// Limit is how many bytes of each stream are kept. The rest is dropped.
	Limit int
}

// Output is what the program wrote.
type Output struct{ Stdout, Stderr string }

// Run also returns the output of a program that failed. When ctx ends, the
// program and its children are killed.
func (c Call) Run(ctx context.Context) (Output, error) {
	stdout, stderr := &capped{limit: c.Limit}, &capped{limit: c.Limit}
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.Env...), strings.NewReader(c.Stdin), stdout, stderr
	cmd.WaitDelay = time.Second // a daemon that it started may hold the pipes; with less, a busy machine loses output
	killChildrenToo(cmd)
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if err != nil {
		err = cmp.Or(ctx.Err(), err)
	}
	return Output{string(stdout.data), string(stderr.data)}, err
}

type capped struct {
	data  []byte
	limit int
}

func (c *capped) Write(p []byte) (int, error) {
	c.data = append(c.data, p[:min(len(p), c.limit-len(c.data))]...)
	return len(p), nil
}
