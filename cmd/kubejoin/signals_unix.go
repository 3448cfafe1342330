//go:build unix

package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// isInForeground reports whether this process gets the keys of a terminal.
func isInForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}
