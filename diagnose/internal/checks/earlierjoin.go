package checks

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

var earlierChecks = []check{
	{
		part: "certificate", when: toJoin, judge: leftCertificate,
		needs: func(s *snapshot.Snapshot) needs {
			return needs{"the kubelet's certificate": s.Host.Value.State.Certificate}
		},
	},
	{
		part: "journal", when: hasFailedToJoin, judge: earlierFailure,
		needs: func(s *snapshot.Snapshot) needs { return needs{"the kubelet's journal": s.Host.Value.State.Journal} },
	},
	{when: toJoin, judge: leftovers},
	{when: isNode, judge: joined},
}

func hasFailedToJoin(s *snapshot.Snapshot) bool {
	kubelet := s.Host.Value.State
	return toJoin(s) && kubelet.Journal.Asked && kubelet.Has(host.CACert)
}

func joined(s *snapshot.Snapshot) outcome {
	if s.Host.Value.State.Joining {
		return saw("kubeadm is running on this machine")
	}
	return found(cause.NodeAlreadyJoined.At("this machine",
		"it is already a node of this cluster, so kubeadm would refuse to join it again"))
}

// holdsNode reports whether the kubelet of a join that failed runs, and has registered this join's Node.
func holdsNode(s *snapshot.Snapshot) bool {
	kubelet := s.Host.Value.State
	return kubelet.Running && s.OwnNode.OK() && kubelet.Certificate.Value.Node == s.Given.NodeName
}

func leftovers(s *snapshot.Snapshot) outcome {
	kubelet, files := s.Host.Value.State, inTheWay(s)
	if len(files) == 0 {
		return outcome{saw: "no file of one is in the way", lacks: needs{"kubeadm's folders": kubelet.Files}}
	}
	isData := func(name string) bool { return !strings.HasPrefix(name, path.Dir(host.KubeletConf)+"/") }
	c := cause.LeftoversOfWorker
	switch {
	case kubelet.Has(host.Manifest("etcd")),
		kubelet.Has(host.Manifest("kube-apiserver")),
		slices.ContainsFunc(files, isData):
		c = cause.LeftoversOfControlPlane
	case holdsNode(s):
		c = cause.LeftoversWithNode
	case kubelet.Running && !s.Own.Asked && !kubelet.Certificate.Absent():
		c = cause.LeftoversInUse
	}
	return found(c.With(cause.File, files...).At(quote.Text(files[0]),
		"kubeadm stops at these files of an earlier join: %s", quote.Text(quote.List(files))))
}

var takenPath = regexp.MustCompile(`\A(/.*?) (?:already exists|is not empty)`)

// inTheWay returns the files and folders at which kubeadm stops. Where it could not be asked, that is
// the one file at which it always does.
func inTheWay(s *snapshot.Snapshot) (names []string) {
	machine := s.Host.Value
	preflight := machine.Preflight
	_, isNotRoot := preflight.Value["IsPrivilegedUser"]
	if isNotRoot || preflight.Failure != nil {
		if machine.State.Has(host.KubeletConf) {
			return []string{host.KubeletConf}
		}
		return nil
	}
	for _, check := range slices.Sorted(maps.Keys(preflight.Value)) {
		if m := takenPath.FindStringSubmatch(preflight.Value[check]); m != nil && strings.Contains(check, "Available-") {
			names = append(names, m[1])
		}
	}
	return append(names, machine.State.Foreign...)
}

// earlierFailure says why the earlier join failed. Once its files are moved aside, that is a warning,
// since the cause may have been fixed.
func earlierFailure(s *snapshot.Snapshot) outcome {
	kubelet := s.Host.Value.State
	f, isNamed := journalCause(s)
	usesFormerProxy := strings.Contains(lastMatch(registrationError, kubelet.Journal.Value), "proxyconnect")
	switch {
	case isNamed && stillHolds(f, s):
		f.Cause = f.ErrorIf(len(inTheWay(s)) > 0)
		return fromLog(f)
	case isNamed && hasExited(kubelet):
		return fallback(cause.EarlierJoinFailed.As(kubejoin.Warning).At(f.Subject, "at the earlier join, %s", f.Message))
	case !kubelet.Running, !s.OwnNode.Or(s.Node).Absent(), usesFormerProxy:
		return outcome{}
	case kubelet.Certificate.Absent():
		return fallback(cause.NodeCertificateMissing.At("this machine",
			"the kubelet runs, and has no client certificate%s", lastError(s)))
	}
	return fallback(cause.NodeNotRegistered.At("this machine",
		"the kubelet runs with a certificate, and its Node is not there%s", lastError(s)))
}
