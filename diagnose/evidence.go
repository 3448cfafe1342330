package diagnose

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cluster-bootstrap/token/api"

	"github.com/kubejoin/kubejoin/internal/conn/apicall"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/jws"
	"github.com/kubejoin/kubejoin/token"
)

// evidence is everything that was seen. Gathering fills it, and checks only read it.
type evidence struct {
	Config
	callerCAs []*x509.Certificate

	node    nodeView
	admin   adminView
	session session
	reviews reviews
	// content is what cluster-info says, believed or not, unless contentErr is set.
	content    *clusterinfo.Content
	contentErr error
	// objects are what the admin, or else the token, could read of kube-system.
	objects objects

	// asNode and rehearsal are tries of the Node's registration: by the admin in the node's
	// name, and with a real certificate.
	asNode    registration
	rehearsal rehearsal
	etcd      etcdView

	machine machineView

	deadline *deadline
	cutShort bool

	// unsigned and stale hold the IDs of tokens that should have a valid
	// signature and have none, or a wrong one. signed counts the rest.
	unsigned, stale []string
	signed          int
	waited          time.Duration
}

// A read is the outcome of one request. The zero value was never made.
type read[T any] struct {
	value T
	err   error
	made  bool
}

func (r read[T]) ok() bool { return r.made && r.err == nil }

func together(tasks ...func()) {
	var wg sync.WaitGroup
	for _, task := range tasks {
		wg.Go(task)
	}
	wg.Wait()
}

// gather looks at the cluster. From an earlier look it takes what may be slow.
func gather(ctx context.Context, config Config, limit *deadline, earlier *evidence) (*evidence, error) {
	e := &evidence{Config: config, deadline: limit}
	if len(config.CAData) > 0 {
		var err error
		if e.callerCAs, err = trust.Certificates([]byte(charset.Decode(config.CAData))); err != nil {
			return e, fmt.Errorf("the CA bundle: %w", err)
		}
	}
	if err := e.admin.prepare(ctx, config); err != nil {
		return e, fmt.Errorf("the admin configuration: %w", err)
	}
	e.loadDiscoveryFile(ctx)
	e.completeToken()
	together(func() { e.reach(ctx) }, func() { e.readAsAdmin(ctx) })
	e.parseClusterInfo()
	if e.node.server == nil && e.node.fileErr == nil {
		e.reachAdvertised(ctx)
	}
	e.compareClusters()
	e.completeToken()
	e.readSignatures()
	config.Logger.DebugContext(ctx, "read cluster-info", "status", e.node.answer.Status, "admin", e.admin.usable(),
		"signed", e.signed)

	together(
		func() {
			e.chooseTarget()
			together(func() { e.confirmAndFollow(ctx) }, func() { e.openSession(ctx, e.node.target) })
			if e.node.target == nil { // only the advertised address may be one that the certificate names
				e.node.target = e.verifiedAdvertised()
				e.openSession(ctx, e.node.target)
			}
			together(func() { e.readAsToken(ctx) }, func() { e.reviewToken(ctx) }, func() { e.tryRequest(ctx) })
		},
		func() { e.reviewControllers(ctx) },
		func() { e.tryAsNode(ctx) },
		func() { e.askEtcd(ctx) },
		func() {
			if earlier != nil {
				e.admin.dryRun = earlier.admin.dryRun
			} else {
				e.tryAsSigner(ctx)
			}
		},
	)
	e.objects = e.admin.objects.or(e.session.objects)
	return e, nil
}

func (e *evidence) close() {
	e.admin.client.close()
	e.session.client.close()
}

// anyNode reports whether the whole cluster is in question, not one node's token.
func (e *evidence) anyNode() bool {
	return e.Join.BootstrapToken().IsZero() && !e.byFile() && e.TokenID == ""
}

func (e *evidence) byFile() bool { return e.Join.DiscoveryFile != "" }

// completeToken finds a token that was not given whole: in the discovery file, or by its ID.
func (e *evidence) completeToken() {
	if file := e.node.file; file != nil && file.User != nil && e.Join.BootstrapToken().IsZero() {
		e.Join.TLSBootstrapToken, _ = token.Parse(file.User.Token)
	}
	if secret := e.admin.secrets[e.TokenID]; secret.ok() {
		e.Join.Token, _ = token.Parse(e.TokenID + "." + string(secret.value.Data[api.BootstrapTokenSecretKey]))
	}
}

