package machine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpproxy"

	"github.com/kubejoin/kubejoin/internal/fact"
	"github.com/kubejoin/kubejoin/internal/host"
	"github.com/kubejoin/kubejoin/internal/kube/kubelet"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// unitFiles returns the unit and its drop-ins, as systemd names them or else as they lie on disk.
func (x *examination) unitFiles(shown properties) []string {
	// kubeadm reloads systemd, so a drop-in that is only on disk yet counts too.
	unit, dropIns := shown.get("FragmentPath"), map[string]string{}
	for name := range strings.FieldsSeq(shown.get("DropInPaths")) {
		if _, err := x.stat(name); !errors.Is(err, fs.ErrNotExist) {
			dropIns[path.Base(name)] = name
		}
	}
	for _, dir := range []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"} {
		name := dir + "/systemd/system/" + unitName
		if _, err := x.stat(name); !errors.Is(err, fs.ErrNotExist) {
			unit = cmp.Or(unit, name)
		}
		for _, dropIn := range x.list(name+".d", ".conf") {
			dropIns[path.Base(dropIn)] = cmp.Or(dropIns[path.Base(dropIn)], dropIn)
		}
	}
	if unit == "" {
		return nil
	}
	files := []string{unit}
	for _, base := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[base])
	}
	return files
}

// A line is a logical line of a file, and its position.
type line struct{ text, source string }

