package machine

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubeconfig"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// readState finds how far kubeadm has come on this machine.
func (x *examination) readState(shown properties) {
	e := &x.facts.State
	e.Files.Asked = true
	for _, name := range host.Leftovers() {
		if _, err := x.stat(name); err == nil {
			e.Files.Value = append(e.Files.Value, name)
		} else if errors.Is(err, fs.ErrPermission) {
			e.Files.Failure = fact.FailureOf(quote.FileError(name, err))
		}
	}
	state := shown.get("ActiveState")
	if state == "" {
		out, _ := x.run("", "systemctl", "is-active", "kubelet")
		state = strings.TrimSpace(out.Stdout)
	}
	text, _ := x.read("/proc/uptime")
	uptime, _ := time.ParseDuration(strings.Split(text, " ")[0] + "s")
	if e.Running, e.Age = state == "active", uptime; uptime < 3*time.Minute {
		out, _ := x.run("", "systemctl", "is-system-running")
		e.Booting = strings.HasPrefix(out.Stdout, "starting") || strings.HasPrefix(out.Stdout, "initializing")
	}
	began, isJoining := x.kubeadmBegan()
	if config, err := x.stat(host.ConfigFile); err == nil {
		e.Age = min(uptime, time.Since(config.ModTime()).Abs())
		e.Configured = !isJoining || e.Age < uptime-began
	}
	if started, err := time.ParseDuration(shown.get("ExecMainStartTimestampMonotonic") + "us"); err == nil {
		if shown.get("NRestarts") == "0" {
			e.Age = min(e.Age, max(uptime-started, 0))
		} else {
			e.Restarts, _ = strconv.Atoi(shown.get("NRestarts"))
			e.Restarted = uptime-started < 15*time.Second
		}
	}
	manifest, _ := x.read(host.Manifest("kube-apiserver"))
	if m := localServer.FindStringSubmatch(manifest); m != nil {
		e.LocalServer = m[1]
		text, _ := x.read(host.AdminConf)
		if admin, err := kubeconfig.Load([]byte(text)); err == nil {
			if cluster, err := kubeconfig.Cluster(admin); err == nil {
				e.Endpoint = cluster.Server
			}
		}
		etcd, _ := x.read(host.Manifest("etcd"))
		e.Expiries = x.expiries(manifest + etcd)
	}
	if e.Joining = isJoining; x.predicts() && x.ControlPlane && x.IsOfCluster != nil {
		x.readForeign()
	}
}

func (x *examination) expiries(manifests string) map[string]time.Time {
	all := map[string]time.Time{}
	for _, m := range ownCertificate.FindAllStringSubmatch(manifests, -1) {
		text, _ := x.read(m[1])
		if chain, err := trust.Certificates([]byte(text)); err == nil { // of any other, its container's log tells
			all[m[1]] = chain[0].NotAfter
		}
	}
	return all
}

// readForeign finds files that kubeadm's preflight passes over, and at which a later phase stops.
func (x *examination) readForeign() {
	for name := range strings.FieldsSeq(`admin.conf controller-manager.conf scheduler.conf pki/apiserver.crt
		pki/apiserver-kubelet-client.crt`) {
		name = path.Join(path.Dir(host.AdminConf), name)
		text, err := x.read(name)
		if err != nil {
			continue
		}
		certificate := []byte(text)
		if config, err := kubeconfig.Open(name, ""); err == nil && path.Ext(name) == ".conf" {
			if certificate = config.CAData; len(certificate) == 0 {
				continue
			}
		}
		if !x.IsOfCluster(certificate) {
			x.facts.State.Foreign = append(x.facts.State.Foreign, name)
		}
	}
}

var (
	localServer    = regexp.MustCompile(`kube-apiserver\.advertise-address\.endpoint: ['"]?([^\s'"]+)`)
	ownCertificate = regexp.MustCompile(`(?m)^[^#\n]*--(?:tls-cert-file|etcd-certfile|cert-file)=([^\s'"]+)`)
	runsKubeadm    = regexp.MustCompile(`\A(?:[^\x00]*/)?kubeadm\x00(?:.*\x00)?(?:join|init)\x00`)
)

