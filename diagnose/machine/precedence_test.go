//go:build linux

package machine

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
)

func TestWhichOfTwoUnitFilesCounts(t *testing.T) {
	const etc, usr = "/etc/systemd/system/kubelet.service", unitPath + ".d/"
	x := examine(map[string]string{etc: "", usr + "10-kubeadm.conf": "", usr + "05-first.conf": "", "/shown": ""})
	assert.Equal(t, []string{etc, usr + "05-first.conf", dropIns + "10-kubeadm.conf"}, x.unitFiles(nil))
	assert.Equal(t, "/shown", x.unitFiles(properties{"FragmentPath": {"/shown"}})[0])
}

func TestMarksCountOnlyAtTheStartOfALine(t *testing.T) {
	const own = dropIns + "20-own.conf"
	x := examine(map[string]string{
		own: "[Service]\nEnvironment=EXTRA=--c=a#b;c[d\nEnvironment=B=e\nExecStart=\nExecStart=kubelet $EXTRA --d=${B}"})
	assert.Equal(t, "a#b;c[d", x.facts.Settings["--c"].Value)
	assert.Equal(t, "e", x.facts.Settings["--d"].Value)
	assert.Equal(t, own+":3", x.facts.Settings["--d"].Source, "a value comes from where its variable is set")
}

func TestUpperCaseProxyVariablesOutrankTheOthers(t *testing.T) {
	facts := examine(map[string]string{defaults: "https_proxy=http://lower\nHTTPS_PROXY=http://upper\n" +
		"NO_PROXY=a.example\nno_proxy=b.example"}).facts
	assert.Equal(t, defaults+":2", facts.Unit.Value.ProxySource)
	for name, want := range map[string]*url.URL{"a.example": nil, "b.example": {Scheme: "http", Host: "upper"}} {
		proxy, err := facts.Access.ProxyFor(&url.URL{Scheme: "https", Host: name})
		require.NoError(t, err)
		assert.Equal(t, want, proxy, name)
	}
}

func TestTheDriverThatARuntimeTellsOutranksItsConfiguration(t *testing.T) {
	x := withPrograms(t, nil)
	x.Timeout, x.facts.Settings = time.Minute, kubelet.Settings{"containerRuntimeEndpoint": {Value: serve(t, answering{
		linux: &runtimeapi.LinuxRuntimeConfiguration{CgroupDriver: runtimeapi.CgroupDriver_CGROUPFS},
		status: &runtimeapi.StatusResponse{
			Info: map[string]string{"config": `{"systemdCgroup": true, "containerd": {"runtimes": {"": {}}}}`}},
	})}}
	x.askRuntime()
	assert.Equal(t, "cgroupfs", x.facts.Runtime.CgroupDriver)
}
