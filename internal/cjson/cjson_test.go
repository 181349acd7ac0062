package cjson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/rig"
)

func TestAgainstCPythonAndJCS(t *testing.T) {
	const count = 100_000
	out := rig.Output(t, exec.Command(rig.Python(t, "python"), "testdata/oracle.py", "20270102", "100000"))
	lines := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
	if len(lines) != count {
		t.Fatalf("the oracle gave %d values", len(lines))
	}
	refused := 0
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		for i, form := range []cjson.Form{cjson.Python, cjson.JCSEscaped, cjson.JCS} {
			// A receipt's JCS forms are made from its Python form, so try both ways.
			for _, source := range fields[:2] {
				got, err := cjson.Canonical(source, form)
				if err != nil {
					got, refused = "-", refused+1
				}
				if string(got) != fields[1+i] {
					t.Fatalf("form %d of %s\n got %s (%v)\nwant %s", form, source, got, err, fields[1+i])
				}
			}
		}
	}
	if refused == 0 || refused > count {
		t.Errorf("%d refusals: the values do not exercise both outcomes", refused)
	}
}

var spellings = []struct{ in, python, jcs string }{
	{`{"acc": 1.0, "z": -0.0}`, `{"acc":1.0,"z":-0.0}`, `{"acc":1,"z":0}`},
	{`{"😀":1,"Ｚ":2}`, `{"Ｚ":2,"😀":1}`, `{"😀":1,"Ｚ":2}`},
	{`[0.00001,1.5e-7,1E2,1e16,1e15,-0,1e21,1e-400]`, `[1e-05,1.5e-07,100.0,1e+16,1000000000000000.0,0,1e+21,0.0]`, `[0.00001,1.5e-7,100,10000000000000000,1000000000000000,0,1e+21,0]`},
	{`"\/\u00e9\ud83d\ude00\u001F\b"`, `"/é😀\u001f\b"`, `"/é😀\u001f\b"`},
	{`9007199254740992`, `9007199254740992`, `9007199254740992`},
	{`9007199254740993`, `9007199254740993`, ``},
	{`[NaN,-Infinity,1e999]`, `[NaN,-Infinity,Infinity]`, ``},
}

func TestSpellings(t *testing.T) {
	for _, c := range spellings {
		for form, want := range map[cjson.Form]string{cjson.Python: c.python, cjson.JCS: c.jcs} {
			if got, err := cjson.Canonical(c.in, form); string(got) != want {
				t.Errorf("form %d of %s = %s (%v), want %s", form, c.in, got, err, want)
			}
		}
	}
}

var refusals = map[string]string{
	`{"a":1,"\u0061":2}`:      "repeated",
	`{"b":1,"a":2,"b":3}`:     "repeated",
	`"\ud800"`:                "lone surrogate",
	`"\udc00\ud800"`:          "lone surrogate",
	`"\ud800\u0041"`:          "lone surrogate",
	"\"\xff\"":                "invalid UTF-8",
	"\"\xed\xa0\x80\"":        "invalid UTF-8",
	"\"line\nbreak in text\"": "unexpected",
	`{} {}`:                   "data after",
	`01`:                      "data after",
	`[1,]`:                    "unexpected",
	`{"a":1,}`:                "unexpected",
	`[1}`:                     "unexpected",
	`[1.]`:                    "unexpected",
	`[-NaN]`:                  "unexpected",
	`[nan]`:                   "unexpected",
	`"\u12g4"`:                "unexpected",
	`{"a":`:                   "ends early",
	``:                        "ends early",
	strings.Repeat("[", 1001): "nesting",
}

func TestRefusals(t *testing.T) {
	for in, want := range refusals {
		if _, err := cjson.Canonical(in, cjson.Python); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", in, err, want)
		}
	}
	if _, err := cjson.Canonical(strings.Repeat("[", 1000)+strings.Repeat("]", 1000), cjson.Python); err != nil {
		t.Errorf("nesting at the limit: %v", err)
	}
}

