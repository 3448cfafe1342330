package controlplane

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
)

// Event is one line of the audit log.
type Event struct {
	Verb, RequestURI, UserAgent string
	User, ImpersonatedUser      struct{ Username string }
	ObjectRef                   struct{ Resource, Name string }
	ResponseStatus              struct{ Code int }
}

// AuditMark returns the present end of the audit log.
func (c *ControlPlane) AuditMark() int64 {
	info, err := os.Stat(c.Path("audit.log"))
	if err != nil {
		return 0
	}
	return info.Size()
}

// Audit returns the events after a mark.
func (c *ControlPlane) Audit(mark int64) (events []Event, err error) {
	log, err := os.Open(c.Path("audit.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	text, err := io.ReadAll(io.NewSectionReader(log, mark, c.AuditMark()-mark))
	for line := range bytes.Lines(text) {
		var event Event
		if json.Unmarshal(line, &event) == nil { // the first and the last may be partial
			events = append(events, event)
		}
	}
	return events, err
}
