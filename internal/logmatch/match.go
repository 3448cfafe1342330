package logmatch

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/kubejoin/kubejoin/internal/cause"
)

const (
	// reach is over how many pieces a wrapped message may spread.
	reach = 5
	// Bounds on what is kept: the wordings of one row in one scope, all hits, and the text of each.
	maxWordings = 8
	maxHits     = 20_000
	maxKept     = 1500
)

// A hit is a row that matched, with its repeats.
type hit struct {
	*row
	scope
	file string
	line int
	// text is the message, at where in it the match ended, and before the end of the piece above.
	text, before string
	at           int
	first, last  moment
	count        int
	// warning says that kubeadm printed it as one, and final that kubeadm ended with it.
	warning, final bool
	// dropped says that a better row took the same message.
	dropped bool
}

type rowInScope struct {
	row *row
	scope
	warning, final bool
}

type matcher struct {
	*table
	state uint16
	file  string
	// scope has the host that an installer last named.
	scope
	// place numbers the pieces. message is the place at which the present message began.
	place, message int
	warning, final bool
	recent         [reach + 1]string
	// seen has the last place of each phrase.
	seen []int
	// work counts steps of some ten nanoseconds.
	work int

	hits     []*hit
	wordings map[rowInScope][]*hit
	// unknown is the last fatal line that no row knew.
	unknown *hit
	// endOf has the latest time of each file.
	endOf map[string]moment
	// overflowed says that lines were left out, or put together with other hosts'.
	overflowed bool
}

func newMatcher() *matcher {
	t := compiled()
	return &matcher{table: t, seen: make([]int, len(t.rowsOf)), wordings: map[rowInScope][]*hit{},
		endOf: map[string]moment{}}
}

func (m *matcher) startFile(name string) {
	m.file, m.scope, m.place = name, scope{section: m.section + 1}, m.place+10*reach
	m.open("")
}

// noteEnd takes the time of a file's first or last line.
func (m *matcher) noteEnd(line string) {
	if at, end := (moment{time: timeOf(line)}), m.endOf[m.file]; at.time != 0 && (end.time == 0 || at.after(end)) {
		m.endOf[m.file] = at
	}
}

func (m *matcher) open(piece string) {
	head := piece[:min(len(piece), 80)]
	m.message, m.state, m.final = m.place, 0, strings.HasPrefix(piece, lastWords) || strings.HasPrefix(piece, "[ERROR ")
	m.warning = !m.final && (strings.Contains(head, "WARNING") || strings.Contains(head, "] Warning:"))
}

func (m *matcher) readLine(text string, number int) {
	m.work += len(text) + 10
	if strings.Contains(text, "\x1b") {
		m.work += 8 * len(text)
	}
	if text = plain(text); len(text) < 2 {
		return
	}
	origin := sync.OnceValues(func() (string, moment) { return hostOf(text), moment{time: timeOf(text)} })
	for piece, opens := range pieces(text) {
		var marked []int
		if m.place++; opens {
			m.open(piece)
			marked, _ = m.scan(marksOf(piece), nil)
		} else if m.place-m.message >= reach {
			m.warning, m.final = false, false
		}
		if m.recent[m.place%len(m.recent)] = piece; mayNameHost(piece) {
			m.host, m.work = cmp.Or(find(hostOfOutput, piece[:min(len(piece), 400)]), m.host), m.work+10*min(len(piece), 400)
		}
		rows, at := m.scan(piece, marked)
		m.work += 30 + 20*len(rows)
		named := false // of the causes that a piece matches, the first counts
		for _, i := range rows {
			r := m.rows[i]
			if from, ok := m.matches(r); ok && (r.Reaches != 0 || !named) {
				named, m.work = named || r.Reaches == 0, m.work+800
				host, when := origin()
				when.place = m.place
				m.record(&hit{row: r, scope: scope{host: host}, line: number, first: when, at: at}, from)
			}
		}
	}
}

