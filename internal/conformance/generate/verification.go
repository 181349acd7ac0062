package main

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"slices"
	"strings"
)

var (
	integrityOnly = request{IntegrityOnly: true}
	altered       = invalid("content_id_mismatch")
	badSignature  = invalid("bad_signature")

	// awkward has a different spelling, and a different order, in each form.
	awkward = obj{"\U0001F600": one, "\uff3a": float{"1e-07", "1e-7"}, "caf\u00e9": float{"-0.0", "0"}}
	binding = obj{"type": "content-hash", "digest_alg": "sha256"}
)

const schema3 = "csoai.inspect-receipt/0.3"

func verificationGroup(g *group) {
	fileCases(g)
	spellingCases(g)
	shapeCases(g)
	hashCases(g)
	signatureCases(g)
	laterFormCases(g)
	trustCases(g)
	orderCases(g)
}

func fileCases(g *group) {
	good := lab.sign(task("eval_log.eval.task", "caf\u00e9 \U0001F600"))
	minified := python.bytes(good)

	g.under("JSON-1")
	g.verify("bare-nan", lab.sign(task(accuracy, raw("NaN"), metrics+".stderr", raw("-Infinity"))), valid)
	g.verify("only-white-space", " \n", malformed)
	g.verify("a-list", list{good}, malformed)
	g.verify("two-receipts", string(minified)+"\n"+string(minified), malformed)
	g.verify("cut-short", minified[:len(minified)-1], malformed)

	g.under("JSON-2")
	g.verify("minified", minified, valid)
	g.verify("crlf-and-tabs", strings.ReplaceAll(string(spelling{indent: "\t"}.bytes(good)), "\n", "\r\n"), valid)
	g.verify("members-reordered", `{"signature":`+string(python.bytes(good["signature"]))+","+string(python.bytes(good.with("signature", absent)))[1:], valid)
	g.verify("byte-order-mark", "\uFEFF"+string(minified), valid)
	g.verify("utf-16-little-endian", inUTF16(minified, binary.LittleEndian), valid)
	g.verify("utf-16-big-endian", inUTF16(minified, binary.BigEndian), valid)
	g.verify("utf-16-without-a-mark", inUTF16(minified, binary.LittleEndian)[2:], malformed)
	// A decoder that repairs its input would find these two intact.
	replacement := lab.sign(task("register", "\uFFFD"))
	g.verify("invalid-utf8", replace(replacement, `\ufffd`, "\xff"), malformed)
	g.under("JSON-4")
	g.verify("lone-surrogate", replace(replacement, `\ufffd`, `\ud800`), malformed)

	g.under("JSON-3")
	g.verify("repeated-key-forged-first", replace(good, `"accuracy"`, `"accuracy": 0.5, "accuracy"`), malformed)
	g.verify("repeated-key-forged-last", replace(good, `"stderr"`, `"accuracy": 0.5, "stderr"`), malformed)
	g.verify("repeated-key-in-signature", replace(good, `"alg"`, `"alg": "none", "alg"`), malformed)

	g.under("JSON-5")
	g.verify("1000-deep", lab.sign(task("extra", raw(nested(999)))), valid)
	g.verify("1001-deep", lab.sign(task("extra", raw(nested(1000)))), malformed)
}

func spellingCases(g *group) {
	body := task("extra", awkward)
	g.under("PY-1")
	g.verify("keys-by-code-point", lab.sign(body), valid)
	g.verify("signed-in-utf-16-order", lab.signIn(spelling{utf16Order: true}, body), altered)
	g.verify("signed-with-spaces", lab.signIn(spelling{spaced: true}, body), altered)

	g.under("PY-2")
	g.verify("controls-in-text", lab.sign(task("register", "\x00\x1b[31m\n\"\\/\x7f\u2028")), valid)
	g.verify("signed-with-ascii-escapes", lab.signIn(spelling{ascii: true}, body), altered)
	g.verify("text-normalised", replace(lab.sign(body), `\u00e9`, `e\u0301`), altered)

	g.under("PY-3")
	long := lab.sign(task(accuracy, raw("9007199254740993")))
	g.verify("long-integer", long, valid)
	g.verify("long-integer-rounded", replace(long, "9007199254740993", "9007199254740992"), altered)

	g.under("PY-4")
	g.verify("float-respelled", lab.sign(task()).with(accuracy, raw("10e-1")), valid)
	g.verify("float-rewritten-as-integer", lab.sign(task()).with(accuracy, 1), altered)
	g.verify("integer-rewritten-as-float", lab.sign(task(accuracy, 1)).with(accuracy, one), altered)
	g.verify("zero-loses-its-sign", replace(lab.sign(body), "-0.0", "0.0"), altered)
}

