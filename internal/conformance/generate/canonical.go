package main

import "strings"

func canonicalGroup(g *group) {
	// An empty want is a refusal.
	in := func(form string) func(name, input, want string) {
		return func(name, input, want string) {
			expect := reply{"bytes": []byte(want)}
			if want == "" {
				expect = refused
			}
			g.add(name, request{Op: "canonicalize", Form: form, JSON: []byte(input)}, expect)
		}
	}
	py := in("python")
	readingCases(g, py)
	pythonCases(g, py)
	jcsCases(g, in("jcs"), in("jcs-escaped"))
}

func readingCases(g *group, py func(name, input, want string)) {
	g.under("JSON-1")
	py("literals", " [ null ,\ttrue ,\r\n false ] ", `[null,true,false]`)
	py("bare-words", `[NaN, Infinity, -Infinity]`, `[NaN,Infinity,-Infinity]`)
	for _, c := range [][2]string{
		{"trailing-value", `{} {}`}, {"trailing-comma", `[1,]`}, {"trailing-comma-in-object", `{"a":1,}`},
		{"cut-short", `{"a":[1`}, {"comment", `[1/**/]`}, {"single-quotes", `['a']`}, {"bare-key", `{a:1}`},
		{"missing-comma", `[1 2]`}, {"missing-colon", `{"a" 1}`},
		{"leading-zero", `[01]`}, {"leading-plus", `[+1]`}, {"bare-point", `[1.]`}, {"no-whole-part", `[.5]`}, {"bare-exponent", `[1e]`},
		{"lower-case-nan", `[nan]`}, {"negative-nan", `[-NaN]`}, {"raw-newline-in-string", "[\"a\nb\"]"},
		{"unknown-escape", `["\x41"]`}, {"short-escape", `["\u41"]`}, {"no-break-space", "[\u00a01]"}, {"form-feed", "[\f1]"},
	} {
		py(c[0], c[1], "")
	}

	g.under("JSON-2")
	py("needless-escapes", `["\u0041\/\u00E9\ud83d\uDE00"]`, "[\"A/\u00e9\U0001F600\"]")
	py("stray-byte", "[\"\xff\"]", "")
	py("overlong-utf8", "[\"\xc0\xaf\"]", "")
	py("surrogate-in-utf8", "[\"\xed\xa0\x80\"]", "")

	g.under("JSON-3")
	py("same-key-in-two-objects", `{"a":{"a":1},"b":{"a":2}}`, `{"a":{"a":1},"b":{"a":2}}`)
	py("keys-that-javascript-objects-have", `{"toString":1,"constructor":2,"__proto__":{"a":3}}`, `{"__proto__":{"a":3},"constructor":2,"toString":1}`)
	py("repeated-key", `{"a":1,"a":2}`, "")
	py("repeated-key-and-value", `{"a":1,"b":2,"a":1}`, "")
	py("repeated-key-escaped", `[{"x":{"a":1,"\u0061":2}}]`, "")

	g.under("JSON-4")
	py("surrogate-pair", `"\udbff\udfff"`, "\"\U0010FFFF\"")
	py("escaped-backslash-before-ud800", `"\\ud800"`, `"\\ud800"`)
	py("lone-high-surrogate", `["\ud800"]`, "")
	py("surrogates-reversed", `["\ude00\ud83d"]`, "")
	py("lone-surrogate-in-key", `{"\udc00":1}`, "")

	g.under("JSON-5")
	py("1000-deep", nested(1000), nested(1000))
	py("1001-deep", nested(1001), "")
}