// scan adds the rows of which a piece has a phrase, and returns where the first phrase ends.
func (m *matcher) scan(piece string, rows []int) (_ []int, at int) {
	state, next := m.state, m.next
	for i := range len(piece) {
		symbol := symbolOf[piece[i]]
		if state = next[state][symbol]; symbol != 0 && len(m.ends[state]) > 0 {
			for _, phrase := range m.ends[state] {
				if m.seen[phrase] != m.place {
					m.seen[phrase], rows, at = m.place, append(rows, m.rowsOf[phrase]...), cmp.Or(at, i)
				}
			}
		}
	}
	m.state = state
	slices.Sort(rows)
	return slices.Compact(rows), at
}

// matches reports whether the recent pieces of this message have a row's phrases, and from which place.
func (m *matcher) matches(r *row) (from int, ok bool) {
	from = m.place
	for _, phrase := range r.needs {
		from = min(from, m.seen[phrase])
	}
	inReach := from >= max(m.message, m.place-reach+1) && (r.From != cause.Kubectl || from == m.place)
	return from, inReach && m.seen[r.veto] < from
}

func (m *matcher) record(h *hit, from int) {
	if h.Reaches == cause.Begun {
		m.section++
	}
	if h.host = cmp.Or(h.host, m.host); h.host == "" {
		h.section = m.section
	}
	if h.Reaches == 0 && (h.Kind < cause.HarmlessAtFirst || h.Kind == cause.UnknownFatal && h.From == cause.Kubeadm) {
		m.explainUnknown(h, from)
	}
	if len(m.hits) >= maxHits && m.wordings[rowInScope{h.row, h.scope, m.warning, m.final}] == nil {
		if m.overflowed, h.scope = true, (scope{section: -1}); h.Reaches != 0 || h.Kind == cause.HarmlessAtFirst {
			return
		}
	}
	key, piece := rowInScope{h.row, h.scope, m.warning, m.final}, m.recent[m.place%len(m.recent)]
	wordings := m.wordings[key]
	i := slices.IndexFunc(wordings,
		func(o *hit) bool { return h.Reaches&^cause.Clue != 0 || o.text[o.at:] == piece[h.at:] })
	if i < 0 && len(wordings) < maxWordings {
		h.file, h.last, h.warning, h.final = m.file, h.first, m.warning, m.final
		m.keepText(h, from)
		m.wordings[key], m.hits = append(wordings, h), append(m.hits, h)
		if h.count = 1; h.Kind == cause.UnknownFatal {
			m.unknown = h
		}
		return
	}
	same := wordings[(i+len(wordings))%len(wordings)]
	if same.count++; same.first.after(h.first) {
		same.first.time = h.first.time
	} else if !same.last.after(h.first) {
		same.last, same.dropped = h.first, false
	}
	if h.Kind == cause.UnknownFatal {
		m.unknown = same
	}
}

// explainUnknown drops the last unknown fatal line if the present match says more: it is
// of the same message, or that line is a heading, with its cause below.
func (m *matcher) explainUnknown(h *hit, from int) {
	if u := m.unknown; u != nil && u.last.place >= from-reach {
		isHeading := strings.HasPrefix(u.text, lastWords) && strings.HasPrefix(m.recent[m.place%len(m.recent)], "[ERROR ")
		u.dropped = u.dropped || isHeading || u.last.place >= m.message && h.Kind != cause.UnknownFatal
	}
}

// keepText gives a hit the text of the pieces from a place on, cut at spaces to what is kept.
func (m *matcher) keepText(h *hit, from int) {
	tail := func(text string) string { return text[max(0, len(text)-maxKept/2):] }
	text := ""
	for place := from; place < m.place; place++ {
		text += tail(m.recent[place%len(m.recent)]) + " "
	}
	piece := m.recent[m.place%len(m.recent)]
	text += tail(piece[:h.at])
	if len(text) >= maxKept/2 {
		text = tail(text)[max(0, strings.IndexByte(tail(text), ' ')):]
	} else if from > m.message {
		h.before = strings.Clone(tail(m.recent[(from-1)%len(m.recent)]))
	}
	h.text, h.at = strings.Clone(text+piece[h.at:min(len(piece), h.at+maxKept/2)]), len(text)
}
