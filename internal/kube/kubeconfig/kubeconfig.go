// Package kubeconfig reads kubeconfig files without ever repeating their content.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/intake"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// MaxSize is four times what a ConfigMap can hold.
const MaxSize = 4 << 20

// client-go's errors can quote a whole user entry, credentials included. Only
// these parts of them are passed on.
var harmless = regexp.MustCompile(`yaml: line \d+|illegal base64 data|duplicate name|excessive aliasing|exceeded max ` +
	`depth|Go struct field [A-Za-z.-]+`)

// Load parses a kubeconfig.
func Load(data []byte) (*api.Config, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	}
	text := document.EmptyBlankLines(charset.Decode(data))
	if err := checkCost(text); err != nil {
		return nil, err
	}
	config, err := clientcmd.Load([]byte(text))
	if err == nil {
		return config, nil
	}
	if _, err := document.Parse("", text); err != nil { // which names the line and the cause
		return nil, fmt.Errorf("it does not parse as a kubeconfig (%w)", err)
	}
	if hint := harmless.FindString(err.Error()); hint != "" {
		return nil, fmt.Errorf("it does not parse as a kubeconfig (%s)", hint)
	}
	return nil, errors.New("it is not a kubeconfig (apiVersion v1, kind Config)")
}

// checkCost holds text that may have aliases to our limits. client-go's YAML
// reader bounds how many values they make, but not how large.
func checkCost(text string) error {
	if strings.Contains(text, "&") && strings.Contains(text, "*") {
		_, err := document.Parse("", text)
		return err
	}
	return nil
}

// Cluster selects as kubeadm does: the cluster with the empty name, or else the
// current context's.
func Cluster(config *api.Config) (*api.Cluster, error) {
	if cluster := config.Clusters[""]; cluster != nil {
		return cluster, nil
	}
	if len(config.Clusters) == 0 {
		return nil, errors.New("it has no cluster")
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil {
		return nil, errors.New("it has neither a cluster with the empty name nor a valid current context")
	}
	if cluster := config.Clusters[current.Cluster]; cluster != nil {
		return cluster, nil
	}
	return nil, fmt.Errorf("its current context %s names no cluster in the file", quote.Value(config.CurrentContext))
}

// User returns the current context's credentials, or nil.
func User(config *api.Config) *api.AuthInfo {
	if current := config.Contexts[config.CurrentContext]; current != nil {
		return config.AuthInfos[current.AuthInfo]
	}
	return nil
}

// Single returns a kubeconfig of one cluster and one user, under kubeadm's names.
func Single(cluster *api.Cluster, user *api.AuthInfo) api.Config {
	return Named("tls-bootstrap-token-user", cluster, user)
}

// Named is Single with another name for the user.
func Named(userName string, cluster *api.Cluster, user *api.AuthInfo) api.Config {
	const clusterName = "kubernetes"
	contextName := userName + "@" + clusterName
	return api.Config{
		Clusters:       map[string]*api.Cluster{clusterName: cluster},
		AuthInfos:      map[string]*api.AuthInfo{userName: user},
		Contexts:       map[string]*api.Context{contextName: {Cluster: clusterName, AuthInfo: userName}},
		CurrentContext: contextName,
	}
}

// REST returns the client configuration for one cluster and user.
func REST(cluster *api.Cluster, user *api.AuthInfo) (*rest.Config, error) {
	if user == nil {
		user = &api.AuthInfo{}
	}
	if proxy, err := url.Parse(cluster.ProxyURL); cluster.ProxyURL != "" &&
		(err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) { // client-go would repeat it
		return nil, errors.New(
			"its proxy-url is no http, https or socks5 URL; in a password, write special characters as %XX")
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(Single(cluster, user), "", &clientcmd.ConfigOverrides{},
		nil).ClientConfig()
	return config, quote.Error(err)
}

// ProxyURL returns the proxy-url with which a kubeconfig reaches a server as proxy does.
// It is empty if proxy is nil, or chooses no proxy for that server.
func ProxyURL(proxy func(*http.Request) (*url.URL, error), server *url.URL) (string, error) {
	if proxy == nil {
		return "", nil
	}
	chosen, err := proxy(&http.Request{Method: http.MethodGet, URL: server, Host: server.Host, Header: http.Header{}})
	if err != nil {
		return "", fmt.Errorf("choosing the proxy: %w", quote.Error(err))
	}
	if chosen == nil {
		return "", nil
	}
	written := *chosen
	switch written.Scheme { // net/http takes these two spellings, and a kubeconfig does not
	case "":
		written.Scheme = "http"
	case "socks5h":
		written.Scheme = "socks5"
	}
	return written.String(), nil
}

// Inline replaces references to files by their content. Relative paths start at dir.
func Inline(cluster *api.Cluster, user *api.AuthInfo, dir string) error {
	var errs []error
	read := func(field string, name *string, data *[]byte) {
		if *name != "" && len(*data) == 0 {
			if !filepath.IsAbs(*name) {
				*name = filepath.Join(dir, *name)
			}
			var err error
			if *data, err = intake.ReadFile(*name); err != nil && (len(*name) > 200 || strings.Contains(*name, "\n")) {
				err = fmt.Errorf("%s is no file's name; content goes under %[1]s-data", field)
			}
			errs = append(errs, err)
		}
		*name = ""
	}
	read("certificate-authority", &cluster.CertificateAuthority, &cluster.CertificateAuthorityData)
	if user != nil {
		bearer := []byte(user.Token)
		read("client-certificate", &user.ClientCertificate, &user.ClientCertificateData)
		read("client-key", &user.ClientKey, &user.ClientKeyData)
		read("tokenFile", &user.TokenFile, &bearer)
		user.Token = strings.TrimSpace(string(bearer))
		if exec := user.Exec; exec != nil && !filepath.IsAbs(exec.Command) &&
			strings.ContainsRune(exec.Command, filepath.Separator) {
			command, err := filepath.Abs(filepath.Join(dir, exec.Command))
			exec.Command, errs = command, append(errs, err)
		}
	}
	return quote.Error(errors.Join(errs...))
}

// Open reads the cluster and user of a context of a kubeconfig file. Empty is the current one.
func Open(name, context string) (*rest.Config, error) {
	data, err := intake.ReadFile(name)
	if err != nil {
		return nil, quote.Error(err)
	}
	config, err := Load(data)
	if err != nil {
		return nil, err
	}
	if context != "" && config.Contexts[context] == nil {
		return nil, fmt.Errorf("it has no such context; its contexts are: %s",
			quote.Text(quote.List(slices.Sorted(maps.Keys(config.Contexts)))))
	}
	config.CurrentContext = cmp.Or(context, config.CurrentContext)
	cluster, err := Cluster(config)
	if current := config.Contexts[config.CurrentContext]; current != nil && config.Clusters[current.Cluster] != nil {
		cluster = config.Clusters[current.Cluster]
	}
	if err != nil {
		return nil, err
	}
	if err := Inline(cluster, User(config), filepath.Dir(name)); err != nil {
		return nil, err
	}
	return REST(cluster, User(config))
}

// HasCredentials reports whether an inlined user can authenticate.
func HasCredentials(user *api.AuthInfo) bool {
	return user != nil && (user.Token != "" || len(user.ClientKeyData) > 0 || user.Username != "" || user.Exec != nil ||
		user.AuthProvider != nil)
}