// lines joins continued lines, and leaves out comments.
func lines(name, text string) (all []line) {
	continued, number := false, 0
	for raw := range strings.Lines(text) {
		number++
		raw = strings.TrimSpace(raw)
		if strings.HasPrefix(raw, "#") || strings.HasPrefix(raw, ";") || raw == "" && !continued {
			continue
		}
		if !continued {
			all = append(all, line{source: document.Place(name, number)})
		}
		raw, continued = strings.CutSuffix(raw, `\`)
		all[len(all)-1].text += raw + " "
	}
	return all
}

// words splits as systemd does: at white space outside quotation marks, which are dropped.
func words(text string) (all []string) {
	var word strings.Builder
	var open rune
	begun, escaped := false, false
	for _, c := range text + " " {
		switch {
		case escaped:
			escaped = false
			word.WriteRune(c)
		case c == '\\':
			escaped, begun = true, true
		case c == open:
			open = 0
		case open == 0 && (c == '"' || c == '\''):
			open, begun = c, true
		case open != 0 || !unicode.IsSpace(c):
			begun = true
			word.WriteRune(c)
		case begun:
			all, begun = append(all, word.String()), false
			word.Reset()
		}
	}
	return all
}

// service is what the files of a unit say.
type service struct {
	lines, starts              []line
	env                        map[string]kubelet.Setting
	envFiles, before, requires []string
}

// placeOf returns the position of the last line that begins with a key and holds a value, or else the last file.
func (s *service) placeOf(key, value string) string {
	for _, l := range slices.Backward(s.lines) {
		if strings.HasPrefix(l.text, key) && strings.Contains(l.text, value) {
			return l.source
		}
	}
	return unitName
}

func (s *service) add(name, text string) {
	inService := false
	for _, l := range lines(name, text) {
		s.lines = append(s.lines, l)
		key, value, _ := strings.Cut(l.text, "=")
		switch key, value = strings.TrimSpace(key), strings.TrimSpace(value); {
		case strings.HasPrefix(key, "["):
			inService = key == "[Service]"
		case !inService && (key == "Requires" || key == "Requisite" || key == "BindsTo"):
			s.requires = append(s.requires, strings.Fields(value)...)
		case !inService:
		case key == "ExecStart" && value == "":
			s.starts = nil
		case key == "ExecStart":
			s.starts = append(s.starts, line{value, l.source})
		case key == "ExecStartPre" && value == "":
			s.before = nil
		case key == "ExecStartPre":
			s.before = append(s.before, strings.Fields(value)[0])
		case key == "EnvironmentFile" && value == "":
			s.envFiles = nil
		case key == "EnvironmentFile":
			s.envFiles = append(s.envFiles, value)
		case key == "Environment" && value == "":
			maps.DeleteFunc(s.env, func(_ string, set kubelet.Setting) bool { return set.Source != managerEnvironment })
		case key == "Environment":
			for _, assignment := range words(value) {
				if variable, text, ok := strings.Cut(assignment, "="); ok {
					s.env[variable] = kubelet.Setting{Value: text, Source: l.source}
				}
			}
		}
	}
}

var assignment = regexp.MustCompile(
	`(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\[\s\S])*)"|'([^']*)'|((?:[^\n\\]|\\[\s\S])*))`)

// addEnvFile reads KEY=VALUE lines. A value in quotation marks may span lines.
func (s *service) addEnvFile(name, text string) {
	unescape := strings.NewReplacer("\\\n", "", `\"`, `"`, `\\`, `\`)
	number, counted := 1, 0
	for _, at := range assignment.FindAllStringIndex(text, -1) {
		number, counted = number+strings.Count(text[counted:at[0]], "\n"), at[0]
		m := assignment.FindStringSubmatch(text[at[0]:at[1]])
		s.env[m[1]] = kubelet.Setting{
			Value: unescape.Replace(m[2]+strings.TrimSpace(m[4])) + m[3], Source: document.Place(name, number),
		}
	}
}

const (
	managerEnvironment = "systemd's own environment"
	kubeadmVariable    = "KUBELET_KUBEADM_ARGS"
)

var (
	bracedVariable = regexp.MustCompile(`\$\{(\w+)\}`)
	errNoUnit      = fmt.Errorf("no %s was found: %w", unitName, fs.ErrNotExist)
)

// readUnit works out the kubelet's command line, with the flags that kubeadm would write.
func (x *examination) readUnit(shown properties, ofKubeadm []kubelet.Arg) fact.Fact[host.Unit] {
	s := &service{env: map[string]kubelet.Setting{}}
	bare := host.Unit{Args: ofKubeadm, Words: wordsOf(ofKubeadm)}
	files := x.unitFiles(shown)
	if len(files) == 0 && shown.get("LoadState") == "" {
		return fact.Of(bare, errNoUnit)
	} else if len(files) == 0 {
		bare.Flaw = host.Flaw{Place: unitName, Problem: "systemd has no such unit"}
		return fact.Known(bare)
	}
	inherited, _ := x.run("", "systemctl", "show-environment")
	for l := range strings.Lines(inherited.Stdout) {
		if variable, value, ok := strings.Cut(strings.TrimSpace(l), "="); ok {
			s.env[variable] = kubelet.Setting{Value: value, Source: managerEnvironment}
		}
	}
	short, _, _ := strings.Cut(x.facts.Hostname, ".")
	specifiers := strings.NewReplacer("%%", "%", "%H", x.facts.Hostname, "%l", short)
	for i, name := range files {
		text, err := x.read(name)
		if err != nil || i == 0 && text == "" {
			bare.Source, bare.Masked = name, err == nil
			return fact.Of(bare, err)
		}
		s.add(name, specifiers.Replace(text))
	}
	if shown.isCurrent() && shown.get("LoadState") == "loaded" {
		s.takeShown(shown)
	}
	if bare.Flaw = x.flawOf(s, shown); len(s.starts) == 0 {
		return fact.Known(bare)
	}
	for _, pattern := range s.envFiles {
		pattern, optional := strings.CutPrefix(pattern, "-")
		names, _ := fs.Glob(x.files, relative(pattern))
		if pattern == host.FlagsFile && x.predicts() { // this join writes it again
			s.env[kubeadmVariable] = kubelet.Setting{Source: host.FlagsFile}
			continue
		} else if len(names) == 0 && !optional {
			bare.Flaw = host.Flaw{
				Place: s.placeOf("EnvironmentFile", pattern),
				Problem: "it requires the EnvironmentFile " + quote.Text(pattern) +
					", which is not there. With - before its path, it may be absent",
			}
		}
		for _, name := range names {
			text, err := x.read("/" + name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fact.Of(bare, err)
			}
			s.addEnvFile("/"+name, text)
		}
	}
	unit := s.expand(ofKubeadm)
	unit.ProxySource, x.facts.Access.ProxyFor = s.proxy()
	unit.Flaw, unit.Disabled = bare.Flaw, shown.get("UnitFileState") == "disabled"
	if _, err := x.stat(unit.Program); path.IsAbs(unit.Program) && errors.Is(err, fs.ErrNotExist) {
		unit.Flaw = host.Flaw{
			Place:   unit.Source,
			Problem: "its ExecStart runs " + quote.Text(unit.Program) + ", which is not there",
		}
		unit.Program = ""
	}
	return fact.Known(unit)
}

// proxy returns where the unit's environment names a proxy, and how it chooses that for a server.
func (s *service) proxy() (source string, choose func(*url.URL) (*url.URL, error)) {
	proxy := cmp.Or(s.env["HTTPS_PROXY"], s.env["https_proxy"])
	if proxy.Value == "" {
		return "", nil
	}
	config := httpproxy.Config{HTTPSProxy: proxy.Value, NoProxy: cmp.Or(s.env["NO_PROXY"].Value, s.env["no_proxy"].Value)}
	return proxy.Source, config.ProxyFunc()
}

// wordsOf returns flags as systemd splits them, since kubeadm does not quote a space.
func wordsOf(args []kubelet.Arg) (all []string) {
	for _, arg := range args {
		all = append(all, words("--"+arg.Name+"="+arg.Value)...)
	}
	return all
}

func (s *service) expand(ofKubeadm []kubelet.Arg) host.Unit {
	var all, sources []string
	start := s.starts[len(s.starts)-1]
	for _, word := range words(start.text) {
		name, whole := strings.CutPrefix(word, "$")
		switch variable := s.env[name]; {
		case whole && variable.Source == host.FlagsFile:
			for _, arg := range ofKubeadm {
				for _, each := range wordsOf([]kubelet.Arg{arg}) {
					all, sources = append(all, each), append(sources, arg.Source)
				}
			}
		case whole && !strings.HasPrefix(name, "{"):
			for _, each := range words(variable.Value) {
				all, sources = append(all, each), append(sources, variable.Source)
			}
		default:
			source := start.source
			word = bracedVariable.ReplaceAllStringFunc(word, func(reference string) string {
				variable := s.env[strings.Trim(reference, "${}")]
				source = cmp.Or(variable.Source, source)
				return variable.Value
			})
			all, sources = append(all, word), append(sources, source)
		}
	}
	unit := host.Unit{Source: start.source}
	if len(all) == 0 {
		return unit
	}
	unit.Program = strings.TrimLeft(all[0], "-@+!:")
	if unit.Wrapped = path.Base(unit.Program) != "kubelet"; unit.Wrapped {
		unit.Args, unit.Words = ofKubeadm, wordsOf(ofKubeadm)
	} else {
		unit.Args, unit.Words = kubelet.ParseArgs(all, func(i int) string { return sources[i] }), all[1:]
		unit.Sources = sources[1:]
	}
	return unit
}
