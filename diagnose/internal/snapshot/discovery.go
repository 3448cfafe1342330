package snapshot

import (
	"time"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/rbac"
	"github.com/kubejoin/kubejoin/token"
)

// Discovery is what a node sees without sending its token.
type Discovery struct {
	// File is whether the discovery file holds credentials.
	File fact.Fact[bool]
	// Endpoint is what discovery dials. Where none was given it is the advertised one, and Implied is set.
	Endpoint fact.Fact[Probe]
	Implied  bool
	// Advertised is cluster-info's server, once that can be believed.
	Advertised fact.Fact[Probe]
	// Info is the cluster-info that the node would get, or else the admin's.
	Info fact.Fact[Info]
	// Changed is whether a read from the verified server differed from the first.
	Changed fact.Fact[bool]
	Trust   Trust
}

// A Probe is the outcome of several connections to one address.
type Probe struct {
	Address string
	// Answer is the best of All.
	Answer
	All []Answer
}

// An Answer is what one request for cluster-info showed.
type Answer struct {
	// Via is the address that was dialled, where the name has several.
	Via string `json:",omitzero"`
	// Status is zero when no whole response came.
	Status  int
	Failure *fact.Failure `json:",omitzero"`
	// IsLocal is whether an address that failed is this machine's own.
	IsLocal fact.Fact[bool] `json:",omitzero"`
	// UID is that of cluster-info.
	UID string `json:",omitzero"`
	// Certificate is until when the serving certificate is valid. Its failure is a joining node's.
	Certificate fact.Fact[time.Time] `json:",omitzero"`
}

// Down reports whether no API server served the request.
func (a Answer) Down() bool {
	return a.Failure != nil && (a.Status == 0 || a.Failure.Has(kubejoin.CodeAPIServerError))
}

// Info describes cluster-info.
type Info struct {
	UID string
	// Flaw says why its kubeconfig cannot be used. Without one, CAs counts its certificates.
	Flaw string
	CAs  int
	// Size and KubeconfigSize are in bytes.
	Size, KubeconfigSize int
	SignedIDs            []string
	// Unsigned and Stale hold the IDs of tokens that should have a valid signature and have
	// none, or a wrong one. Signed counts the rest.
	Unsigned, Stale []string
	Signed          int
	// SignedAt is when the controller manager last wrote to it, if that is recorded.
	SignedAt time.Time `json:",omitzero"`
	// Waited says that the signer was given time.
	Waited bool
}

// Trust says what vouches for the endpoint's certificate.
type Trust struct {
	// Pinned counts the CAs of cluster-info that have a pin.
	Pinned                      int
	ByPinned, ByBundle, ByGiven bool
	// Verified is the address of a server that may be sent the token, or "".
	Verified string
}

// Tokens is what is known of the node's tokens.
type Tokens struct {
	// Signing and Authenticating are the Secrets of the node's tokens, which may be one.
	Signing, Authenticating fact.Fact[Secret]
	// Live lists the cluster's tokens by usage.
	Live    fact.Fact[map[token.Usage][]string]
	Session fact.Fact[Session]
}

// A Secret is that of a token.
type Secret struct {
	ID string
	// Differs says that it holds another secret. IsPlaceholder marks the token with which kubeadm times an upload.
	Differs, IsPlaceholder bool
	Expires                time.Time
	// Flaws are why Kubernetes would not let it be used in this way.
	Flaws []kubejoin.Finding
}

// Sound reports whether a Secret is seen to let its token be used.
func Sound(s fact.Fact[Secret]) bool { return s.OK() && !s.Value.Differs && len(s.Value.Flaws) == 0 }

// A Session is what the server said to the token. For any node, that is one of the cluster's
// own. Without a TokenID, it is the discovery file's credentials.
type Session struct {
	TokenID  string
	Accepted bool
	// Rejections counts the connections that refused it.
	Rejections int
	Identity   rbac.Identity
}
