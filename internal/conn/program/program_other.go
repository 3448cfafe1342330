//go:build !unix

package program

import "os/exec"

func killChildrenToo(*exec.Cmd) {}