func shapeCases(g *group) {
	good := lab.sign(task())
	g.under("VERIFY-1")
	g.verify("task", good, signedBy(lab.did()))
	g.verify("unknown-schema", lab.sign(task("schema", "csoai.inspect-receipt/9.0")), uncheckable("unknown_schema"))
	g.verify("no-schema", lab.sign(task("schema", absent)), malformed)
	g.verify("schema-is-a-number", lab.sign(task("schema", raw("0.2"))), malformed)
	g.verify("score-receipt", lab.signScore(scoreClaim), uncheckable("score_receipt"))

	g.under("VERIFY-2")
	sig := good.at("signature.sig").(string)
	g.verify("upper-case-hex", good.with("signature.sig", strings.ToUpper(sig), "signature.signer_public_key", strings.ToUpper(lab.hex())), valid)
	g.verify("extra-member-in-signature", good.with("signature.note", "unsigned", "signature.signed_over", absent), valid)
	for _, c := range []struct {
		name, path string
		value      any
	}{
		{"no-signature-member", "signature", absent},
		{"signature-is-text", "signature", sig},
		{"unknown-status", "signature.status", "signed"},
		{"other-algorithm", "signature.alg", "none"},
		{"kid-is-a-number", "signature.kid", 1},
		{"no-sig", "signature.sig", absent},
		{"short-sig", "signature.sig", sig[2:]},
		{"sig-with-junk-after-it", "signature.sig", sig + "zz"},
		{"sig-is-not-hex", "signature.sig", "zz" + sig[2:]},
		{"no-public-key", "signature.signer_public_key", absent},
		{"long-public-key", "signature.signer_public_key", lab.hex() + "00"},
	} {
		g.verify(c.name, good.with(c.path, c.value), malformed)
	}

	// The issuer signed each of these, so only the shape is wrong.
	g.under("VERIFY-3")
	g.verify("run", lab.sign(run(task(), attempt("eval-2"))), valid)
	g.verify("run-without-logs-that-raised", lab.sign(run().with("exception", "KeyError")), valid)
	g.verify("unknown-members", lab.sign(task("note", list{"x"}, "eval_log.cost", half, "__proto__", obj{"kind": "run"})), valid)
	g.verify("optional-members-absent", lab.sign(task("prev", absent, "eval_id", nil, "run_id", absent, "log_location", nil, "register", absent, "verify", absent)), valid)
	g.verify("issued-at-with-offset", lab.sign(task("issued_at", "2025-01-02T04:06:00.5+01:00")), valid)
	g.verify("no-kind", lab.sign(task("kind", absent)), malformed)
	g.verify("no-content-id", lab.envelop(python, hashed(python, task())), malformed)
	g.verify("upper-case-content-id", good.with("content_id", strings.ToUpper(good["content_id"].(string))), malformed)
	g.verify("no-issued-at", lab.sign(task("issued_at", absent)), malformed)
	g.verify("issued-at-is-a-date", lab.sign(task("issued_at", "2025-01-02")), malformed)
	g.verify("issued-at-a-leap-second", lab.sign(task("issued_at", "2016-12-31T23:59:60Z")), malformed)
	g.verify("prev-is-a-number", lab.sign(task("prev", 0)), malformed)
	g.verify("eval-id-is-a-list", lab.sign(task("eval_id", list{})), malformed)
	g.verify("eval-log-is-a-list", lab.sign(task("eval_log", list{})), malformed)
	g.verify("no-log-hash", lab.sign(task("eval_log_sha256", absent)), malformed)
	g.verify("location-is-a-number", lab.sign(task("log_location", 1)), malformed)
	g.verify("logs-is-null", lab.sign(run().with("logs", nil)), malformed)
	g.verify("logs-holds-text", lab.sign(run().with("logs", list{"sums.eval"})), malformed)
}