func TestStreamLimit(t *testing.T) {
	value := `"` + strings.Repeat("x", 98) + `"`
	for _, hint := range []int64{0, 1000} {
		for limit, want := range map[int64]error{100: nil, 99: cjson.ErrTooLarge} {
			if _, err := cjson.NewStream(strings.NewReader(value+" "), hint).Value(limit); !errors.Is(err, want) {
				t.Errorf("limit %d, hint %d: got %v, want %v", limit, hint, err, want)
			}
		}
	}
	endless := io.MultiReader(strings.NewReader(`"`), letters{})
	if _, err := cjson.NewStream(endless, 0).Value(1 << 20); !errors.Is(err, cjson.ErrTooLarge) {
		t.Errorf("an endless string: %v", err)
	}
}

type letters struct{}

func (letters) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

// FuzzJSON holds the scanner, the stream and the encoder to encoding/json and to each other.
func FuzzJSON(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.in)
	}
	for in := range refusals {
		f.Add(in)
	}
	f.Add("{\n        \"samples\": [{\"id\": 12345, \"a\": [[], {}, [true, false, null]]}, \"\x7f é\"],\r\n\t\"n\": -1.25e+3}")
	f.Fuzz(func(t *testing.T, in string) {
		parsed, err := cjson.Parse(in)
		standard := !strings.Contains(in, "NaN") && !strings.Contains(in, "Infinity")
		if standard && len(in) < 2*cjson.MaxDepth && (err == nil) != (json.Valid([]byte(in)) && utf8.ValidString(in)) {
			t.Fatalf("encoding/json disagrees with: %v", err)
		}

		s := cjson.NewStream(iotest.OneByteReader(strings.NewReader(in)), 0)
		if streamErr := errors.Join(s.Skip(1<<20), s.End()); (streamErr == nil) != (err == nil) {
			t.Fatalf("streamed: %v; whole: %v", streamErr, err)
		}
		if v, _ := cjson.NewStream(strings.NewReader(in), 0).Value(1 << 20); err == nil && v != parsed {
			t.Fatalf("streamed %s, want %s", v, parsed)
		}

		// A stream's window may end anywhere, and only this error makes it read on.
		for end := 0; (parsed.IsObject() || parsed.IsArray() || parsed.IsString()) && end < min(len(parsed), 500); end++ {
			if _, err := cjson.Parse(string(parsed[:end])); !errors.Is(err, cjson.ErrTruncated) {
				t.Fatalf("cut after %d bytes: %v", end, err)
			}
		}

		canonical, canonicalErr := cjson.Canonical(in, cjson.Python)
		if canonicalErr != nil {
			if err == nil && !strings.Contains(canonicalErr.Error(), "repeated") && !strings.Contains(canonicalErr.Error(), "surrogate") {
				t.Fatalf("only the encoder refuses: %v", canonicalErr)
			}
			return
		} else if err != nil {
			t.Fatalf("only the scanner refuses: %v", err)
		}
		file := cjson.Indent(canonical, math.MaxInt)
		if again, err := cjson.Canonical(string(file), cjson.Python); again != canonical {
			t.Fatalf("%s came back from its file as %s (%v)", canonical, again, err)
		} else if bytes.ContainsFunc(file, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
			t.Fatalf("the file is not plain ASCII: %q", file)
		}
		if members, _ := cjson.CanonicalObject(in); canonical.IsObject() && members.Value() != canonical {
			t.Fatalf("the members of %s make %s", canonical, members.Value())
		}

		var before, after any
		if json.Unmarshal([]byte(in), &before) != nil {
			return
		}
		for _, form := range []cjson.Form{cjson.Python, cjson.JCSEscaped, cjson.JCS} {
			if out, err := cjson.Canonical(in, form); err == nil {
				if after = nil; json.Unmarshal([]byte(out), &after) != nil || !reflect.DeepEqual(before, after) {
					t.Fatalf("form %d changed the value: %s", form, out)
				}
			}
		}
	})
}
