// Package remote has what diagnose.Remote and the command on the other machine agree on.
package remote

import (
	"encoding/base64"
	"encoding/json"
)

// Release is raised with each release. Both sides must be of the same one.
const Release = "v0.4.0"

// Flag is the command's hidden flag whose value is an encoded [Question].
const Flag = "question"

// A Question holds the fields of a diagnose.Config that the command has no way to take as one word. It
// holds no secret: the join parameters are sent on standard input.
type Question struct {
	ClusterAPI            bool     `json:",omitempty"`
	Groups                []string `json:",omitempty"`
	CAData                []byte   `json:",omitempty"`
	ControllerManagerArgs []string `json:",omitempty"`
	// Expectations is a list of rbac.Expectation in JSON. This package lies below that one.
	Expectations json.RawMessage `json:",omitempty"`
}

// Encode returns the question as one word that no shell changes. It is "" for the zero Question.
func (q Question) Encode() string {
	data, _ := json.Marshal(q) // plain data always encodes
	if string(data) == "{}" {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

// Decode reads what [Question.Encode] wrote.
func Decode(word string) (q Question, err error) {
	data, err := base64.RawURLEncoding.DecodeString(word)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &q)
	}
	return q, err
}
