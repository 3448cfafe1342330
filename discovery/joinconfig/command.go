package joinconfig

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kubejoin/kubejoin"
	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/budget"
	"github.com/kubejoin/kubejoin/internal/text/commandline"
	"github.com/kubejoin/kubejoin/internal/text/placeholder"
	"github.com/kubejoin/kubejoin/internal/text/quote"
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
		words := w.take(c)
		if !w.cutOff && !hasParameter(words) {
			continue // prose about kubeadm join
		}
		if n := len(words); n > 0 && len(words[n-1].Text) > 20 { // the sentence around it may end here
			words[n-1].Text = strings.TrimRight(words[n-1].Text, ".,")
		}
		w.readFlags(words)
		if w.inPhase && !w.endpoint.given() && !w.file.given() && !w.config.given() && !w.token.given() {
			continue // a later phase needs no discovery
		}
		if len(w.notWithConfig) > 0 && w.config.given() {
			w.Error(kubejoin.CodeJoinCommandDamaged, w.config.at, "kubeadm refuses this beside "+quote.List(w.notWithConfig),
				"Move those settings into the file.")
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

// take reports a command's damage, and returns its words.
func (w *written) take(c commandline.Command) []commandline.Word {
	for _, d := range c.Damage {
		w.Error(kubejoin.CodeJoinCommandDamaged, d.At, d.Message, fixReprint)
	}
	w.cutOff, w.badDashes = w.cutOff || c.CutOff, w.badDashes || c.BadDashes
	return c.Words
}

var hostAndPort = regexp.MustCompile(`.:[0-9]`)

func hasParameter(words []commandline.Word) bool {
	known := flags()
	return slices.ContainsFunc(words, func(w commandline.Word) bool {
		flag, _, _ := strings.Cut(strings.TrimLeft(w.Text, "-"), "=")
		_, ok := known[flag]
		return ok && w.Text[0] == '-' || hostAndPort.MatchString(w.Text) || strings.HasPrefix(w.Text, "$")
	})
}

// fromArguments reads words that a shell has already split.
func fromArguments(args []string) *written {
	w := &written{at: "the command line"}
	var words []commandline.Word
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
			words = append(words, w.take(commandline.Split(arg, at))...)
		case strings.HasPrefix(arg, " ") && (strings.TrimSpace(arg) == "" || strings.HasPrefix(strings.TrimSpace(arg), "-")):
			w.Error(kubejoin.CodeJoinCommandDamaged, at, `the argument begins with a space, as when a space follows a \`,
				fixReprint)
			if arg = strings.TrimSpace(arg); arg != "" {
				words = append(words, commandline.Word{Text: arg, At: at})
			}
		default:
			words = append(words, commandline.Word{Text: strings.TrimSuffix(arg, "\r"), At: at})
		}
	}
	w.readFlags(words)
	return w
}

// A flag of kubeadm join. Those that do not concern us have no store.
type flag struct {
	boolean bool
	store   func(*written, field)
	number  bool
}

func flags() map[string]flag {
	value, boolean := flag{}, flag{boolean: true}
	return map[string]flag{
		"token":                        {store: func(w *written, f field) { w.sharedToken = f }},
		"discovery-token":              {store: func(w *written, f field) { w.token = f }},
		"tls-bootstrap-token":          {store: func(w *written, f field) { w.bootstrapToken = f }},
		"discovery-token-ca-cert-hash": {store: (*written).addPins},
		"discovery-token-unsafe-skip-ca-verification": {boolean: true, store: func(w *written, f field) { w.unsafeSkip = f }},
		"discovery-file":  {store: func(w *written, f field) { w.file = f }},
		"node-name":       {store: func(w *written, f field) { w.nodeName = f }},
		"control-plane":   {boolean: true, store: func(w *written, f field) { w.controlPlane = f }},
		"certificate-key": {store: func(w *written, f field) { w.key = f }},
		"config":          {store: func(w *written, f field) { w.config = f }},

		"apiserver-advertise-address": {store: func(w *written, f field) { w.advertise = f }},
		"apiserver-bind-port":         {number: true, store: func(w *written, f field) { w.bindPort = f }},
		"cri-socket":                  {store: func(w *written, f field) { w.criSocket = f }},
		"dry-run":                     {boolean: true, store: func(w *written, f field) { w.dryRun = f }},
		"patches":                     {store: func(w *written, f field) { w.plain.PatchesDirectory = f.text }},
		"rootfs":                      {store: func(w *written, f field) { w.plain.RootFS = f.text }},
		"skip-phases":                 {store: func(w *written, f field) { f.appendTo(&w.plain.SkipPhases) }},
		"ignore-preflight-errors":     {store: func(w *written, f field) { f.appendTo(&w.plain.IgnorePreflightErrors) }},

		"v": {number: true}, "vmodule": value, "log-dir": value, "log-file": value, "log-file-max-size": value,
		"add-dir-header": boolean, "one-output": boolean, "skip-headers": boolean, "skip-log-headers": boolean,
	}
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

var (
	verbosity      = regexp.MustCompile(`\A-v[0-9]+\z`)
	isArgumentList = regexp.MustCompile(`\A\$\{?([@*]|\w+\[[@*]\])`)
)

func (w *written) readFlags(words []commandline.Word) {
	known := flags()
	w.inPhase = len(words) > 0 && words[0].Text == "phase"
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case verbosity.MatchString(word.Text), word.Text == "--":
		case strings.HasPrefix(word.Text, "-"):
			words = w.readFlag(known, word, words)
		case commandline.IsProse(word.Text) && (w.inPhase || w.endpoint.given() || w.file.given()):
		case strings.HasPrefix(word.Text, "{%"), isArgumentList.MatchString(word.Text), placeholder.In(word.Text) &&
			(w.endpoint.given() || w.file.given() || w.config.given()):
			w.cutOff = true // it may hold what seems to be missing
			w.Skip("join/arguments", "%s is a variable or a branch, which may add arguments", word.At)
		case !w.endpoint.given():
			w.cutOff = w.cutOff || len(words) == 0 && !w.sharedToken.given() && placeholder.In(word.Text)
			w.endpoint = field{text: word.Text, at: word.At + ": the endpoint"}
		default:
			w.Error(kubejoin.CodeJoinCommandDamaged, word.At,
				"a word belongs to no flag; a value may have been split, or its flag lost", fixReprint)
		}
	}
	w.token, w.bootstrapToken = cmp.Or(w.token, w.sharedToken), cmp.Or(w.bootstrapToken, w.sharedToken)
}

// readFlag reads one flag and returns the words after it.
func (w *written) readFlag(known map[string]flag, first commandline.Word, rest []commandline.Word) []commandline.Word {
	flagName, value, hasValue := strings.Cut(strings.TrimLeft(first.Text, "-"), "=")
	plain := strings.ReplaceAll(flagName, "_", "-")
	if _, ok := known[plain]; ok && plain != flagName {
		w.Error(kubejoin.CodeUnknownField, first.At, "kubeadm refuses _ in a flag's name", "Write --"+plain+".")
	} else if minor := kubeadm.LostFlag(plain); minor > 0 {
		w.Warn(kubejoin.CodeUnknownField, first.At, fmt.Sprintf("kubeadm 1.%d and newer have no --%s", minor, plain),
			"Remove it.")
	}
	flagName = plain
	valueFollows := len(rest) > 0 && !strings.HasPrefix(rest[0].Text, "-")
	spec, ok := known[flagName]
	if !ok {
		if placeholder.In(flagName) {
			w.Skip("join/arguments", "%s is still a template", first.At)
		} else {
			w.Error(kubejoin.CodeUnknownField, first.At, "kubeadm join has no flag "+name(flagName),
				"Check its spelling against kubeadm join --help.")
		}
		if !hasValue && valueFollows && (w.endpoint.given() || !hostAndPort.MatchString(rest[0].Text)) {
			return rest[1:]
		}
		return rest
	}
	if !kubeadm.MayGoWithConfig(flagName) {
		w.notWithConfig = append(w.notWithConfig, "--"+flagName)
	}
	f := field{text: value, at: first.At + ": --" + flagName}
	damaged := func(message string) {
		w.Error(kubejoin.CodeJoinCommandDamaged, f.at, message, fixReprint)
	}
	if dashes := len(first.Text) - len(strings.TrimLeft(first.Text, "-")); dashes != 2 && flagName != "v" && !w.badDashes {
		w.badDashes = true
		damaged("a flag begins with exactly two hyphens")
	}
	switch {
	case spec.boolean:
		if !hasValue {
			f.text = "true"
		} else if _, err := strconv.ParseBool(value); err != nil && !placeholder.In(value) {
			f.lost = true
			damaged("its value is neither true nor false")
		}
	case hasValue:
	case valueFollows:
		f.text, rest = rest[0].Text, rest[1:]
	case len(rest) > 0:
		f.lost = true
		damaged("it has no value, as when a variable is empty, so kubeadm would swallow the next flag as its value")
	case flagName != "certificate-key": // which is reported as empty
		if f.lost = true; !w.cutOff {
			damaged("the command ends before this flag's value")
		}
	}
	if _, err := strconv.ParseInt(f.text, 0, 32); err != nil && spec.number && !f.unknown() {
		f.lost = true
		damaged("its value is no number")
	}
	if spec.store != nil {
		spec.store(w, f)
	}
	return rest
}
