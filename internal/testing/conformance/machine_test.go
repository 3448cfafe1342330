//go:build conformance

package conformance

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	k "github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/testcluster/fault"
	"github.com/kubejoin/kubejoin/internal/testcluster/pki"
	"github.com/kubejoin/kubejoin/internal/testing/sandbox"
)

// A bench is a cluster and a machine that is to join it.
type bench struct {
	*testing.T
	*fault.Stage
	node *sandbox.Node
}

func newBench(t *testing.T) bench { return bench{t, stage(t), sandbox.NewNode(t)} }

// diagnose runs the command on the node.
func (b bench) diagnose(args ...string) (report k.Report) {
	writeJoin(b.T, b.node, b.Join)
	out, _ := b.node.Command(append([]string{"kubejoin", "diagnose", "-o", "json", "--config", joinFile}, args...)...).
		Output()
	require.NoError(b.T, json.Unmarshal(out, &report), "%s", out)
	return report
}

func (b bench) join() attempt { return realJoin(b.T, b.Stage, b.node) }

func (b bench) kubeletFlags(flags string) {
	b.node.Put(sandbox.DefaultsFile, `KUBELET_EXTRA_ARGS="`+flags+`"`+"\n")
}

// No user namespace can turn swap on, so the kernel's list is covered with another.
func (b bench) swapOn() {
	b.node.Put("/run/swaps", "Filename Type Size Used Priority\n/swap.img file 1048572 0 -2\n")
	b.node.Shell("mount --bind /run/swaps /proc/swaps")
}

func (b bench) install(release, program string) {
	b.node.Shell(fmt.Sprintf("ln -sf %s/%s/%s /opt/bin", sandbox.Dir(), release, program))
}

func (b bench) listen(network, address string) {
	listener := must(net.Listen(network, address))(b.T)
	b.Cleanup(func() { _ = listener.Close() })
}

// behindProxy gives the kubelet a dead proxy, and the API server an address that is not loopback.
func (b bench) behindProxy(noProxy string) {
	b.node.Put("/etc/systemd/system/kubelet.service.d/proxy.conf",
		"[Service]\nEnvironment=HTTPS_PROXY=http://127.0.0.1:1 NO_PROXY="+noProxy+"\n")
	listener := must(net.Listen("tcp", sandbox.ControlPlaneAddress+":0"))(b.T)
	b.Cleanup(func() { _ = listener.Close() })
	go forward(listener, b.Address, 0)
	require.NoError(b.T, b.Arrange(func(s *fault.Stage) {
		s.Publish(listener.Addr().String(), s.CA.PEM())
		s.EditStored(kubeadm.StoredCluster, func(doc map[string]any) {
			doc["controlPlaneEndpoint"] = listener.Addr().String()
		})
	}))
}

func (b bench) leaveCertificate(ca *pki.Authority, name string) {
	holder := pki.New("", time.Now())
	subject := pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}
	request := &x509.CertificateRequest{
		PublicKey: holder.Key.Public(), RawSubject: must(asn1.Marshal(subject.ToRDNSequence()))(b.T),
	}
	b.node.Put("/var/lib/kubelet/pki/kubelet-client-old.pem",
		string(must(ca.Sign(request, time.Now(), 24*time.Hour))(b.T))+string(holder.KeyPEM()))
	b.node.Shell("ln -s kubelet-client-old.pem /var/lib/kubelet/pki/kubelet-client-current.pem")
}

// A machineRow is a state of the joining machine.
type machineRow struct {
	name string
	// code is the first error before and after the join. Without one, the Node registers.
	code, warning k.Code
	arrange       func(bench)
	// mend does what the fix's words say. With commands, the fix's own are run.
	mend func(b bench, f k.Finding)
	// late says that only the running kubelet shows it, so that there may be no error before the join.
	late bool
	// only is the minor version that the row needs, if any.
	only int
}

func commands(b bench, f k.Finding) {
	_, script, ok := strings.Cut(f.Fix, "\n")
	require.True(b.T, ok, f.Fix)
	b.node.Shell("swapoff() { umount /proc/swaps; }\nmodprobe() { :; }\n" +
		`sysctl() { echo "${2#*=}" >"/proc/sys/$(echo "${2%=*}" | tr . /)"; }` + "\n" + script)
}

// dropLine removes the line that the finding names.
func dropLine(b bench, f k.Finding) {
	name, line, ok := strings.Cut(f.Subject, ":")
	require.True(b.T, ok, f.Subject)
	b.node.Shell("sed -i " + strings.Split(line, ":")[0] + "d " + name)
}

func withFlags(flags string) func(bench) { return func(b bench) { b.kubeletFlags(flags) } }

// through makes kubeadm and kubejoin run under a command.
func through(command string) func(bench) {
	return withShell(`for name in kubeadm kubejoin; do rm /opt/bin/$name
		printf '#!/bin/sh\nexec ${UNDER-%s} env UNDER= %s "$@"\n' '` + command + `' ` + sandbox.Dir() + `/bin/$name \
			>/opt/bin/$name
		chmod +x /opt/bin/$name; done`)
}

