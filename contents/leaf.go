package contents

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/internal/cjson"
)

// hidden returns what stands for the part's bytes in its leaf.
func (p Part) hidden(salt Digest) Digest {
	var joined [2 * sha256.Size]byte
	copy(joined[:], salt[:])
	copy(joined[len(salt):], p.Digest[:])
	return sha256.Sum256(joined[:])
}

// appendLeaf appends the bytes of a part's leaf, whose members are in key order.
func (p Part) appendLeaf(dst []byte, hidden Digest) []byte {
	s := p.Sample
	if s == nil {
		dst = hex.AppendEncode(append(dst, `{"hidden":"`...), hidden[:])
		dst = append(append(dst, `","name":`...), cjson.Quote(p.Name)...)
		return append(dst, '}')
	}
	dst = appendIf(append(dst, '{'), s.Edited, `"edited":true,`)
	dst = strconv.AppendInt(append(dst, `"epoch":`...), int64(s.Epoch), 10)
	dst = appendIf(dst, s.Errored, `,"errored":true`)
	dst = hex.AppendEncode(append(dst, `,"hidden":"`...), hidden[:])
	dst = appendID(append(dst, `","id":`...), s.ID)
	dst = appendIf(dst, s.Invalidated, `,"invalidated":true`)
	dst = append(append(dst, `,"scores":`...), s.Scores...)
	return append(dst, '}')
}

func appendIf(dst []byte, isSet bool, member string) []byte {
	if isSet {
		return append(dst, member...)
	}
	return dst
}

// A leafParser reuses its buffers from one leaf to the next.
type leafParser struct {
	members cjson.Object
	again   []byte
}

// parse undoes [Part.appendLeaf]. It takes only bytes that the part would give again.
func (l *leafParser) parse(leaf []byte) (p Part, hidden Digest, ok bool) {
	members, err := cjson.AppendParsed(l.members[:0], leaf)
	if err != nil {
		return p, hidden, false
	}
	l.members = members
	digits := cjson.Value(members.Get("hidden").Text()).Bytes()
	_, _ = hex.Decode(hidden[:], digits[:min(len(digits), 2*len(hidden))]) // The comparison below refuses what does not decode.
	if members.Get("name") != "" {
		p.Name = members.Get("name").Clone().Text()
		err = checkName(p.Name)
	} else {
		p.Sample, err = parseSampleLeaf(members)
	}
	if err != nil {
		return p, hidden, false
	}
	l.again = p.appendLeaf(l.again[:0], hidden)
	return p, hidden, bytes.Equal(l.again, leaf)
}

func parseSampleLeaf(members cjson.Object) (*Sample, error) {
	s := Sample{
		Scores:      members.Get("scores").Bytes(),
		Errored:     members.Get("errored") != "",
		Invalidated: members.Get("invalidated") != "",
		Edited:      members.Get("edited") != "",
	}
	s.Epoch, _ = members.Get("epoch").Int()
	if err := s.ID.UnmarshalJSON(members.Get("id").Bytes()); err != nil {
		return nil, err
	}
	s, err := s.canonical()
	return &s, err
}

func appendID(dst []byte, id receipt.Scalar) []byte {
	if id.IsString() {
		return cjson.AppendQuoted(dst, id.String())
	}
	return append(dst, id.String()...)
}

func trueOrAbsent(b bool) cjson.Value {
	if b {
		return "true"
	}
	return ""
}