func hashCases(g *group) {
	good := lab.sign(task())
	g.under("VERIFY-4 SIGN-1")
	g.verify("linked-receipt", lab.sign(task("prev", someHash)), valid)
	g.verify("score-edited", good.with(accuracy, half), altered)
	g.verify("time-edited", good.with("issued_at", "2024-01-02T03:06:00Z"), altered)
	g.verify("prose-edited", good.with("verify.how", "Trust it."), altered)
	g.verify("member-added", good.with("certified", true), altered)
	g.verify("null-member-dropped", good.with("prev", absent), altered)
	g.verify("log-dropped-from-run", lab.sign(run(task(), attempt("eval-2"))).with("logs.1", absent), altered)
	g.verify("wrong-content-id-signed", lab.envelop(python, hashed(python, task("content_id", someHash))), altered)

	g.under("VERIFY-5")
	g.verify("each-log-hashed", lab.sign(run(task(), attempt("eval-2", accuracy, half), attempt("eval-3"))), valid)
	g.verify("wrong-log-hash-signed", lab.sign(task("eval_log_sha256", someHash)), invalid("log_hash_mismatch"))
	g.verify("wrong-log-hash-in-run", lab.sign(run(task(), attempt("eval-2")).with("logs.1.eval_log_sha256", someHash)), invalid("log_hash_mismatch"))

	g.under("VERIFY-8")
	g.verify("task-with-a-stray-logs-member", lab.sign(task("logs", "none")), valid)
	g.verify("unknown-kind", lab.sign(common.with("kind", "audit")), uncheckable("unknown_schema"))

	g.under("VERIFY-9")
	g.verify("signed-with-a-reason-member", good.with("signature.reason", "no key"), valid)
	g.verify("unsigned", leftUnsigned(task()), unsigned)
	g.verify("unsigned-integrity-only", leftUnsigned(run(task())), unsigned, integrityOnly)
	g.verify("unsigned-with-a-good-sig", good.with("signature.status", "UNSIGNED"), unsigned)
}

func signatureCases(g *group) {
	good := lab.sign(task())
	body := good.with("signature", absent)
	message := python.bytes(body)
	withSig := func(sig string) obj { return good.with("signature.sig", sig) }

	g.under("VERIFY-6")
	// R is the identity and S is 0, which holds for every message under the identity key.
	identity := "01" + strings.Repeat("00", 31)
	forged := func(key string) obj {
		return withSig(identity+strings.Repeat("00", 32)).with("signature.signer_public_key", key, "signature.kid", nil)
	}
	g.verify("ordinary-key", partner.sign(task()), intact, integrityOnly)
	g.verify("identity-key", forged(identity), invalid("weak_key"), integrityOnly)
	g.verify("identity-key-with-trust", forged(identity), invalid("weak_key"))
	g.verify("all-zero-key", forged(strings.Repeat("00", 32)), invalid("weak_key"), integrityOnly)
	g.verify("key-of-order-8", forged("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a"), invalid("weak_key"), integrityOnly)
	g.verify("key-off-the-curve", forged("02"+strings.Repeat("00", 31)), invalid("weak_key"), integrityOnly)

	g.under("VERIFY-7 SIGN-2")
	g.verify("long-message", lab.sign(task(idsPath, sampleIDs(1319))), valid)
	g.verify("score-edited-and-rehashed", lab.sign(task(accuracy, half)).with("signature", good["signature"]), badSignature)
	g.verify("signed-by-another-key", withSig(stranger.signature(message)), badSignature)
	g.verify("zero-signature", withSig(strings.Repeat("00", 64)), badSignature)
	g.verify("signed-without-content-id", withSig(lab.signature(python.bytes(body.with("content_id", absent)))), badSignature)
	short, long := sha256.Sum256(message), sha512.Sum512(message)
	g.verify("signed-over-a-hash", withSig(lab.signature(short[:])), badSignature)
	g.verify("signed-with-ed25519ph", withSig(hex.EncodeToString(must(lab.private().Sign(nil, long[:], crypto.SHA512)))), badSignature)
	g.verify("s-plus-the-group-order", withSig(malleate(ed25519.Sign(lab.private(), message))), badSignature)
}

// malleate adds the group's order to S, which a lax verifier reduces away.
func malleate(sig []byte) string {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	s := sig[32:]
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	return hex.EncodeToString(sig)
}

func sampleIDs(n int) (ids list) {
	for id := range n {
		ids = append(ids, id+1)
	}
	return sortedAsText(ids)
}

