package quote

import (
	"encoding/base64"
	"regexp"
	"strings"
)

const mask = "****************"

// A shape is one way in which a secret shows. The last group of its pattern is masked,
// unless harmless, which gets all groups, says that it is no secret.
type shape struct {
	// hint has words of which one is in any text that it matches; without any, that text is long.
	// A search for them is much faster.
	hint     string
	pattern  *regexp.Regexp
	harmless func(groups []string) bool
}

const (
	// wrap is what may stand where a terminal or a mail program broke a line.
	wrap = `[\s\\>|]+`
	// value is what follows a key.
	value  = `("[^"]*"|'[^']*'|[^\s"',]+)`
	digits = "0123456789"
)

var (
	shapes = []shape{
		{"-----", regexp.MustCompile(`(?s)BEGIN [A-Z ]*PRIVATE KEY-----(.*)`), nil},
		{"-----", regexp.MustCompile(`([A-Za-z0-9+/=]+)\s*-----END [A-Z ]*PRIVATE`), nil},
		// The user and password of a URL, with or without its scheme.
		{"@", regexp.MustCompile(`://([^\s"'/:]+:[^\s"]*|[^\s"/]*)@(?:[^s]|s[^h]|sh[^a]|sha[^2])`), nil},
		{"@", regexp.MustCompile(`(?:\A|[\s"'=])([^\s"'=/:@]+:[^\s"]+)@(?:[^s]|s[^h]|sh[^a]|sha[^2])`),
			func(m []string) bool { return strings.Contains(m[1], "://") || strings.HasPrefix(m[1], "system:") }},
		{
			"bearer authorization",
			regexp.MustCompile(`(?i)(?:authorization\W{1,4}\w+|bearer) +([^\s"',]{8,})`),
			func(m []string) bool {
				return !strings.Contains(m[0], ":") && isWord(m[1])
			},
		},
		{"pass pwd", regexp.MustCompile(`(?i)(?:(?:password|passwd|[_-]pass|passphrase|[_-]pwd)\\?["']? ?[=:] *|` +
			`--[\w-]*(?:password|passwd|pass) +|sshpass -p *|identified by )\\?` + value), nil},
		// What is piped into a program that reads a password.
		{
			"|",
			regexp.MustCompile(`(?:echo|printf) +(?:-\w +)?([^|]+?) *\| *(?:\S*/)?(?:sudo|su\b|chpasswd|passwd|[^|]*-stdin)`),
			nil,
		},
		{"<<<", regexp.MustCompile(`<<< *` + value), nil},
		// A user and a password, or a password after a login, as options.
		{"-u --cred --auth -user", regexp.MustCompile(
			`(?:\s-[uU]|--[\w-]*(?:user|creds|credentials|auth))(?:[ =]|", ")["']?[^\s:"']+:([^\s"']+)`),
			func(m []string) bool { return strings.Contains(m[0], "system:") }},
		{"login", regexp.MustCompile(`login .*?-p[ =]?` + value), nil},
		{"auth", regexp.MustCompile(`(?i)\bauth\\?["']? ?[=:] *\\?["']([^\s"']+)`), nil},
		{
			"token secret key",
			regexp.MustCompile(
				`(?i)(?:(?:token|secret|certificate-?key|private-?key|key-data|client-key|(?:api|access)[_-]?key)` +
					`\\?["']? ?[=:] *|--[\w-]*(?:token|secret|certificate-key) +)\\?["']?(?:[a-z0-9]{6}\.)?([^\s"',]+)`),
			func(m []string) bool { return isName.MatchString(m[1]) && !strings.HasSuffix(m[0], "."+m[1]) },
		},
		// A token, also one that is somewhat damaged, or glued to its flag.
		{".", regexp.MustCompile(`[A-Za-z0-9]{6}\.([A-Za-z0-9]{12,})(?:\.[A-Za-z])?`), func(m []string) bool {
			isLabel := !strings.HasSuffix(m[0], m[1]) && len(m[1]) != len(mask)
			return isLabel || knownWord.MatchString(m[1]) || isWord(m[1]) && len(m[1]) < 14 || camelCase.MatchString(m[1])
		}},
		// Data in base64, such as a line of a key, with the short line that may end it.
		{"", regexp.MustCompile(`([A-Za-z0-9+/]{32,}={0,2}(?:` + wrap + `[A-Za-z0-9+/]{2,}==?(?:\s|\z))?)`),
			func(m []string) bool { return len(mixed.FindAllString(m[1], 3)) < 3 }},
		// A bootstrap token, or its secret, in base64.
		{"", regexp.MustCompile(`\b([A-Za-z0-9+/]{31}=|[A-Za-z0-9+/]{32}\b|[A-Za-z0-9+/]{22}==)`), func(m []string) bool {
			data, _ := base64.StdEncoding.DecodeString(m[1])
			return !tokenText.Match(data)
		}},
		// A certificate key, or a good part of one. A pin or a digest has its prefix, and stays.
		{"", regexp.MustCompile(`(?i)(sha256:)?([0-9a-f]{4,}(?:` + wrap + `[0-9a-f]{4,}\b)?)`),
			func(m []string) bool { return m[1] != "" || len(m[2]) < 48 }},
	}
	// brokenToken is a token with a line break in its secret, or beside its dot.
	brokenToken = regexp.MustCompile(
		`[a-z0-9](?:` + wrap + `)?(?:\.(?:` + wrap + `)?)([a-z0-9]+)(?:` + wrap + `([a-z0-9]+))?`)
	// The long words that follow a dot in field paths and in Kubernetes' messages.
	knownWord = regexp.MustCompile(`(?i)\A(certificatesigningrequests|admissionregistration|nodecidrmasksizeipv6|` +
		`controllermanager|internaladdress|kubeletconfiguration)\z`)
	camelCase = regexp.MustCompile(`\A[A-Z]?[a-z]{2,}([A-Z]{1,4}[a-z]{2,})+[A-Z]*\z|\A[A-Z][a-z]+\z`)
	// isName matches a word, a flag, a path, an ID or a Secret's name where a credential could stand.
	isName    = regexp.MustCompile(`\A([A-Z]?[a-z]{1,13}[.:;]?|[a-z0-9]{6}[.:;]?|[-/$<{*(].*|.*bootstrap-token-.*)\z`)
	tokenText = regexp.MustCompile(`\A(?:[a-z0-9]{6}\.)?[a-z0-9]{16}\n?\z`)
	// mixed matches what is common in random text, and rare in names and paths.
	mixed = regexp.MustCompile(`[A-Z][0-9]|[0-9][A-Z]|[a-z][A-Z]{2}[a-z0-9+/]`)
)

