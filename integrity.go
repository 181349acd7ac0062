package receipt

import (
	"crypto/ed25519"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// Verified reports whether r came from an [Issuer] or from a verifier's VALID
// result. Calls that vouch for evidence, such as checking a proof, take no other
// receipt, because anyone can make one for evidence of their own.
func (r *Receipt) Verified() bool { return r != nil && r.verified }

// UnsafeMarkVerified returns a copy of r that counts as [Receipt.Verified]. It
// checks nothing. The verifier package hands out such a copy only with a VALID verdict.
func (r *Receipt) UnsafeMarkVerified() *Receipt {
	marked := *r
	marked.verified = true
	return &marked
}

// CheckIntegrity checks that the receipt agrees with itself: its hashes, and its
// signature under the key that it carries. Anyone can make such a receipt with a
// key of their own, so this is no reason to believe it; the verifier package
// also checks whose key it is. Errors carry a [reason.Code].
func (r *Receipt) CheckIntegrity() error {
	if err := r.checkHashes(); err != nil {
		return err
	}
	if r.PublicKey != nil {
		if err := r.checkSignature(); err != nil {
			return err
		}
	}
	if !r.Kind.isKnown() {
		return reason.UnknownSchema.Errorf("this release does not know the kind %q", text.Short(r.Kind))
	}
	if r.Note != nil && !r.Note.Type.isKnown() {
		return reason.UnknownSchema.Errorf("this release does not know a note of the type %q", text.Short(r.Note.Type))
	}
	if err := r.checkBinding(); err != nil {
		return err
	}
	if r.PublicKey == nil {
		return reason.Unsigned.Errorf("its hashes are right, but nobody signed it")
	}
	return nil
}

func (r *Receipt) checkHashes() error {
	if r.ContentID != r.digestOf(r.body.With("content_id", "")) {
		return reason.ContentIDMismatch.Errorf("the content does not hash to content_id, so it changed after it was issued%s", r.rewriteHint())
	}
	for _, c := range r.Logs {
		projection, err := inForm(c.projection, r.form)
		if err != nil || c.SHA256 != digest(projection) {
			return reason.LogHashMismatch.Errorf("the eval_log of %q does not hash to its eval_log_sha256", text.Short(c.EvalID()))
		}
	}
	return nil
}

func (r *Receipt) checkSignature() error {
	// Under a key of small order, anyone can make a signature that ed25519.Verify accepts.
	if !pubkey.IsSmallOrder(r.PublicKey) && ed25519.Verify(r.PublicKey, r.SignedBytes(), r.sig) {
		return nil
	}
	if _, err := pubkey.Check(r.PublicKey); err != nil {
		return reason.WeakKey.Errorf("signer_public_key is %w", err)
	}
	return reason.BadSignature.Errorf("the signature does not match the content")
}

// checkBinding checks a member that only later releases of the Python package write.
func (r *Receipt) checkBinding() error {
	binding := r.body.Get("binding")
	bound := binding.Get("eval_log_sha256")
	switch {
	case binding == "":
		return nil
	case !binding.IsObject():
		return reason.Malformed.Errorf("binding must be an object")
	case binding.Get("type").Text() != "content-hash" || binding.Get("digest_alg").Text() != "sha256":
		return reason.UnknownBinding.Errorf("this release does not know the binding %s", text.Short(binding))
	case !bound.IsNull() && bound != r.body.Get("eval_log_sha256"):
		return reason.BindingMismatch.Errorf("binding.eval_log_sha256 is not the receipt's")
	}
	return nil
}

// rewriteHint names the innocent way to break a receipt, if this one shows signs of it.
func (r *Receipt) rewriteHint() string {
	if r.form != cjson.Python {
		return ""
	}
	for _, c := range r.Logs {
		for score := range c.projection.Get("results", "scores").Items() {
			for _, metric := range score.Get("metrics").Members() {
				if metric.IsInteger() {
					return "; a likely cause is a tool such as jq or JavaScript rewriting 1.0 as 1"
				}
			}
		}
	}
	return ""
}
