// Package gather makes every request of a diagnosis, and fills a snapshot. It judges nothing.
package gather

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubejoin/kubejoin/diagnose/internal/snapshot"
	"github.com/kubejoin/kubejoin/discovery/joinconfig"
	"github.com/kubejoin/kubejoin/internal/conn/apiclient"
	"github.com/kubejoin/kubejoin/internal/conn/transport"
	"github.com/kubejoin/kubejoin/internal/conn/trust"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/clusterinfo"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/rbac"
)

// Config is that of package diagnose, with its defaults filled in.
type Config struct {
	Given        snapshot.Given
	Join         joinconfig.Params
	Groups       []string
	Expectations []rbac.Expectation
	CAData       []byte
	Admin        *rest.Config
	Examine      func(context.Context, host.Query) *host.Examination

	// AsksReady has each look begin with the question whether the API server is ready.
	AsksReady bool

	LocalCertificates bool
	Timeout           time.Duration
	LookupHost        func(ctx context.Context, host string) ([]string, error)
	Route             transport.Route
	Now               func() time.Time
	Logger            *slog.Logger
}

// A Collector makes one look at a cluster. It holds the credentials and the connections.
type Collector struct {
	Config
	s       *snapshot.Snapshot
	node    nodeView
	admin   adminView
	session session
	// glance is the first look at the machine.
	glance *host.Examination

	// clients are all that were made. The collector alone closes them.
	mu      sync.Mutex
	clients []*apiclient.Client
	// clusterInfo is what the node would get, or else the admin's. content is what it says, believed or not.
	clusterInfo *corev1.ConfigMap
	content     *clusterinfo.Content
}

// New returns a look that has asked nothing yet. The caller closes it.
func New(config Config) *Collector {
	return &Collector{Config: config, s: &snapshot.Snapshot{Given: config.Given, Now: config.Now()}}
}

// At looks at the cluster. From an earlier snapshot, if there is one, it takes what may be
// slow. The caller closes the look, even after an error.
func At(ctx context.Context, config Config, earlier *snapshot.Snapshot) (l *Collector, err error) {
	l = New(config)
	if len(config.CAData) > 0 {
		if l.node.given, err = trust.Certificates([]byte(charset.Decode(config.CAData))); err != nil {
			return l, fmt.Errorf("the CA bundle: %w", err)
		}
	}
	if err := l.connectAsAdmin(ctx); err != nil {
		return l, err
	}
	l.loadDiscoveryFile(ctx)
	l.askJoinsServerReady(ctx)
	together(func() { l.reach(ctx) }, func() { l.readAsAdmin(ctx) })
	l.reachAdvertised(ctx)
	l.compareClusters()
	l.takeAdmins()
	l.readClusterInfo()
	l.Logger.DebugContext(ctx, "read cluster-info", "status", l.node.best.Status, "admin", l.s.Admin.Usable)

	var ofToken objects
	together(func() {
		l.chooseTarget()
		together(func() { l.confirmAndFollow(ctx) }, func() {
			if l.node.best.Status != 0 { // else it depends on the advertised server, which is still being asked
				l.openSession(ctx)
			}
		})
		if l.node.target == nil && l.targetAdvertised() {
			l.openSession(ctx)
		}
		together(func() { ofToken = l.readAsToken(ctx) }, func() { l.reviewToken(ctx) }, func() { l.tryRequest(ctx) })
	}, func() { l.reviewOthers(ctx) }, func() { l.tryAsNode(ctx) }, func() { l.askEtcd(ctx) }, func() {
		if earlier != nil {
			l.s.Admin.Signer = earlier.Admin.Signer
		} else {
			l.tryAsSigner(ctx)
		}
	})
	l.admin.objects = l.admin.objects.or(ofToken)
	l.s.Objects = l.admin.objects.Objects
	l.describeServers()
	return l, nil
}

// Snapshot returns what has been seen so far. Its texts are as they came, so they may hold secrets.
func (l *Collector) Snapshot() *snapshot.Snapshot { return l.s }

// Secrets returns those that were used, for masking whatever is shown of the snapshot.
func (l *Collector) Secrets() []string {
	return []string{
		l.session.token.RevealSecret(), l.Join.Token.RevealSecret(), l.Join.TLSBootstrapToken.RevealSecret(),
		l.Join.CertificateKey.Reveal(),
	}
}

// Close ends the connections.
func (l *Collector) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, client := range l.clients {
		client.Close()
	}
	l.clients = nil
}

func together(tasks ...func()) {
	var wg sync.WaitGroup
	for _, task := range tasks {
		wg.Go(task)
	}
	wg.Wait()
}

// each asks about all items at once.
func each[I, T any](items []I, ask func(int, I) T) []T {
	answers := make([]T, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Go(func() { answers[i] = ask(i, item) })
	}
	wg.Wait()
	return answers
}

func when[T any](condition bool, values []T) []T {
	if !condition {
		return nil
	}
	return values
}

// get reads an object, and keeps what reduce makes of it.
func get[T, R any](ctx context.Context, c *apiclient.Client, path string, reduce func(*T) R) (f fact.Fact[R]) {
	object, err := apiclient.Get[T](ctx, c, path)
	f = fact.Of(f.Value, err)
	if err == nil {
		f.Value = reduce(object)
	}
	return f
}

// The paths of core objects.
const (
	inSystem  = "/api/v1/namespaces/kube-system/"
	nodesPath = "/api/v1/nodes"
)