func isWord(s string) bool { return !strings.ContainsAny(s, digits) }

// Redact masks the known secrets, and whatever has the shape of a token, a key or a password. All
// text from outside passes through it, by way of [Text] and [Value], before it is shown.
func Redact(s string, known ...string) string {
	for _, secret := range known {
		if secret != "" {
			s = strings.ReplaceAll(s, secret, mask)
		}
	}
	s = maskBroken(s)
	lower := strings.ToLower(s)
	for _, each := range shapes {
		isHinted := each.hint == "" && len(s) >= 24
		for hint := range strings.FieldsSeq(each.hint) {
			isHinted = isHinted || strings.Contains(lower, hint)
		}
		if !isHinted {
			continue
		}
		var b strings.Builder
		done := 0
		for _, at := range each.pattern.FindAllStringSubmatchIndex(s, -1) {
			groups := make([]string, len(at)/2)
			for i := range groups {
				groups[i] = s[max(at[2*i], 0):max(at[2*i+1], 0)]
			}
			if each.harmless == nil || !each.harmless(groups) {
				b.WriteString(s[done:at[len(at)-2]] + mask)
				done = at[len(at)-1]
			}
		}
		s = b.String() + s[done:]
	}
	return s
}

// maskBroken masks the parts after a dot that add up to the length of a token's secret.
func maskBroken(s string) string {
	for from := 0; len(s) > len(mask); {
		at := brokenToken.FindStringSubmatchIndex(s[from:])
		if at == nil {
			break
		}
		start, end := from+at[2], from+at[3]
		if at[3]-at[2] != len(mask) && at[3]-at[2]+at[5]-at[4] == len(mask) {
			end = from + at[5]
		}
		isWhole := end-start == len(mask) || end > from+at[3]
		if isWhole && (!isWord(s[start:end]) || strings.Contains(s[max(start-30, 0):start], "token ")) {
			s = s[:start] + mask + s[end:]
		}
		from = start
	}
	return s
}
