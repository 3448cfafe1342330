package joinconfig

import (
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/document"
)

// fromConfiguration reads a JoinConfiguration.
func fromConfiguration(doc document.Value) *written {
	if _, version, _ := doc.Type(); version != "v1beta3" && version != "v1beta4" {
		doc.Get("apiVersion").Fail("is neither kubeadm.k8s.io/v1beta3 nor v1beta4")
		return &written{}
	}
	w := readConfiguration(doc.Lenient())
	w.cutOff = kubeadm.JudgeTypes(doc, &w.List) // what a wrong value would have given is not missing too
	return w
}

// fromKubeadmConfig reads the join of a Machine. Cluster API writes the endpoint,
// the token and the pins into the object when it makes the bootstrap data.
func fromKubeadmConfig(doc document.Value) *written {
	w := readConfiguration(doc.Get("spec", "joinConfiguration"))
	w.Saw(CheckKubeadmConfig, "%s is the KubeadmConfig of a Machine", doc.Place())
	return w
}

// CheckKubeadmConfig is the Check of the observation that [Parse] adds to its
// report when the parameters are from Cluster API's KubeadmConfig.
const CheckKubeadmConfig = "join/kubeadm-config"

func fieldOf(v document.Value, given bool) field {
	if !given {
		return field{}
	}
	return field{text: v.Peek(), at: v.Subject()}
}

func textOf(v document.Value) field { return fieldOf(v, v.Text() != "") }

func readConfiguration(doc document.Value) *written {
	discovery, controlPlane, node := doc.Get("discovery"), doc.Get("controlPlane"), doc.Get("nodeRegistration")
	byToken, key := discovery.Get("bootstrapToken"), controlPlane.Get("certificateKey")
	w := &written{
		at: discovery.Subject(), endpoint: textOf(byToken.Get("apiServerEndpoint")),
		token: textOf(byToken.Get("token")), bootstrapToken: textOf(discovery.Get("tlsBootstrapToken")),
		unsafeSkip: switchOf(byToken.Get("unsafeSkipCAVerification")), nodeName: textOf(node.Get("name")),
		key:       fieldOf(key, key.Text() != "" || key.Written()),
		advertise: textOf(controlPlane.Get("localAPIEndpoint", "advertiseAddress")),
		bindPort:  textOf(controlPlane.Get("localAPIEndpoint", "bindPort")),
		criSocket: textOf(node.Get("criSocket")), dryRun: switchOf(doc.Get("dryRun")),
	}
	if !discovery.IsTemplate() {
		w.file = textOf(discovery.Get("file", "kubeConfigPath"))
	}
	if controlPlane.Exists() {
		w.controlPlane = field{text: "true", at: controlPlane.Subject()}
	}
	for _, pin := range byToken.Get("caCertHashes").Items() {
		w.pins = append(w.pins, field{text: pin.Text(), at: pin.Subject()})
	}
	for _, arg := range kubeadm.ExtraArgs(node.Get("kubeletExtraArgs")) {
		w.plain.KubeletArgs = append(w.plain.KubeletArgs, Arg{Name: arg.Name, Value: arg.Value})
	}
	kubeadm.JudgeArgs(node.Get("kubeletExtraArgs"), &w.List)
	w.readPlain(doc)
	return w
}

// switchOf takes only a real boolean for true.
func switchOf(v document.Value) field {
	f := fieldOf(v, v.Exists())
	if v.Kind() == document.Boolean {
		f.text = strconv.FormatBool(v.Bool(false))
	} else if v.Exists() && !v.IsTemplate() {
		f.lost = true
	}
	return f
}

// readPlain reads the fields that kubeadm passes on as they are.
func (w *written) readPlain(doc document.Value) {
	p, node := &w.plain, doc.Get("nodeRegistration")
	_, version, _ := doc.Type()
	p.IgnorePreflightErrors, p.SkipPhases = node.Get("ignorePreflightErrors").Strings(), doc.Get("skipPhases").Strings()
	p.PatchesDirectory, p.CACertPath = doc.Get("patches", "directory").Text(), doc.Get("caCertPath").Text()
	p.ImagePullPolicy = corev1.PullPolicy(node.Get("imagePullPolicy").Text())
	if node.Get("taints").IsList() {
		p.Taints = []corev1.Taint{}
	}
	for _, v := range node.Get("taints").Items() {
		taint := corev1.Taint{
			Key: v.Get("key").Text(), Value: v.Get("value").Text(), Effect: corev1.TaintEffect(v.Get("effect").Text()),
		}
		if added, err := time.Parse(time.RFC3339, v.Get("timeAdded").Text()); err == nil {
			taint.TimeAdded = &metav1.Time{Time: added}
		}
		p.Taints = append(p.Taints, taint)
	}
	if version != "v1beta4" {
		p.DiscoveryTimeout, _ = time.ParseDuration(doc.Get("discovery", "timeout").Text())
		w.dryRun = field{}
		return
	}
	if serial := node.Get("imagePullSerial"); serial.Kind() == document.Boolean {
		p.ImagePullSerial = ptr.To(serial.Bool(true))
	}
	for _, e := range doc.Get("timeouts").Entries() {
		switch timeout, err := time.ParseDuration(e.Value.Text()); {
		case err != nil || defaultTimeouts()[e.Key] == 0:
		case e.Key == "discovery":
			p.DiscoveryTimeout = timeout
		case p.Timeouts == nil:
			p.Timeouts = map[string]time.Duration{e.Key: timeout}
		default:
			p.Timeouts[e.Key] = timeout
		}
	}
}

func defaultTimeouts() map[string]time.Duration {
	return map[string]time.Duration{
		"controlPlaneComponentHealthCheck": 4 * time.Minute, "kubeletHealthCheck": 4 * time.Minute,
		"kubernetesAPICall": time.Minute, "etcdAPICall": 2 * time.Minute,
		"tlsBootstrap": 5 * time.Minute, "discovery": 5 * time.Minute, "upgradeManifests": 5 * time.Minute,
	}
}