func pythonCases(g *group, py func(name, input, want string)) {
	g.under("PY-1")
	py("python-sorts-every-level", `{"b": [3, {"z": {}, "y": []}, 1], "a": 0}`, `{"a":0,"b":[3,{"y":[],"z":{}},1]}`)
	py("python-sorts-digits-as-text", `{"2":0,"10":0,"a":0,"B":0,"":0,"1":0}`, `{"":0,"1":0,"10":0,"2":0,"B":0,"a":0}`)
	py("python-sorts-before-escaping", `{"a#":0,"a\"":0,"a":0,"a\n":0,"a ":0}`, `{"a":0,"a\n":0,"a ":0,"a\"":0,"a#":0}`)
	py("python-puts-emoji-last", `{"\ud83d\ude00":1,"\uff3a":2,"\u00e9":3}`, "{\"\u00e9\":3,\"\uff3a\":2,\"\U0001F600\":1}")

	g.under("PY-2")
	py("python-short-escapes", `"\u0022\u005c\u0008\u0009\u000a\u000c\u000d"`, `"\"\\\b\t\n\f\r"`)
	py("python-other-controls", `"\u0000\u000B\u001F"`, `"\u0000\u000b\u001f"`)
	py("python-leaves-the-rest-raw", `"<&>'\u007f\u0085\u2028\u2029\ufeff\ufffd\uffff"`, "\"<&>'\x7f\u0085\u2028\u2029\ufeff\ufffd\uffff\"")
	py("python-does-not-normalise", `{"\u00e9":1,"e\u0301":2}`, "{\"e\u0301\":2,\"\u00e9\":1}")

	g.under("PY-3")
	py("python-integers", `[0, -0, 7, -7, 100]`, `[0,0,7,-7,100]`)
	py("python-integers-past-2-53", `[9007199254740993, -18446744073709551617]`, `[9007199254740993,-18446744073709551617]`)
	py("python-integer-past-any-double", "1"+strings.Repeat("0", 400), "1"+strings.Repeat("0", 400))

	g.under("PY-4")
	py("python-whole-floats", `[1.0, 1.00, 1e0, 1E2, 10e-1]`, `[1.0,1.0,1.0,100.0,1.0]`)
	py("python-zeros", `[0.0, -0.0, 0e5, -0e0, 1e-999, -1e-999]`, `[0.0,-0.0,0.0,-0.0,0.0,-0.0]`)
	py("python-small-floats", `[0.0001, 0.00009999, 0.00001, 1.5e-7, -1e-10]`, `[0.0001,9.999e-05,1e-05,1.5e-07,-1e-10]`)
	py("python-large-floats", `[1e15, 9999999999999998.0, 1e16, 1.25e17, 1e21, 1e100]`, `[1000000000000000.0,9999999999999998.0,1e+16,1.25e+17,1e+21,1e+100]`)
	py("python-shortest-digits", `[0.10000000000000001, 0.30000000000000004, 0.66666666666666663, 1e23]`, `[0.1,0.30000000000000004,0.6666666666666666,1e+23]`)
	py("python-rounds-to-even", `[9007199254740993.0, 9007199254740995.0]`, `[9007199254740992.0,9007199254740996.0]`)
	py("python-extremes", `[4.9e-324, 2.2250738585072014e-308, 1.7976931348623157e308]`, `[5e-324,2.2250738585072014e-308,1.7976931348623157e+308]`)
	py("python-overflow", `[1e999, -1e999]`, `[Infinity,-Infinity]`)
}

func jcsCases(g *group, plain, escaped func(name, input, want string)) {
	g.under("JCS-2")
	plain("jcs-whole-floats", `[1.0, 1E2, -0.0, -0, 0.0]`, `[1,100,0,0,0]`)
	plain("jcs-small-floats", `[0.00001, 0.000001, 0.0000001, 1.5e-7, 5e-324]`, `[0.00001,0.000001,1e-7,1.5e-7,5e-324]`)
	plain("jcs-large-floats", `[1e16, 1e20, 1e21, 1.25e22]`, `[10000000000000000,100000000000000000000,1e+21,1.25e+22]`)
	plain("jcs-puts-emoji-first", `{"\uff3a":2,"\ud83d\ude00":1,"\u00e9":3}`, "{\"\u00e9\":3,\"\U0001F600\":1,\"\uff3a\":2}")
	plain("jcs-sorts-digits-as-text", `{"2":0,"10":0,"1":0}`, `{"1":0,"10":0,"2":0}`)
	plain("jcs-strings", `"\u001F\n\/\u007f\u2028"`, "\"\\u001f\\n/\x7f\u2028\"")

	g.under("JCS-3")
	plain("jcs-exact-integers", `[9007199254740992, 9007199254740994, -9007199254740992]`, `[9007199254740992,9007199254740994,-9007199254740992]`)
	plain("jcs-exact-integer-respelled", `[1152921504606846976, 1000000000000000000000]`, `[1152921504606847000,1e+21]`)
	plain("jcs-rounds-floats", `[9007199254740993.0]`, `[9007199254740992]`)
	plain("jcs-inexact-integer", `[9007199254740993]`, "")
	plain("jcs-integer-past-any-double", "1"+strings.Repeat("0", 400), "")
	plain("jcs-nan", `[NaN]`, "")
	plain("jcs-infinity", `[-Infinity]`, "")
	plain("jcs-overflow", `[1e999]`, "")
	escaped("escaped-inexact-integer", `[-9007199254740993]`, "")

	g.under("JCS-4")
	escaped("escaped-strings", "\"~\x7f\u00e9\u2028\U0001F600\\n/\"", `"~\u007f\u00e9\u2028\ud83d\ude00\n/"`)
	escaped("escaped-sorts-before-escaping", `{"\uff3a":1,"\ud83d\ude00":2,"\u00E9":3,"z":4}`, `{"z":4,"\u00e9":3,"\ud83d\ude00":2,"\uff3a":1}`)
	escaped("escaped-numbers", `[1.0, 1e-7, 1e16]`, `[1,1e-7,10000000000000000]`)
}