// kubeadmBegan returns when, after the boot, a kubeadm that is still running a whole join or init began.
func (x *examination) kubeadmBegan() (time.Duration, bool) {
	const startField, tick = 21, 10 * time.Millisecond
	processes, _ := fs.Glob(x.files, "proc/[0-9]*")
	for _, dir := range processes {
		command, _ := fs.ReadFile(x.files, dir+"/cmdline")
		if runsKubeadm.Match(command) && !bytes.Contains(command, []byte("\x00phase\x00")) {
			if rows, _ := x.table(dir+"/stat", 0); len(rows) > 0 && len(rows[0]) > startField {
				ticks, _ := strconv.Atoi(rows[0][startField])
				return time.Duration(ticks) * tick, true
			}
		}
	}
	return 0, false
}

// journal returns the last lines of a unit.
func (x *examination) journal(unit string, since time.Duration) (string, error) {
	out, err := x.run("", "journalctl", "-u", unit, "--no-pager", "-n", "2000", "--since",
		fmt.Sprintf("@%.3f", float64(time.Now().Add(-since).UnixMilli())/1000))
	return out.Stdout, err
}

// readJournal leaves out the time before a join, in which the kubelet fails over and over for want of its
// configuration.
func (x *examination) readJournal() {
	if e := &x.facts.State; e.Configured {
		text, err := x.journal("kubelet", e.Age+time.Second/2)
		e.Journal = fact.Of(latestStart(text), err)
	}
}

var klogProcess = regexp.MustCompile(`[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +(\d+) |kubelet\[(\d+)\]:`)

// latestStart returns the lines of the last kubelet process. If that has not come far enough to have
// failed or not, they begin with the one before.
func latestStart(journal string) string {
	before, start, offset, process := 0, 0, 0, ""
	for l := range strings.Lines(journal) {
		if m := klogProcess.FindStringSubmatch(l); m != nil && m[1]+m[2] != process {
			before, start, process = start, offset, m[1]+m[2]
		}
		offset += len(l)
	}
	if !cameFar.MatchString(journal[start:]) {
		start = before
	}
	return journal[start:]
}

var cameFar = regexp.MustCompile(
	`command failed|panic: |Failed to (start|listen)|SyncLoop|Successfully registered|previously registered|Starting ` +
		`Kubelet Plugin ` +
		`Manager`)

func (x *examination) readCredentials() {
	e := &x.facts.State
	own := x.facts.Settings.Get("--kubeconfig", host.KubeletConf)
	x.facts.Access.Kubeconfig = func() (*rest.Config, error) {
		config, err := kubeconfig.Open(own, "")
		bootstrap := x.facts.Settings.Get("--bootstrap-kubeconfig", host.BootstrapConf)
		if err != nil || e.Certificate.Absent() && len(config.CertData) == 0 {
			if other, err := kubeconfig.Open(bootstrap, ""); err == nil {
				return other, nil
			}
		}
		return config, err
	}
	e.CertificateFile = path.Join(x.facts.Settings.Get("--cert-dir", "/var/lib/kubelet/pki"), "kubelet-client-current.pem")
	text, err := x.read(e.CertificateFile)
	if e.Certificate = fact.Of(host.Certificate{}, err); err != nil {
		return
	}
	if pair, err := tls.X509KeyPair([]byte(text), []byte(text)); err != nil {
		e.Certificate = fact.Without[host.Certificate]("%s holds no certificate with its key", quote.Text(e.CertificateFile))
	} else {
		e.Certificate.Value = host.Certificate{Node: strings.TrimPrefix(pair.Leaf.Subject.CommonName, "system:node:"),
			Issuer: pair.Leaf.Issuer.CommonName, Expires: pair.Leaf.NotAfter}
		x.facts.Access.CertificatePEM = func() []byte { return []byte(text) }
	}
}