// withEdit changes the join's file as no Params can.
func withEdit(line string) func(bench) {
	return func(b bench) {
		b.Join.KubeletArgs = []joinconfig.Arg{{Name: "node-labels", Value: "a=b"}}
		b.Join.Taints = []corev1.Taint{{Key: "a", Effect: corev1.TaintEffectNoSchedule}}
		b.node.Put(joinEdits, line+"\n")
	}
}

func withPatch(name, text string) func(bench) {
	return func(b bench) {
		b.Join.PatchesDirectory = "/run/patches"
		b.node.Put("/run/patches/"+name, text)
	}
}

// with runs a script, and gives the kubelet flags.
func with(script, flags string) func(bench) {
	return func(b bench) {
		b.node.Shell(script)
		b.kubeletFlags(flags)
	}
}

func withShell(script string) func(bench) { return func(b bench) { b.node.Shell(script) } }

func assertFirstError(t *testing.T, when string, want k.Code, report k.Report) {
	t.Helper()
	if want == "" {
		assert.NoError(t, report.Err(), when)
	} else if assert.Error(t, report.Err(), "%s: %v", when, report) {
		assert.Equal(t, want, report.Findings[0].Code, "%s: %v", when, report.Findings)
	}
}

// TestMachines diagnoses each machine before and after a real join, and tries our fix.
func TestMachines(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	for _, row := range slices.Concat(machineFaults(), machinesThatJoin(), rarerMachines()) {
		versioned := row.only != 0 ||
			slices.Contains([]k.Code{k.CodeKubeletFlagInvalid, k.CodeSwapEnabled, k.CodeRuntimeUnreachable}, row.code)
		if row.only != 0 && !isRelease(row.only) || *versionedOnly && !versioned {
			continue
		}
		t.Run(row.name, func(t *testing.T) {
			b := newBench(t)
			row.arrange(b)
			before := b.diagnose()
			if !row.late || before.Err() != nil {
				assertFirstError(t, "before", row.code, before)
			}
			assert.True(t, row.warning == "" || before.Has(row.warning))
			joined := b.join()
			require.Equal(t, row.code == "", joined.registered, joined.log)
			if !row.late {
				assertExplained(t, joined, before)
			}
			if joined.registered {
				after := b.diagnose()
				assert.NoError(t, after.Err())
				assert.True(t, after.Has(k.CodeNodeAlreadyJoined), "%v", after)
				return
			}
			after := b.diagnose()
			assertFirstError(t, "after", row.code, after)
			if row.mend == nil || t.Failed() || *versionedOnly {
				return
			}
			row.mend(b, after.Findings[0])
			if left := b.diagnose(); left.Err() != nil {
				// The sandbox's kubelet is not restarted, so its journal may still end with the cause.
				i := slices.IndexFunc(left.Findings, func(f k.Finding) bool { return f.Subject != "journalctl -u kubelet" })
				require.Equal(t, k.CodeLeftoverFiles, left.Findings[max(i, 0)].Code, "%v", left.Findings)
				commands(b, left.Findings[i])
			}
			require.NoError(t, b.diagnose().Err())
			joined = b.join()
			assert.True(t, joined.registered, joined.log)
		})
	}
}

func TestDiagnosisChangesNoFile(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	b := newBench(t)
	const list = `find /etc /var/lib /var/log /run /opt -xdev ! -path '*containerd*' ! -name join.yaml -printf '%p %y ` +
		`%m %s %T@\n' | sort`
	for range 2 { // before a join, and after one that fails
		b.kubeletFlags("--max-pods=-1")
		writeJoin(t, b.node, b.Join)
		before := string(must(b.node.Command("sh", "-c", list).Output())(t))
		require.Contains(t, before, sandbox.DropInFile)
		require.Error(t, b.diagnose("--rehearse").Err())
		assert.Equal(t, before, string(must(b.node.Command("sh", "-c", list).Output())(t)))
		b.join()
	}
}

func isRelease(minor int) bool { return cp.Since(uint(minor)) && !cp.Since(uint(minor+1)) }

// The playbook runs on this machine, which is no node, so a stand-in turns --machine off.
func TestAnsibleOnJoiningHosts(t *testing.T) {
	standIn := writeFile(t, "kubejoin", []byte("#!/bin/sh\nexec "+cp.Path("kubejoin")+` "$@" --machine=false`))
	require.NoError(t, os.Chmod(standIn, 0o700))
	inventory := writeFile(t, "hosts.ini", []byte("[kube_node]\nlocalhost ansible_connection=local ansible_become=False "+
		"ansible_python_interpreter='{{ ansible_playbook_python }}'\n"))
	for fault, says := range map[string]string{"": "failed=0", "pin-mismatch": "ca-pin-mismatch: "} {
		config := joinConfig(t, stage(t, strings.Fields(fault)...).Join, joinconfig.V1beta3)
		cmd := cp.Command(t.Context(), "ansible-playbook", "-i", inventory, "-e", "kubejoin_config="+config,
			must(filepath.Abs(root+"/examples/ansible/hosts.yml"))(t))
		cmd.Env = append(cmd.Env, "LC_ALL=C.UTF-8", "PATH="+filepath.Dir(standIn)+":"+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		assert.Equal(t, fault == "", err == nil, "%s", out)
		assert.Contains(t, string(out), says)
	}
}
