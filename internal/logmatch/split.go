package logmatch

import (
	"bytes"
	"iter"
	"regexp"
	"strings"

	"github.com/kubejoin/kubejoin/internal/cause"
)

// maxLine is how much of a line is read at once.
const maxLine = 32 << 10

// splitLines is a bufio.SplitFunc that keeps line ends. It cuts a long line at a space,
// and takes an object of journalctl's json-pretty as one line.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	head := data[:min(len(data), maxLine)]
	end := bytes.IndexAny(head, "\r\n")
	if bytes.HasPrefix(head, []byte("{\n\t\"")) {
		end = bytes.Index(head, []byte("\n}"))
	}
	for end >= 0 && end+1 < len(head) && (head[end] == '\r' || head[end] == 0) &&
		bytes.IndexByte([]byte("\r\n\x00"), head[end+1]) >= 0 {
		end++
	}
	switch {
	case end >= 0 && (end+1 < len(data) || atEOF):
	case len(data) > maxLine:
		end = maxLine - 1 - 256 + bytes.LastIndexByte(head[maxLine-256:], ' ') + 1
	case atEOF && len(data) > 0:
		end = len(data) - 1
	default:
		return 0, nil, nil
	}
	return end + 1, data[:end+1], nil
}

var (
	// unescape takes escapes of any depth, and the zeros of UTF-16 that has no mark.
	unescape = strings.NewReplacer(`\n`, "\n", `\t`, " ", `\r`, " ", `\e[`, "\x1b[", `\u001b`, "\x1b", `\u003c`, "<",
		`\u003e`, ">", `\u0026`, "&", `\u0027`, "'", `\u0022`, `"`, `\`, "", "\x00", "")
	colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
)

// plain returns a line without escapes, colour codes and no-break spaces.
func plain(line string) string {
	line = strings.ReplaceAll(line, "\u00a0", " ") // as in text from a web page
	if strings.Contains(line, `\`) || strings.Contains(line, "\x00") {
		line = unescape.Replace(line)
	}
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllLiteralString(line, "")
	}
	return line
}

// pieces returns the lines that programs printed, also where they were escaped or run
// together. opens says that one begins a message; otherwise it may continue a wrapped one.
func pieces(text string) iter.Seq2[string, bool] {
	return func(yield func(piece string, opens bool) bool) {
		start, opens := 0, false
		for i := 0; i <= len(text); i++ {
			if i < len(text) && (!mayOpen[text[i]] || text[i] != '\n' && !opensMessage(text[i:], i == start)) {
				continue
			}
			if piece := strings.TrimSpace(text[start:i]); piece != "" && !yield(piece, opens) {
				return
			}
			if start, opens = i, true; i < len(text) && text[i] == '\n' {
				start, opens = i+1, false
			}
		}
	}
}

var mayOpen = [256]bool{'\n': true, '[': true, '{': true, 'I': true, 'W': true, 'E': true, 'F': true, 'e': true}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// lastWords begins the error with which kubeadm ends.
const lastWords = "error execution phase"

// opensMessage reports whether a text begins as a message of klog or kubeadm does.
func opensMessage(text string, atLineStart bool) bool {
	has := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch text[0] {
	case '[':
		return has("[ERROR ") || has("[WARNING ") || has("[preflight] ") || has("[kubelet-")
	case '{':
		return has(`{"ts"`) || has(`{"level"`) || atLineStart
	case 'e':
		return has(lastWords) || atLineStart && has("error: ")
	}
	return len(text) > 9 && text[5] == ' ' && text[8] == ':' && isDigit(text[1]) && isDigit(text[4])
}

// marksOf returns the marks of a message, which begins with the piece.
func marksOf(piece string) (marks string) {
	const afterTime = len("E0102 03:04:05.000000")
	if strings.HasPrefix(piece, "[ERROR ") && preflightError.MatchString(piece) {
		return cause.PreflightError
	} else if len(piece) <= afterTime || piece[5] != ' ' || piece[8] != ':' {
		return ""
	}
	if piece[0] == 'F' {
		marks = cause.FatalLevel
	}
	if piece[0] != 'I' && strings.HasPrefix(strings.TrimLeft(piece[afterTime:], " "), "1 ") {
		marks += cause.InContainer
	}
	return marks
}

var preflightError = regexp.MustCompile(`\A\[ERROR [A-Z][\w.-]{1,200}\]:`)
