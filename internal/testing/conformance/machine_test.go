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
	"github.com/kubejoin/kubejoin/internal/host"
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
	b.node.Shell("sed -i " + line + "d " + name)
}

func withFlags(flags string) func(bench) { return func(b bench) { b.kubeletFlags(flags) } }

func withShell(script string) func(bench) { return func(b bench) { b.node.Shell(script) } }

func machineFaults() []machineRow {
	ignoring := func(check string, arrange func(bench)) func(bench) {
		return func(b bench) {
			arrange(b)
			b.Join.IgnorePreflightErrors = []string{check}
		}
	}
	return []machineRow{
		{name: "no runtime", code: k.CodeRuntimeUnreachable, arrange: func(b bench) { b.node.StopRuntime() },
			mend: func(b bench, _ k.Finding) { b.node.StartRuntime() }},
		{name: "CRI is off", code: k.CodeRuntimeCRIUnavailable, arrange: func(b bench) {
			b.node.Put(sandbox.RuntimeConfig,
				"disabled_plugins = [\"io.containerd.grpc.v1.cri\"]\n"+b.node.Read(sandbox.RuntimeConfig))
			b.node.StartRuntime()
		}, mend: func(b bench, _ k.Finding) {
			b.node.Shell("sed -i /disabled_plugins/d " + sandbox.RuntimeConfig)
			b.node.StartRuntime()
		}},
		{name: "two runtimes", code: k.CodeRuntimeAmbiguous,
			arrange: withShell("mkdir /run/crio; ln -s /run/containerd/containerd.sock /run/crio/crio.sock"),
			mend:    func(b bench, _ k.Finding) { b.Join.CRISocket = "unix:///run/containerd/containerd.sock" }},
		{name: "swap", code: k.CodeSwapEnabled, arrange: bench.swapOn, mend: commands},
		{name: "swap that only kubeadm ignores", code: k.CodeSwapEnabled, arrange: ignoring("all", bench.swapOn)},
		{
			name:    "a flag and its value apart",
			code:    k.CodeKubeletFlagInvalid,
			arrange: withFlags("--fail-swap-on false"),
			mend:    dropLine,
		},
		{
			name:    "a name of 64 characters",
			code:    k.CodeNodeNameInvalid,
			arrange: func(b bench) { b.Join.NodeName = strings.Repeat("n", 64) },
		},
		{
			name:    "no patch folder",
			code:    k.CodeArgumentInvalid,
			arrange: func(b bench) { b.Join.PatchesDirectory = "/absent" },
		},
		{name: "a JSON patch that the kubelet refuses", code: k.CodeKubeletConfigInvalid, arrange: func(b bench) {
			b.Join.PatchesDirectory = "/run/patches"
			b.node.Put("/run/patches/kubeletconfiguration+json.json", `[{"op": "add", "path": "/maxPods", "value": -1}]`)
		}},
		{name: "a removed flag", code: k.CodeKubeletFlagInvalid, arrange: withFlags("--network-plugin=cni"), mend: dropLine},
		{name: "a removed gate", code: k.CodeKubeletFlagInvalid, arrange: withFlags("--feature-gates=IPv6DualStack=true"),
			mend: dropLine},
		{name: "a role label", code: k.CodeKubeletFlagInvalid,
			arrange: withFlags("--node-labels=node-role.kubernetes.io/worker="), mend: dropLine},
		{name: "no bootstrap flags", code: k.CodeKubeletFlagInvalid,
			arrange: withShell(`sed -i 's/ $KUBECONFIGS//' ` + sandbox.DropInFile)},
		{name: "two node IPs of one family", code: k.CodeNodeIPInvalid,
			arrange: withFlags("--node-ip=192.0.2.20,192.0.2.10"), mend: dropLine},
		{name: "a proxy in the unit", code: k.CodeProxyRefused, arrange: func(b bench) { b.behindProxy("localhost") },
			mend: func(b bench, f k.Finding) {
				name, _, _ := strings.Cut(f.Subject, ":")
				b.node.Shell("sed -i s/localhost/" + sandbox.ControlPlaneAddress + "/ " + name)
			}},
		{name: "a certificate of an earlier cluster", code: k.CodeNodeCertificateRejected, mend: commands,
			arrange: func(b bench) { b.leaveCertificate(pki.New("kubernetes", time.Now()), sandbox.HostName) }},
		{name: "a certificate for another name", code: k.CodeNodeNameMismatch, mend: commands,
			arrange: func(b bench) { b.leaveCertificate(b.CA, "earlier-name") }},
		{name: "kubelet.conf is left", code: k.CodeLeftoverFiles, arrange: func(b bench) {
			b.node.Put(host.KubeletConf, "")
		}, mend: commands},
		{name: "ca.crt is left", code: k.CodeLeftoverFiles, arrange: func(b bench) {
			b.node.Put(host.CACert, string(b.CA.PEM()))
		}, mend: commands},
		{name: "the host name is taken", code: k.CodeNodeNameTaken, arrange: func(b bench) {
			b.AddNode(sandbox.HostName, corev1.ConditionTrue)
		}},

		{name: "kubeadm is too new", code: k.CodeVersionSkew, only: 31, arrange: func(b bench) {
			b.install("1.34", "kubeadm")
		}},
		{name: "the kubelet is too old", code: k.CodeVersionSkew, only: 34, arrange: func(b bench) {
			b.install("1.29", "kubelet")
		}},
		{name: "no kubelet", code: k.CodeProgramMissing, arrange: withShell("rm /opt/bin/kubelet")},
		{name: "no conntrack", code: k.CodeProgramMissing, only: 31,
			arrange: withShell("rm /opt/bin/conntrack; ! command -v conntrack || mount --bind /dev/null $(command -v " +
				"conntrack)")},
		{name: "the kubelet's port is taken", code: k.CodePortInUse, arrange: func(b bench) { b.listen("tcp", ":10250") }},
		{name: "a port that only kubeadm ignores", code: k.CodePortInUse,
			arrange: ignoring("Port-10250", func(b bench) { b.listen("tcp", ":10250") })},
		{name: "no forwarding", code: k.CodeKernelSettingMissing,
			arrange: withShell("echo 0 >/proc/sys/net/ipv4/ip_forward"), mend: commands},
		{name: "no inotify instances", code: k.CodeHostLimitReached, arrange: func(b bench) {
			const limit = "/proc/sys/user/max_inotify_instances" // of the sandbox's user namespace
			old := must(os.ReadFile(limit))(b.T)
			b.Cleanup(func() { _ = os.WriteFile(limit, old, 0) })
			require.NoError(b.T, os.WriteFile(limit, []byte("1"), 0))
		}},
		{name: "a full disk", code: k.CodeHostLimitReached,
			arrange: withShell("mkdir /var/lib/kubelet; mount -t tmpfs -o size=4k none /var/lib/kubelet; " +
				"echo >/var/lib/kubelet/filler")},
	}
}

