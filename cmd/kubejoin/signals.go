package main

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// runPassingSignals runs a command, which gets each signal as often as it would without us.
func runPassingSignals(child *exec.Cmd) error {
	signals := make(chan os.Signal, 4)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup: the command then inherits that
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case err := <-ended:
			return err
		case s := <-signals:
			// A terminal sends the signals of its keys to the command too.
			if isOfKey := s == os.Interrupt || s == syscall.SIGQUIT; !isOfKey || !isInForeground() {
				_ = child.Process.Signal(s)
			}
		}
	}
}