// nodeName returns the name that the node would register, or "" if that is not known.
func (c Config) nodeName() string {
	name := c.Join.NodeName
	if name == "" && c.Machine != nil {
		name = c.Machine.Hostname()
	}
	for _, arg := range c.Join.KubeletArgs {
		if arg.Name == "hostname-override" && !placeholder.In(arg.Value) {
			name = arg.Value
		}
	}
	return strings.ToLower(strings.TrimSpace(name))
}

// clusterInfo prefers what the node would get.
func (e *evidence) clusterInfo() *corev1.ConfigMap {
	if e.node.answer.ConfigMap == nil && e.admin.usable() {
		return e.admin.answer.ConfigMap
	}
	return e.node.answer.ConfigMap
}

// signers returns the tokens whose signatures matter.
func (e *evidence) signers() (tokens []token.Token) {
	switch {
	case e.byFile():
	case !e.Join.Token.IsZero():
		tokens = append(tokens, e.Join.Token)
	case e.anyNode():
		for _, spec := range e.admin.live(token.Signing) {
			tokens = append(tokens, spec.Token)
		}
	}
	return tokens
}

func (e *evidence) parseClusterInfo() {
	if e.content, e.contentErr = nil, nil; e.clusterInfo() != nil {
		e.content, e.contentErr = clusterinfo.Read(e.clusterInfo())
	}
}

func (e *evidence) readSignatures() {
	if e.content != nil {
		e.unsigned, e.stale, e.signed = verifyAll(e.clusterInfo(), e.signers())
	}
}

func verifyAll(clusterInfo *corev1.ConfigMap, tokens []token.Token) (unsigned, stale []string, signed int) {
	for _, t := range tokens {
		switch err := jws.VerifyConfigMap(clusterInfo, t); {
		case err == nil:
			signed++
		case errors.Is(err, jws.ErrUnsigned):
			unsigned = append(unsigned, t.ID())
		default:
			stale = append(stale, t.ID())
		}
	}
	return unsigned, stale, signed
}

// signerSuspect reports whether a signature is missing or wrong, with nothing
// about the token to account for it.
func (e *evidence) signerSuspect() bool {
	if len(e.unsigned)+len(e.stale) == 0 {
		return false
	}
	if e.anyNode() {
		return true
	}
	if sound, known := e.admin.vouches(e.Join.Token, token.Signing); known {
		return sound
	}
	oneToken := e.Join.Token.Equal(e.Join.BootstrapToken())
	if len(e.stale) > 0 { // only the right secret tells a stale signature from an invalid one
		return oneToken && e.session.accepted
	}
	return !oneToken || !e.session.rejected
}

// awaitSignature gives the signer a moment, and reports whether it signed.
func (e *evidence) awaitSignature(ctx context.Context, knownToFail bool) bool {
	const poll = 50 * time.Millisecond
	limit := min(e.Grace, poll) // a token made a moment ago, in a cluster with a fault on record
	if !knownToFail {
		limit = max(e.Grace, e.admin.dryRun.stall())
		e.Logger.InfoContext(ctx, "waiting for the signature", "atMost", limit)
		if e.OnWait != nil {
			e.OnWait(limit)
		}
	}
	e.deadline.extend(limit - min(limit, e.Grace))
	start := time.Now()
	waiting, cancel := context.WithTimeout(ctx, limit+poll)
	defer cancel()
	for delay := poll; time.Since(start) < limit &&
		apicall.Sleep(waiting, min(delay, limit-time.Since(start))) == nil; delay = min(2*delay, 8*poll) {
		if clusterInfo := e.readClusterInfoAgain(waiting); clusterInfo != nil {
			if unsigned, stale, _ := verifyAll(clusterInfo, e.signers()); len(unsigned)+len(stale) == 0 {
				return true
			}
		}
	}
	e.waited = time.Since(start)
	e.watchLease(ctx)
	return false
}
