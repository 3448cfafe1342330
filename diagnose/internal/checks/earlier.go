package checks

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var earlierChecks = append(only(
	toJoin,
	check{
		part: "certificate",
		needs: func(s *snapshot.Snapshot) needs {
			return needs{"the kubelet's certificate": s.Host.Value.State.Certificate}
		},
		judge: ownCertificate,
	},
	check{
		part: "journal",
		when: func(s *snapshot.Snapshot) bool {
			return s.Host.Value.State.Journal.Asked && s.Host.Value.State.Has(host.CACert)
		},
		needs: func(s *snapshot.Snapshot) needs { return needs{"the kubelet's journal": s.Host.Value.State.Journal} },
		judge: journal,
	},
	check{judge: leftovers},
), check{when: isNode, judge: joined})

func joined(s *snapshot.Snapshot) outcome {
	if s.Host.Value.State.Joining {
		return saw("kubeadm is running on this machine")
	}
	return found(cause.NodeAlreadyJoined.At("this machine",
		"it is already a node of this cluster, so kubeadm would refuse to join it again"))
}

// moveAside returns the commands that clear the way for a new join, and destroy nothing.
func moveAside(names ...string) string {
	commands := "systemctl stop kubelet"
	for _, name := range names {
		commands += "\nmv --backup=numbered -T " + quote.Shell(name) + " " + quote.Shell(name+".old")
	}
	return commands
}

// holdsNode reports whether the kubelet of a join that failed runs, and has registered this join's Node.
func holdsNode(s *snapshot.Snapshot) bool {
	e := s.Host.Value.State
	return e.Running && s.OwnNode.OK() && e.Certificate.Value.Node == s.Given.NodeName
}

func leftovers(s *snapshot.Snapshot) outcome {
	earlier, files := s.Host.Value.State, inTheWay(s)
	fix := "Move them aside, and join again:\n" + moveAside(files...)
	switch {
	case len(files) == 0:
		return outcome{saw: "no file of one is in the way", lacks: needs{"kubeadm's folders": earlier.Files}}
	case earlier.Has(host.Manifest("etcd")), earlier.Has(host.Manifest("kube-apiserver")),
		slices.ContainsFunc(files, func(name string) bool {
			return !strings.HasPrefix(name,
				path.Dir(host.KubeletConf)+"/")
		}):
		fix = "This machine holds etcd data or control-plane manifests. Make sure that no cluster needs them, and take " +
			"a backup."
	case holdsNode(s):
		fix = "Move them aside, delete the Node that this kubelet has registered, and join again:\n" + moveAside(files...)
	case earlier.Running && !s.Own.Asked && !earlier.Certificate.Absent():
		fix = "A kubelet runs with them, and it could not be seen whether it is a working node. If it is not, stop it " +
			"and move these files aside."
	}
	return found(
		cause.LeftoverFiles.FixedBy(fix).At(quote.Text(files[0]), "kubeadm stops at these files of an earlier join: %s",
			quote.Text(quote.List(files))))
}

// ownCertificate judges a certificate that the kubelet would use in place of a new one.
func ownCertificate(s *snapshot.Snapshot) outcome {
	e := s.Host.Value.State
	switch f, isMisnamed := misnamed(s, cause.NodeNameMismatch.FixedBy("Move the certificate aside, so that the kubelet "+
		"asks for a new one, and join again:\n"+moveAside(path.Dir(e.CertificateFile)))); {
	case !s.Now.Before(e.Certificate.Value.Expires):
	case s.Own.Value.Failure.Is(fact.Rejected) || !s.Own.Asked && s.OwnIssued.OK() && !s.OwnIssued.Value:
		return found(rejected(s))
	case isMisnamed:
		return found(f)
	case s.Own.Asked && notIssued(s):
		return registers(s.Own.Value, "a dry run with the kubelet's certificate")
	}
	return outcome{}
}

// misnamed holds the name in the kubelet's certificate against the one that it takes, unless a cloud provider gives
// that.
func misnamed(s *snapshot.Snapshot, c cause.Cause) (finding, bool) {
	m := s.Host.Value
	own, name := m.State.Certificate, strings.ToLower(m.Settings.Get("--hostname-override", m.Hostname))
	isKnown := own.OK() && m.Settings.Get("--cloud-provider", "external") == "external" &&
		(toJoin(s) || m.Unit.OK() && !m.Unit.Value.Wrapped)
	return c.At(cmp.Or(m.Settings["--hostname-override"].Source, quote.Text(m.State.CertificateFile)),
		"the kubelet's certificate is for %s, and it registers as %s, which that certificate does not allow",
		quote.Value(own.Value.Node), quote.Value(name)), isKnown && own.Value.Node != name
}

// journal says why the earlier join failed. Once its files are moved aside, that is a warning, since the cause may have
// been mended.
func journal(s *snapshot.Snapshot) outcome {
	earlier := s.Host.Value.State
	switch f, named, mayBeMended := ofJournal(s); {
	case named && mayBeMended:
		return outcome{fallbacks: []finding{cause.JoinFailed.As(kubejoin.Warning).FixedBy("Unless that has been mended, correct "+
			"what the line names before you join again.").At(f.Subject, "at the earlier join, %s", f.Message)}}
	case named:
		f.Cause = f.ErrorIf(len(inTheWay(s)) > 0)
		return outcome{fromLogs: []finding{f}}
	case !earlier.Running || !s.OwnNode.Or(s.Node).Absent(), ofMendedProxy(s):
		return outcome{}
	case earlier.Certificate.Absent():
		return outcome{
			fallbacks: []finding{
				cause.NodeCertificateMissing.At("this machine", "the kubelet runs, and has no client certificate%s", lastError(s)),
			},
		}
	}
	return outcome{
		fallbacks: []finding{
			cause.NodeNotRegistered.At("this machine", "the kubelet runs with a certificate, and its Node is not there%s",
				lastError(s)),
		},
	}
}

var registrationError = regexp.MustCompile(
	`"(?:Unable to register node|Failed while requesting a signed certificate).*|certificate_manager\.go.*Failed while.*`)

// lastError quotes what the kubelet last said of its certificate request or its registration.
func lastError(s *snapshot.Snapshot) string { return lastSaid(s, registrationError) }

func lastSaid(s *snapshot.Snapshot, lines *regexp.Regexp) string {
	if all := lines.FindAllString(s.Host.Value.State.Journal.Value, -1); len(all) > 0 {
		return ". It last said: " + quote.Text(all[len(all)-1])
	}
	return ""
}

// ofMendedProxy reports whether the kubelet still runs with a proxy that its unit no longer has.
func ofMendedProxy(s *snapshot.Snapshot) bool { return strings.Contains(lastError(s), "proxyconnect") }

func rejected(s *snapshot.Snapshot) finding {
	own, file := s.Host.Value.State.Certificate.Value, s.Host.Value.State.CertificateFile
	fix := "If it is of an earlier cluster, move it aside and join again:\n" + moveAside(path.Dir(file))
	return cause.NodeCertificateRejected.FixedBy(fix).At(quote.Text(file), "the API server does not accept this "+
		"certificate, which the kubelet goes on using. kubeadm says that the node has joined, and no Node appears. Its "+
		"issuer is %s: that of an earlier cluster, or a signing CA that is not in the API server's --client-ca-file",
		quote.Value(own.Issuer))
}
