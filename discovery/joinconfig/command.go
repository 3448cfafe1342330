package joinconfig

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kubejoin/kubejoin/internal/cause"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
)

// commands returns the join commands in a text. Those in comments count only if
// there is no other: # is also root's prompt.
func (u *unwrapper) commands(text string, from source) ([]*written, error) {
	found, err := commandline.Join.Find(text, u.budget, from.place)
	if err != nil {
		return nil, from.fail(err)
	}
	var live, commented []*written
	for _, c := range found {
		w := &written{at: from.place(c.Line, 0)}
		if !c.CutOff && !hasParameter(c.Words) {
			continue // prose about kubeadm join
		}
		if n := len(c.Words); n > 0 && len(c.Words[n-1].Text) > 20 { // the sentence around it may end here
			c.Words[n-1].Text = strings.TrimRight(c.Words[n-1].Text, ".,")
		}
		kubeadm.JudgeBesideConfig(cause.FlagBesideConfig, w.read(c), &w.List)
		if w.inPhase && !w.endpoint.given() && !w.file.given() && !w.config.given() && !w.token.given() {
			continue // a later phase needs no discovery
		}
		if w.config.given() { // kubeadm then ignores it
			w.endpoint = field{}
		}
		if c.Commented {
			commented = append(commented, w)
		} else {
			live = append(live, w)
		}
	}
	if len(live) == 0 {
		return commented, nil
	}
	return live, nil
}

func hasParameter(words []commandline.Word) bool {
	return slices.ContainsFunc(words, func(w commandline.Word) bool {
		flag, _, _ := strings.Cut(strings.TrimLeft(w.Text, "-"), "=")
		return kubeadm.Join.Has(flag) && w.Text[0] == '-' || kubeadm.HostAndPort.MatchString(w.Text) ||
			strings.HasPrefix(w.Text, "$")
	})
}

// fromArguments reads words that a shell has already split.
func fromArguments(args []string) *written {
	w := &written{at: "the command line"}
	var line commandline.Command
	pasted := 0 // the words of "sudo kubeadm join" before its arguments
	if i := slices.Index(args, "join"); i > 0 && path.Base(args[i-1]) == "kubeadm" {
		pasted = i + 1
	}
	given := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--" })
	if len(given) == 1 { // the whole command in quotation marks
		from := source{name: "the argument"}
		if found, _ := (&unwrapper{budget.New(len(given[0]))}).commands(given[0], from); len(found) > 0 {
			return lastOf(found)
		}
	}
	for i, arg := range args {
		if i < pasted && (arg == "sudo" || arg == "-E" || i >= pasted-2) {
			continue
		}
		at := "argument " + strconv.Itoa(i+1)
		isPath := strings.HasPrefix(arg, "--discovery-file=") || i > 0 && args[i-1] == "--discovery-file"
		switch {
		case !isPath && len(arg) <= commandline.MaxSize &&
			strings.ContainsFunc(arg, func(r rune) bool { return r > unicode.MaxASCII }):
			part := commandline.Split(arg, at)
			line.Words, line.Damage = append(line.Words, part.Words...), append(line.Damage, part.Damage...)
			line.CutOff, line.BadDashes = line.CutOff || part.CutOff, line.BadDashes || part.BadDashes
		case strings.HasPrefix(arg, " ") && (strings.TrimSpace(arg) == "" || strings.HasPrefix(strings.TrimSpace(arg), "-")):
			w.Found(cause.JoinCommandDamaged, at, `the argument begins with a space, as when a space follows a \`)
			if arg = strings.TrimSpace(arg); arg != "" {
				line.Words = append(line.Words, commandline.Word{Text: arg, At: at})
			}
		default:
			line.Words = append(line.Words, commandline.Word{Text: strings.TrimSuffix(arg, "\r"), At: at})
		}
	}
	w.read(line)
	return w
}

func (f field) appendTo(list *[]string) {
	if f.text != "" {
		*list = append(*list, strings.Split(f.text, ",")...)
	}
}

func (w *written) addPins(f field) {
	if placeholder.In(f.text) {
		w.pins = append(w.pins, f)
		return
	}
	for f.text = range strings.SplitSeq(f.text, ",") {
		w.pins = append(w.pins, f)
	}
}

var isArgumentList = regexp.MustCompile(`\A\$\{?([@*]|\w+\[[@*]\])`)

// read takes the parameters of a command line, and returns its flags.
func (w *written) read(line commandline.Command) []kubeadm.Flag {
	flags, others := kubeadm.Join.Read(line, &w.List)
	fields := map[string]*field{
		"token": &w.sharedToken, "discovery-token": &w.token, "tls-bootstrap-token": &w.bootstrapToken,
		"discovery-token-unsafe-skip-ca-verification": &w.unsafeSkip, "discovery-file": &w.file, "node-name": &w.nodeName,
		"control-plane": &w.controlPlane, "certificate-key": &w.key, "config": &w.config, "cri-socket": &w.criSocket,
		"apiserver-advertise-address": &w.advertise, "apiserver-bind-port": &w.bindPort, "dry-run": &w.dryRun,
	}
	for _, flag := range flags {
		switch f := (field{flag.Value, flag.At, flag.Lost}); flag.Name {
		case "discovery-token-ca-cert-hash":
			w.addPins(f)
		case "patches":
			w.plain.PatchesDirectory = f.text
		case "rootfs":
			w.plain.RootFS = f.text
		case "skip-phases":
			f.appendTo(&w.plain.SkipPhases)
		case "ignore-preflight-errors":
			f.appendTo(&w.plain.IgnorePreflightErrors)
		default:
			*cmp.Or(fields[flag.Name], new(field)) = f
		}
	}
	w.cutOff, w.inPhase = line.CutOff, len(line.Words) > 0 && line.Words[0].Text == "phase"
	for _, word := range others {
		switch isLocated := w.endpoint.given() || w.file.given(); {
		case commandline.IsProse(word.Text) && (w.inPhase || isLocated):
		case strings.HasPrefix(word.Text, "{%"), isArgumentList.MatchString(word.Text), placeholder.In(word.Text) &&
			(isLocated || w.config.given()):
			w.cutOff = true // it may hold what seems to be missing
			w.Skip("join/arguments", "%s is a variable or a branch, which may add arguments", word.At)
		case !w.endpoint.given():
			w.cutOff = w.cutOff || word == line.Words[len(line.Words)-1] && !w.sharedToken.given() && placeholder.In(word.Text)
			w.endpoint = field{text: word.Text, at: word.At + ": the endpoint"}
		default:
			w.Found(cause.JoinCommandDamaged, word.At, kubeadm.StrayWord)
		}
	}
	w.token, w.bootstrapToken = cmp.Or(w.token, w.sharedToken), cmp.Or(w.bootstrapToken, w.sharedToken)
	return flags
}
