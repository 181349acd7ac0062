package receipt

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// Schema identifies the format that this package writes.
const Schema = "csoai.inspect-receipt/0.2"

// schemaJCS is the later format, which this package reads.
const schemaJCS = "csoai.inspect-receipt/0.3"

// proofSchemaPrefix starts the schema of a sample's proof, which is easily mistaken for a receipt.
const proofSchemaPrefix = "inspect-receipts.sample-proof/"

// A Form is one of the three canonical spellings of JSON that receipts are signed in.
type Form int

const (
	// Python is what CPython's json.dumps writes with sorted keys, no white space
	// and raw UTF-8. It tells 1.0 from 1. Receipts are issued in this form.
	Python = Form(cjson.Python)
	// JCSEscaped is RFC 8785 with all that is not printable ASCII escaped, for
	// schema 0.2 with a binding member.
	JCSEscaped = Form(cjson.JCSEscaped)
	// JCS is RFC 8785, for schema 0.3.
	JCS = Form(cjson.JCS)
)

// Canonicalize rewrites one JSON value in a form. Repeated keys, lone surrogates,
// invalid UTF-8, trailing data and numbers that the form cannot hold are [reason.Malformed].
func Canonicalize(data []byte, form Form) ([]byte, error) {
	if form < Python || form > JCS {
		return nil, fmt.Errorf("no canonical form is numbered %d", form)
	}
	v, err := canonical(string(data), cjson.Form(form))
	return []byte(v), err
}

func canonical[T ~string](s T, form cjson.Form) (cjson.Value, error) {
	v, err := cjson.Canonical(s, form)
	if err != nil {
		return "", reason.Malformed.Errorf("%w", err)
	}
	return v, nil
}

// inForm takes a value from the Python form, in which receipts are held, to the form given.
func inForm(v cjson.Value, form cjson.Form) (cjson.Value, error) {
	if form == cjson.Python {
		return v, nil
	}
	return canonical(v, form)
}

// formOf picks the form from signed content alone. Trying one after another
// would let a signature over one value vouch for another.
func formOf(body cjson.Object) (cjson.Form, error) {
	schema := body.Get("schema")
	switch {
	case schema.Text() == Schema && body.Get("binding") == "":
		return cjson.Python, nil
	case schema.Text() == Schema:
		return cjson.JCSEscaped, nil
	case schema.Text() == schemaJCS:
		return cjson.JCS, nil
	case strings.HasPrefix(schema.Text(), proofSchemaPrefix):
		return 0, reason.UnknownSchema.Errorf("this is the proof of one sample, and no receipt; check it with: inspect-receipts verify RECEIPT --proof FILE --trust KEY")
	case schema.IsString():
		return 0, reason.UnknownSchema.Errorf("this release does not know the schema %s", text.Short(schema))
	case body.Get("content_hash") != "" && body.Get("rubric_version") != "":
		return 0, reason.ScoreReceipt.Errorf("this is a score receipt; check it with: inspect-receipts score verify FILE RECEIPT --trust KEY")
	case body.Get("eval").IsObject():
		return 0, reason.Malformed.Errorf("this is an Inspect log, and no receipt; check it with: inspect-receipts verify RECEIPT --log FILE --trust KEY")
	}
	return 0, reason.Malformed.Errorf("not a receipt: it names no schema")
}

// digest returns the SHA-256 of a value's text, in lower-case hex.
func digest(v cjson.Value) string {
	sum := v.Sum()
	return hex.EncodeToString(sum[:])
}

func digestBytes(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// isDigest reports whether s is any SHA-256 in lower-case hex.
func isDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.TrimLeft(s, "0123456789abcdef") == ""
}
