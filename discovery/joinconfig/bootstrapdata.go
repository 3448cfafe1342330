package joinconfig

import (
	"errors"
	"net/url"
	"strings"

	"github.com/kubejoin/kubejoin/internal/kube/kubeadm"
	"github.com/kubejoin/kubejoin/internal/text/charset"
	"github.com/kubejoin/kubejoin/internal/text/document"
	"github.com/kubejoin/kubejoin/internal/text/quote"
)

// documents reads YAML or JSON: a JoinConfiguration, or something that carries one.
func (u *unwrapper) documents(data []byte, from source) ([]*written, error) {
	var docs []document.Value
	var err error
	switch {
	case from.in == nil:
		var file *document.File
		if file, err = document.ParseWithin(u.budget, from.name, charset.Decode(data)); err == nil {
			docs = file.Documents
		}
	case from.decoded:
		docs, err = from.in.Decoded(charset.Decode(data))
	default:
		docs, err = from.in.Embedded()
	}
	if err != nil {
		return nil, err
	}
	var all search
	for _, doc := range document.Objects(docs) {
		switch group, _, kind := doc.Type(); {
		case !doc.IsMap():
		case group == kubeadm.Group && kind == "JoinConfiguration":
			w := fromConfiguration(doc)
			if err := doc.Err(); err != nil {
				return nil, err
			}
			all.found = append(all.found, w)
		case kind == "KubeadmConfig" && doc.Get("spec", "joinConfiguration").Exists():
			all.found = append(all.found, fromKubeadmConfig(doc))
		case group == "" && kind == "Secret":
			for _, key := range []string{"value", "userData", "userdata"} {
				all.add(u.encoded(doc.Get("data", key), from))
				all.add(u.plain(doc.Get("stringData", key), from))
			}
		case doc.Get("ignition").Exists():
			u.ignition(doc, from, &all)
		case kind == "":
			u.cloudConfig(doc, from, &all)
		}
		all.add(nil, doc.Err())
	}
	return all.result()
}

func (u *unwrapper) plain(v document.Value, from source) ([]*written, error) {
	if v.Peek() == "" {
		return nil, nil
	}
	return u.open([]byte(v.Peek()), from.inside(v, false))
}

// encoded reads a value that is declared to be base64.
func (u *unwrapper) encoded(v document.Value, from source) ([]*written, error) {
	return u.base64(v.Peek(), from.inside(v, true))
}

func (u *unwrapper) base64(text string, from source) ([]*written, error) {
	if text == "" {
		return nil, nil
	}
	data, ok := fromBase64(text)
	if !ok {
		return nil, from.fail(errors.New("it is not valid base64"))
	}
	return u.open(data, from)
}

func (u *unwrapper) cloudConfig(doc document.Value, from source, all *search) {
	for _, file := range doc.Get("write_files").Items() {
		if strings.Contains(file.Get("encoding").Peek(), "64") {
			all.add(u.encoded(file.Get("content"), from))
		} else {
			all.add(u.plain(file.Get("content"), from))
		}
	}
	for _, command := range append(doc.Get("bootcmd").Items(), doc.Get("runcmd").Items()...) {
		if !command.IsList() {
			all.add(u.plain(command, from))
			continue
		}
		var words []string
		for _, word := range command.Items() {
			words = append(words, quote.Shell(word.Peek()))
		}
		all.add(u.open([]byte(strings.Join(words, " ")), from.inside(command, true)))
	}
}

// ignition reads the data URLs of versions 2 and 3. Other URLs are never fetched.
func (u *unwrapper) ignition(doc document.Value, from source, all *search) {
	for _, file := range doc.Get("storage", "files").Items() {
		source := file.Get("contents", "source")
		rest, isData := strings.CutPrefix(source.Peek(), "data:")
		if !isData {
			continue
		}
		mediaType, payload, _ := strings.Cut(rest, ",")
		inside := from.inside(source, true)
		payload, err := url.PathUnescape(payload)
		switch {
		case err != nil:
			all.add(nil, inside.fail(errors.New("its data URL has a broken percent escape")))
		case strings.HasSuffix(mediaType, ";base64"):
			all.add(u.base64(payload, inside))
		default:
			all.add(u.open([]byte(payload), inside))
		}
	}
	for _, unit := range doc.Get("systemd", "units").Items() {
		all.add(u.plain(unit.Get("contents"), from))
	}
}
