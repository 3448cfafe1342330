//go:build !unix

package main

// isInForeground is always true here: a console sends its keys to all of its processes.
func isInForeground() bool { return true }