func machinesThatJoin() []machineRow {
	return []machineRow{
		{name: "healthy", arrange: func(bench) {}},
		{name: "swap that is allowed", arrange: func(b bench) {
			b.swapOn()
			b.kubeletFlags("--fail-swap-on=false")
		}},
		{name: "an older kubeadm", warning: k.CodeVersionSkew, only: 34, arrange: func(b bench) {
			b.install("1.29", "kubeadm")
		}},
		{name: "an upper-case host name", arrange: withShell("hostname Worker-1")},
		{name: "a kubelet three versions old", only: 34, arrange: func(b bench) { b.install("1.31", "kubelet") }},
		{name: "NO_PROXY with a CIDR", arrange: func(b bench) { b.behindProxy("192.0.2.0/24") }},
		{name: "allowed labels",
			arrange: withFlags("--node-labels=node.kubernetes.io/pool=a,topology.kubernetes.io/zone=b,example.com/c=")},
		{name: "no resolvConf file", warning: k.CodeKubeletConfigInvalid,
			arrange: withFlags("--resolv-conf=/run/systemd/resolve/resolv.conf")},
		{name: "forwarding that is ignored", arrange: func(b bench) {
			b.node.Shell("echo 0 >/proc/sys/net/ipv4/ip_forward")
			b.Join.IgnorePreflightErrors = []string{"FileContent--proc-sys-net-ipv4-ip_forward"}
		}},
	}
}

func assertFirstError(t *testing.T, when string, want k.Code, report k.Report) {
	t.Helper()
	if want == "" {
		assert.NoError(t, report.Err(), when)
	} else if assert.Error(t, report.Err(), when) {
		assert.Equal(t, want, report.Findings[0].Code, "%s: %v", when, report.Findings)
	}
}

// TestMachines diagnoses each machine before and after a real join, and tries our fix.
func TestMachines(t *testing.T) {
	if !inSandbox(t) {
		return
	}
	for _, row := range append(machineFaults(), machinesThatJoin()...) {
		versioned := row.only != 0 ||
			slices.Contains([]k.Code{k.CodeKubeletFlagInvalid, k.CodeSwapEnabled, k.CodeRuntimeUnreachable}, row.code)
		if row.only != 0 && !isRelease(row.only) || *versionedOnly && !versioned {
			continue
		}
		t.Run(row.name, func(t *testing.T) {
			b := newBench(t)
			row.arrange(b)
			before := b.diagnose()
			assertFirstError(t, "before", row.code, before)
			assert.True(t, row.warning == "" || before.Has(row.warning))
			joined := b.join()
			require.Equal(t, row.code == "", joined.registered, joined.log)
			assertExplained(t, joined, before)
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
				require.Equal(t, k.CodeLeftoverFiles, left.Findings[0].Code, "%v", left.Findings)
				commands(b, left.Findings[0])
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
