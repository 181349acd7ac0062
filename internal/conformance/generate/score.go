package main

import (
	"encoding/binary"
	"strings"
)

const scored = "An answer.\n"

var scoreClaim = obj{
	"content_hash": digest([]byte(scored)), "score": 87, "rubric_version": "v1",
	"receipt_id": "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5b", "timestamp": "2025-01-02T03:04:05.678Z",
}

func (k key) signScore(claim obj) obj { return claim.with("signature", k.signature(jcs.bytes(claim))) }

func scoreGroup(g *group) {
	add := func(name string, receipt any, content string, expect reply) {
		g.add(name, request{Op: "verify-score", Receipt: file(receipt), Content: []byte(content), Keys: trusting(lab).Keys}, expect)
	}
	checks := func(verdict reply, hash, signature bool) reply {
		return reply(obj(verdict).with("hash_ok", hash, "signature_ok", signature))
	}
	signed := func(edits ...any) obj { return lab.signScore(scoreClaim.with(edits...)) }
	good, ok := signed(), checks(valid, true, true)

	g.under("SCORE-1")
	add("intact", good, scored, ok)
	add("score-of-0", signed("score", 0), scored, ok)
	add("score-of-100", signed("score", 100), scored, ok)
	add("score-written-as-a-float", good.with("score", raw("87.0")), scored, ok)
	add("unsigned-extra-member", good.with("breakdown", obj{"style": 40}), scored, ok)
	add("receipt-in-utf-16", inUTF16(file(good), binary.LittleEndian), scored, ok)
	add("whole-reply-of-the-service", obj{"score": 87, "breakdown": obj{}, "receipt": good}, scored, ok)
	add("reply-that-shows-another-score", obj{"score": 99, "breakdown": obj{}, "receipt": good}, scored, malformed)
	add("reply-without-a-receipt", obj{"score": 87, "receipt": nil}, scored, malformed)
	add("february-30", signed("timestamp", "2025-02-30T03:04:05Z"), scored, malformed)
	add("score-of-101", signed("score", 101), scored, malformed)
	add("negative-score", signed("score", -1), scored, malformed)
	add("fractional-score", signed("score", raw("87.5")), scored, malformed)
	add("score-is-text", signed("score", "87"), scored, malformed)
	add("no-rubric-version", signed("rubric_version", absent), scored, malformed)
	add("id-is-not-a-uuid", signed("receipt_id", "receipt-1"), scored, malformed)
	add("time-is-not-in-utc", signed("timestamp", "2025-01-02T03:04:05+01:00"), scored, malformed)
	add("upper-case-hash", signed("content_hash", strings.ToUpper(digest([]byte(scored)))), scored, malformed)
	add("short-hash-and-signature", good.with("content_hash", "00", "signature", "00"), scored, malformed)
	add("signature-is-not-hex", good.with("signature", strings.Repeat("zz", 64)), scored, malformed)
	add("repeated-score", replace(good, `"score"`, `"score": 100, "score"`), scored, malformed)

	g.under("SCORE-2")
	forged, accented := checks(badSignature, true, false), scoreClaim.with("rubric_version", "r\u00e9v \"2\"\n\u2028\U0001F600")
	add("version-beyond-ascii", lab.signScore(accented), scored, ok)
	add("time-signed-as-written", signed("timestamp", "2025-01-02T03:04:05+00:00"), scored, ok)
	add("score-changed", good.with("score", 88), scored, forged)
	add("version-changed", good.with("rubric_version", "v2"), scored, forged)
	add("id-changed", good.with("receipt_id", "3f2b8c1e-5a4d-4e6f-9b7a-0c1d2e3f4a5c"), scored, forged)
	add("time-respelled", good.with("timestamp", "2025-01-02T03:04:05.6780Z"), scored, forged)
	add("hash-changed-with-the-content", good.with("content_hash", digest([]byte("Other."))), "Other.", forged)
	add("another-key", stranger.signScore(scoreClaim), scored, forged)
	add("signed-with-escapes", accented.with("signature", lab.signature(jcsEscaped.bytes(accented))), scored, forged)
	add("extra-member-signed", signed("note", "x"), scored, forged)

	g.under("SCORE-3")
	for _, c := range [][2]string{
		{"empty-content", ""}, {"content-beyond-ascii", "caf\u00e9 \U0001F600"}, {"content-with-crlf", "a\r\nb\r\n"},
		{"content-with-a-byte-order-mark", "\uFEFFa"}, {"binary-content", "\x00\xff\xfe"},
	} {
		add(c[0], signed("content_hash", digest([]byte(c[1]))), c[1], ok)
	}
	mismatch := invalid("content_mismatch")
	add("content-changed", good, "Another answer.\n", checks(mismatch, false, true))
	add("line-end-converted", good, "An answer.\r\n", checks(mismatch, false, true))
	add("final-newline-dropped", good, "An answer.", checks(mismatch, false, true))
	add("content-and-score-changed", good.with("score", 88), "Another answer.\n", checks(mismatch, false, false))
}

func scoreSigningGroup(g *group) {
	add := func(name, content string, claim obj, expect reply) {
		r := signRequest(lab, claim.with("content_hash", absent), 0)
		r.Op, r.Content = "sign-score", []byte(content)
		g.add(name, r, expect)
	}
	signs := func(name, content string, edits ...any) {
		claim := scoreClaim.with("content_hash", digest([]byte(content))).with(edits...)
		add(name, content, claim, reply{"bytes": jcs.bytes(claim), "sig": lab.signature(jcs.bytes(claim))})
	}
	g.under("SCORE-2 SCORE-3")
	signs("plain", scored)
	signs("exact-bytes", "\uFEFFcafe\u0301\r\n\xff", "score", 0)
	signs("version-beyond-ascii", scored, "rubric_version", "r\u00e9v \"2\"\n\u2028\U0001F600", "score", 100)
	g.under("SCORE-1")
	add("score-of-101", scored, scoreClaim.with("score", 101), refused)
	add("id-is-not-a-uuid", scored, scoreClaim.with("receipt_id", "receipt-1"), refused)
}
