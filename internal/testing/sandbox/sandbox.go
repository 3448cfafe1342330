//go:build linux

// Package sandbox runs a test where a real kubelet is harmless: as an unprivileged
// user's root, in user, mount, network and PID namespaces of its own. It cannot
// change this machine's sysctls, cgroups or files, and it reaches no network.
package sandbox

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	insideVariable = "KUBEJOIN_SANDBOX"
	nobody         = 65534
)

// The sandbox's own addresses. NodeAddress is that of the default route.
const (
	ControlPlaneAddress = "192.0.2.10"
	NodeAddress         = "192.0.2.20"
)

// Dir returns the folder with the sandbox's programs, or "" outside a sandbox.
func Dir() string { return os.Getenv(insideVariable) }

// Init is the first call of TestMain. It acts as the stand-ins of a node, which are
// links to the test binary, and else sets up a sandbox that has just been entered.
func Init() error {
	if standIn, ok := standIns()[filepath.Base(os.Args[0])]; ok {
		os.Exit(standIn(os.Args[1:]))
	}
	if Dir() == "" {
		return nil
	}
	return shell(exec.Command("sh"), `
		mount --make-rprivate /; mount -t proc none /proc; mount -t tmpfs none "$TMPDIR"
		ip link set lo up; ip link add eth0 type veth peer name peer; ip link set eth0 up; ip link set peer up
		ip addr add `+NodeAddress+`/24 dev eth0; ip addr add `+ControlPlaneAddress+`/32 dev eth0
		ip route add default via 192.0.2.1`)
}

func shell(cmd *exec.Cmd, script string) error {
	cmd.Stdin = strings.NewReader("set -e\n" + script)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// Enter reports whether the test is inside a sandbox. Outside, it runs the test
// again in a new one, beside other such tests, and fails if that run does. folders
// maps a folder of the sandbox to the programs that it is to hold, and env gives
// variables, in which $DIR is the sandbox's folder.
func Enter(t *testing.T, folders map[string][]string, env ...string) bool {
	t.Helper()
	if Dir() != "" {
		return true
	}
	t.Parallel()
	pattern := "^" + t.Name() + "$"
	if _, subtests, ok := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); ok {
		pattern += "/" + subtests
	}
	Run(t, folders, env, "-test.run="+pattern)
	return false
}

// Run runs the test binary with arguments in a new sandbox.
func Run(t testing.TB, folders map[string][]string, env []string, args ...string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "kubejoin-sandbox-") //nolint:usetesting // t.TempDir is closed to that user
	require.NoError(t, err)
	defer func() { _ = os.RemoveAll(dir) }()
	self, err := os.Executable()
	require.NoError(t, errors.Join(err, os.Chmod(dir, 0o755), os.Mkdir(dir+"/tmp", 0o755), provide(self, dir+"/test")))
	for folder, programs := range folders {
		for _, program := range programs {
			require.NoError(t, provide(program, filepath.Join(dir, folder, filepath.Base(program))))
		}
	}

	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") || slices.Contains([]string{"test.v", "test.skip", "test.short"}, f.Name) {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	cmd := exec.CommandContext(t.Context(), dir+"/test", args...)
	cmd.Dir, cmd.Env = dir, []string{insideVariable + "=" + dir, "TMPDIR=" + dir + "/tmp", "PATH=" + systemPath}
	for _, variable := range env {
		cmd.Env = append(cmd.Env, strings.ReplaceAll(variable, "$DIR", dir))
	}
	uid, gid, root := os.Getuid(), os.Getgid(), os.Getuid() == 0
	if root {
		uid, gid = nobody, nobody
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		UidMappings:                []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
		GidMappings:                []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
		GidMappingsEnableSetgroups: root, Credential: &syscall.Credential{NoSetGroups: !root}, Pdeathsig: syscall.SIGKILL,
	}
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start(),
		"a real node needs unprivileged user namespaces. Check the sysctls user.max_user_namespaces, "+
			"kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns, or a container's "+
			"seccomp profile")
	lines := bufio.NewReader(out)
	for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
		fmt.Print("  | " + line)
	}
	require.NoError(t, cmd.Wait(), "in the sandbox")
}

const systemPath = "/usr/sbin:/usr/bin:/sbin:/bin"

// provide links or copies a program to where all can run it.
func provide(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o755)); err != nil {
		return err
	}
	if info, err := os.Stat(from); err == nil && info.Mode()&0o005 == 0o005 && os.Link(from, to) == nil {
		return nil
	}
	data, err := os.ReadFile(from)
	return cmp.Or(err, os.WriteFile(to, data, 0o755), os.Chmod(to, 0o755))
}