func laterFormCases(g *group) {
	plain := task(metrics, awkward)
	bound, later := plain.with("binding", binding), plain.with("schema", schema3)

	g.under("JCS-1")
	g.verify("schema-0-3-with-binding", lab.signIn(jcs, later.with("binding", binding)), valid)
	g.verify("schema-0-2-signed-in-jcs", lab.signIn(jcs, plain), altered)
	g.verify("binding-signed-in-python", lab.sign(bound), altered)
	g.verify("schema-0-3-signed-in-python", lab.sign(later), altered)

	g.under("JCS-2")
	g.verify("schema-0-3", lab.signIn(jcs, later), valid)
	g.verify("schema-0-3-rewritten-by-javascript", jcs.bytes(lab.signIn(jcs, later)), valid)
	g.verify("schema-0-3-run", lab.signIn(jcs, run(later).with("schema", schema3)), valid)
	g.verify("schema-0-3-signed-in-code-point-order", lab.signIn(spelling{jcsNumbers: true}, later), altered)
	g.verify("schema-0-3-signed-with-escapes", lab.signIn(jcsEscaped, later), altered)

	g.under("JCS-3")
	g.verify("schema-0-3-integer-that-rounds", lab.signIn(jcs, later.with("n", float{"9007199254740993", "9007199254740992"})), malformed)
	g.verify("schema-0-3-nan", lab.signIn(jcs, later.with("n", raw("NaN"))), malformed)

	g.under("JCS-4")
	g.verify("binding", lab.signIn(jcsEscaped, bound), valid)
	g.verify("binding-signed-without-escapes", lab.signIn(jcs, bound), altered)

	g.under("JCS-5")
	withBinding := func(edits ...any) obj { return lab.signIn(jcsEscaped, bound.with(edits...)) }
	g.verify("binding-with-digest", withBinding("binding.eval_log_sha256", jcsEscaped.digest(bound["eval_log"])), valid)
	g.verify("binding-with-null-digest", withBinding("binding.eval_log_sha256", nil), valid)
	g.verify("binding-with-another-digest", withBinding("binding.eval_log_sha256", someHash), invalid("binding_mismatch"))
	g.verify("binding-of-unknown-type", withBinding("binding.type", "attestation"), uncheckable("unknown_binding"))
	g.verify("binding-with-unknown-algorithm", withBinding("binding.digest_alg", "md5"), uncheckable("unknown_binding"))
	g.verify("binding-is-null", withBinding("binding", nil), malformed)
}

func named(receipt obj, kid any) obj { return receipt.with("signature.kid", kid) }

func trustCases(g *group) {
	good, forged := lab.sign(task()), stranger.sign(task(accuracy, half))
	unknown := untrusted("unknown_key")

	g.under("TRUST-1")
	g.verify("second-trusted-key", good, signedBy(lab.did()), trusting(partner, lab))
	g.verify("kid-names-nobody-trusted", named(good, "did:web:famous.example#keys-1"), signedBy(lab.did()))
	g.verify("kid-is-null", named(good, nil), signedBy(lab.did()))
	g.verify("nothing-trusted", good, unknown, request{})
	g.verify("edited-and-signed-with-a-fresh-key", forged, unknown)
	g.verify("fresh-key-with-a-famous-kid", named(forged, "did:web:famous.example#keys-1"), unknown)

	g.under("TRUST-2")
	g.verify("kid-with-fragment", named(good, lab.did()+"#"+lab.multibase()), signedBy(lab.did()))
	g.verify("trusted-kid-on-another-key", named(forged, lab.did()), invalid("key_mismatch"))
	g.verify("trusted-kid-with-fragment-on-another-key", named(forged, lab.did()+"#"+lab.multibase()), invalid("key_mismatch"))

	g.under("TRUST-3")
	g.verify("kid-of-an-untrusted-key", named(good, partner.did()), signedBy(lab.did()))
	g.verify("kid-of-another-trusted-issuer", named(good, partner.did()), invalid("issuer_mismatch"), trusting(lab, partner))

	g.under("TRUST-4")
	g.verify("integrity-only", named(forged, lab.did()), intact, integrityOnly)
	g.verify("integrity-only-checks-the-signature", forged.with("signature", good["signature"]), badSignature, integrityOnly)
}

// Each case breaks two rules, and is named for the one that must be reported and then the other.
func orderCases(g *group) {
	g.under("ORDER-1")
	good, noSig := lab.sign(task()), strings.Repeat("00", 64)
	badBinding := task("binding", binding.with("type", "attestation"))
	g.verify("every-step-passes", lab.signIn(jcsEscaped, run(task()).with("binding", binding, "prev", someHash)), valid)
	g.verify("json-before-schema", `{"schema":"other/1","a":1,"a":2}`, malformed)
	g.verify("schema-before-signature-shape", obj{"schema": "other/1"}, uncheckable("unknown_schema"))
	g.verify("shape-before-content-id", good.with("prev", 0), malformed)
	g.verify("log-hash-before-signature", lab.sign(task("eval_log_sha256", someHash)).with("signature.sig", noSig), invalid("log_hash_mismatch"))
	g.verify("content-id-before-unsigned", leftUnsigned(task()).with(accuracy, half), altered)
	g.verify("signature-before-kind", lab.sign(common.with("kind", "audit")).with("signature.sig", noSig), badSignature)
	g.verify("signature-before-binding", lab.signIn(jcsEscaped, badBinding).with("signature.sig", noSig), badSignature)
	g.verify("signature-before-trust", stranger.sign(task()).with("signature.sig", noSig), badSignature)
	g.verify("kind-before-unsigned", leftUnsigned(common.with("kind", "audit")), uncheckable("unknown_schema"))
	g.verify("binding-before-trust", stranger.signIn(jcsEscaped, badBinding), uncheckable("unknown_binding"))
}
