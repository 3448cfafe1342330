package diagnose

import (
	"slices"
	"strings"

	"github.com/kubejoin/kubejoin"
)

// State is how far a step got.
type State string

// The states of a step.
const (
	Passed  State = "passed"
	Warned  State = "warned"
	Broke   State = "broke"
	Skipped State = "skipped"
)

// Step is one stage of a join. Its name is stable, and is the Check of its
// skips, alone or before a slash.
type Step struct {
	Name  string
	State State
}

const (
	stepParameters    = "parameters"
	stepEndpoint      = "endpoint"
	stepKubeconfig    = "admin-kubeconfig"
	stepClusterInfo   = "cluster-info"
	stepIdentity      = "server-identity"
	stepToken         = "token"
	stepManager       = "controller-manager"
	stepSignature     = "signature"
	stepAdvertised    = "advertised-server"
	stepPermissions   = "permissions"
	stepConfiguration = "configuration"
	stepNodeName      = "node-name"
	stepControlPlane  = "control-plane"
	stepCertificate   = "certificate-issuance"
)

type stage struct {
	name    string
	applies bool
	codes   []kubejoin.Code
}

func stages(c Config) []stage {
	type codes = []kubejoin.Code
	byToken := c.Join.DiscoveryFile == ""
	return []stage{
		{stepParameters, c.Join.Endpoint != "" || !byToken || !c.Join.BootstrapToken().IsZero(), nil}, // and every code not listed below
		{stepEndpoint, true, codes{kubejoin.CodeEndpointUnreachable, kubejoin.CodeEndpointFlaky, kubejoin.CodeEndpointNotAPIServer,
			kubejoin.CodeAPIServerError, kubejoin.CodeProxyRefused}},
		{stepKubeconfig, c.Admin != nil, codes{kubejoin.CodeKubeconfigServerUnreachable, kubejoin.CodeKubeconfigOtherCluster, kubejoin.CodeKubeconfigRejected}},
		{stepClusterInfo, true, codes{kubejoin.CodeAnonymousAuthDisabled, kubejoin.CodeClusterInfoForbidden, kubejoin.CodeClusterInfoMissing,
			kubejoin.CodeClusterInfoMalformed, kubejoin.CodeClusterInfoChanged}},
		{stepIdentity, true, codes{kubejoin.CodeClusterInfoCAStale, kubejoin.CodeCAPinMismatch, kubejoin.CodeCAPinNotIssuer, kubejoin.CodeClockSkew,
			kubejoin.CodeServingCertExpired, kubejoin.CodeServingCertNameMismatch, kubejoin.CodeServingCertInvalid}},
		{stepToken, true, codes{kubejoin.CodeTokenNotFound, kubejoin.CodeTokenExpired, kubejoin.CodeTokenMalformed, kubejoin.CodeTokenSecretWrong,
			kubejoin.CodeTokenUsageMissing, kubejoin.CodeTokenRejected, kubejoin.CodeTokenAuthDisabled, kubejoin.CodeTokenExpiresSoon}},
		{stepManager, true, codes{kubejoin.CodeControllerManagerDown, kubejoin.CodeNodeMaskFlagConflict, kubejoin.CodeNodeMaskOutOfRange,
			kubejoin.CodeRangeMalformed, kubejoin.CodeRangeFamiliesInvalid, kubejoin.CodeArgumentInvalid, kubejoin.CodeSignerDisabled}},
		{stepSignature, byToken, codes{kubejoin.CodeSignerForbidden, kubejoin.CodeSignerBlockedByAdmission, kubejoin.CodeAdmissionSlow,
			kubejoin.CodeSignerNotSigning, kubejoin.CodeSignatureMissing, kubejoin.CodeSignatureInvalid, kubejoin.CodeSignatureStale}},
		{stepAdvertised, byToken, codes{kubejoin.CodeAdvertisedServerUnreachable}},
		{stepPermissions, true, codes{kubejoin.CodeJoinPermissionMissing, kubejoin.CodePermissionTooBroad, kubejoin.CodeTokenCleanerForbidden}},
		{stepConfiguration, true, codes{kubejoin.CodeJoinConfigMissing}},
		{stepNodeName, c.Join.NodeName != "", codes{kubejoin.CodeNodeNameTaken}},
		{stepControlPlane, c.Join.ControlPlane, codes{kubejoin.CodeControlPlaneEndpointMissing, kubejoin.CodeKubeadmCertsMissing,
			kubejoin.CodeKubeadmCertsIncomplete, kubejoin.CodeCertificateKeyMismatch}},
		{stepCertificate, true, codes{kubejoin.CodeCSRNotAutoApproved, kubejoin.CodeCSRRenewalNotApproved}},
	}
}

// Steps lays a report out as the steps of the join that config describes, in
// order. A step passed only if it was looked at and nothing was found.
func Steps(config Config, report kubejoin.Report) []Step {
	all := stages(config)
	states := make([]State, len(all))
	for _, f := range report.Findings {
		i := max(0, slices.IndexFunc(all, func(s stage) bool { return slices.Contains(s.codes, f.Code) }))
		if f.Severity == kubejoin.Error {
			states[i] = Broke
		} else if f.Severity == kubejoin.Warning && states[i] == "" {
			states[i] = Warned
		}
	}
	var steps []Step
	for i, s := range all {
		skipped := slices.ContainsFunc(report.Skipped, func(skip kubejoin.Skip) bool {
			name, _, _ := strings.Cut(skip.Check, "/")
			return name == s.name || name == "join" && s.name == stepParameters
		})
		switch {
		case states[i] != "":
			steps = append(steps, Step{s.name, states[i]})
		case skipped:
			steps = append(steps, Step{s.name, Skipped})
		case s.applies:
			steps = append(steps, Step{s.name, Passed})
		}
	}
	return steps
}
