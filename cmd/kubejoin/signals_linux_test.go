package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/kubejoin/kubejoin/discovery/discoverytest"
)

// watchVariable makes the test binary the command, for the tests that need a process of its own.
const watchVariable = "KUBEJOIN_TEST_WATCH"

func TestWatchInAProcess(t *testing.T) {
	script := os.Getenv(watchVariable)
	if script == "" {
		t.Skip("other tests run it")
	}
	cmd := newRoot()
	cmd.SetContext(t.Context())
	w := &watcher{output: &output{format: formatText}, machine: discoverytest.Machine(), timeout: time.Minute}
	fmt.Println("status", w.run(cmd, []string{"/bin/sh", "-c", script, "phase"}))
}

// startWatch starts watch through a shell, which first runs before. It returns once the script prints a line.
func startWatch(t *testing.T, before, script string, stdin *os.File, attributes *syscall.SysProcAttr) (
	watch *exec.Cmd, output *bufio.Reader) {
	self, err := os.Executable()
	require.NoError(t, err)
	watch = exec.Command("/bin/sh", "-c", before+`; exec "$0" -test.run=TestWatchInAProcess`, self)
	watch.Env, watch.Stdin, watch.SysProcAttr = []string{watchVariable + "=" + script}, stdin, attributes
	pipe, err := watch.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, watch.Start())
	t.Cleanup(func() { _, _ = watch.Process.Kill(), watch.Wait() })
	output = bufio.NewReader(pipe)
	_, err = output.ReadString('\n')
	require.NoError(t, err)
	return watch, output
}

func TestASignalThatIsIgnoredStaysIgnored(t *testing.T) {
	for name, s := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT} {
		t.Run(name, func(t *testing.T) {
			stdin, feed, err := os.Pipe()
			require.NoError(t, err)
			defer stdin.Close()
			watch, output := startWatch(t, "trap '' "+name, "echo started; read line; echo survived", stdin,
				&syscall.SysProcAttr{Setsid: true})
			require.NoError(t, syscall.Kill(-watch.Process.Pid, s))
			require.NoError(t, feed.Close())
			rest, _ := io.ReadAll(output)
			assert.Contains(t, string(rest), "survived\nstatus <nil>")
		})
	}
}

func TestAKeyOfATerminalIsNotPassedOnAgain(t *testing.T) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer keyboard.Close()
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	require.NoError(t, err)
	defer terminal.Close()

	// Two interrupts that come at once may count as one. So only watch is interrupted, as if by the key, and
	// then terminated. Of these two, the script must get only the second.
	const script = `trap 'echo interrupted' INT; trap 'echo terminated; exit' TERM; echo started; while :; do read a; done`
	watch, output := startWatch(t, "true", script, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	require.NoError(t, watch.Process.Signal(syscall.SIGINT))
	require.NoError(t, watch.Process.Signal(syscall.SIGTERM))
	rest, _ := io.ReadAll(output)
	assert.Contains(t, string(rest), "terminated")
	assert.NotContains(t, string(rest), "interrupted")
}
