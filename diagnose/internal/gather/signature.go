package gather

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// readClusterInfo describes the cluster-info that the node would get, or else the admin's.
func (l *Collector) readClusterInfo() {
	l.clusterInfo = l.node.best.ConfigMap
	if l.clusterInfo == nil && l.s.Admin.Usable {
		l.clusterInfo = l.admin.answer.ConfigMap
	}
	if l.clusterInfo == nil {
		return
	}
	var info snapshot.Info
	var err error
	if l.content, err = clusterinfo.Read(l.clusterInfo); err != nil {
		info.Flaw = err.Error()
	} else {
		info = l.verifySignatures(l.clusterInfo)
	}
	info.UID, info.CAs, info.SignedIDs = string(l.clusterInfo.UID), len(l.bundle()), jws.SignedIDs(l.clusterInfo)
	info.SignedAt = lastWrite(l.clusterInfo.ManagedFields, snapshot.Manager)
	info.KubeconfigSize = len(l.clusterInfo.Data[api.KubeConfigKey])
	for _, value := range l.clusterInfo.Data {
		info.Size += len(value)
	}
	l.s.Info = fact.Known(info)
}

// verifySignatures tries the tokens whose signatures matter.
func (l *Collector) verifySignatures(clusterInfo *corev1.ConfigMap) (info snapshot.Info) {
	specs := when(l.Given.AnyNode, l.live(token.Signing))
	for _, spec := range append(specs, when(!l.Join.Token.IsZero() &&
		!l.Given.ByFile, []token.Spec{{Token: l.Join.Token}})...) {
		switch err := jws.VerifyConfigMap(clusterInfo, spec.Token); {
		case err == nil:
			info.Signed++
		case errors.Is(err, jws.ErrUnsigned):
			info.Unsigned = append(info.Unsigned, spec.Token.ID())
		default:
			info.Stale = append(info.Stale, spec.Token.ID())
		}
	}
	return info
}

// Poll is the least wait for a signature.
const Poll = 50 * time.Millisecond

// AwaitSignature gives the signer some time, and reports whether it signed.
func (l *Collector) AwaitSignature(ctx context.Context, limit time.Duration) bool {
	start := time.Now()
	waiting, cancel := context.WithTimeout(ctx, limit+Poll)
	defer cancel()
	for delay := Poll; time.Since(start) < limit &&
		apicall.Sleep(waiting, min(delay, limit-time.Since(start))) == nil; delay = min(2*delay, 8*Poll) {
		var again clusterinfo.Answer
		if l.node.best.ConfigMap != nil {
			again = l.fetchUnverified(waiting, l.Route, l.node.server)
		} else {
			again = l.fetchAsAdmin(waiting)
		}
		if again.ConfigMap != nil {
			if info := l.verifySignatures(again.ConfigMap); len(info.Unsigned)+len(info.Stale) == 0 {
				return true
			}
		}
	}
	l.s.Info.Value.Waited = limit >= time.Second
	if lease := &l.s.Admin.Lease; lease.OK() {
		if after := l.readLease(ctx); after.OK() && after.Value.Renewed.Equal(lease.Value.Renewed) {
			lease.Value.Idle = limit
		}
	}
	return false
}
