package receipt

import (
	"crypto/ed25519"
	"crypto/sha256"

	"github.com/inspect-receipts/receipt/internal/cjson"
	"github.com/inspect-receipts/receipt/internal/pubkey"
	"github.com/inspect-receipts/receipt/internal/text"
	"github.com/inspect-receipts/receipt/reason"
)

// CheckIntegrity checks that the receipt agrees with itself: its hashes, and its
// signature under the key that it carries. Anyone can make such a receipt with a
// key of their own, so this is no reason to believe it; the verifier package
// also checks whose key it is. Errors carry a [reason.Code].
func (r *Receipt) CheckIntegrity() error {
	content := append(make(cjson.Object, 0, usualMembers), r.body...).Set("content_id", "")
	buf := r.spell(make([]byte, 0, cjson.Scratch), content)
	if !isHex(r.ContentID, sha256.Sum256(buf)) {
		return reason.ContentIDMismatch.Errorf("the content does not hash to content_id, so it changed after it was issued%s", r.rewriteHint())
	}
	for _, c := range r.Logs {
		if projection, err := respell(c.projection, r.form); err != nil || !isHex(c.SHA256, projection.Sum()) {
			return reason.LogHashMismatch.Errorf("the eval_log of %q does not hash to its eval_log_sha256", text.Short(c.EvalID()))
		}
	}
	if r.PublicKey != nil && (pubkey.IsSmallOrder(r.PublicKey) || !ed25519.Verify(r.PublicKey, r.spell(buf[:0], r.body), r.sig)) {
		if _, err := pubkey.Check(r.PublicKey); err != nil {
			return reason.WeakKey.Errorf("signer_public_key is %w", err)
		}
		return reason.BadSignature.Errorf("the signature does not match the content")
	}
	if r.Kind != KindTask && r.Kind != KindRun {
		return reason.UnknownSchema.Errorf("this release does not know the kind %q", text.Short(r.Kind))
	}
	if err := r.checkBinding(); err != nil {
		return err
	}
	if r.PublicKey == nil {
		return reason.Unsigned.Errorf("its hashes are right, but nobody signed it")
	}
	return nil
}

func (r *Receipt) checkBinding() error {
	binding := r.body.Get("binding")
	switch digest := binding.Get("eval_log_sha256"); {
	case binding == "":
		return nil
	case !binding.IsObject():
		return reason.Malformed.Errorf("binding must be an object")
	case binding.Get("type") != `"content-hash"` || binding.Get("digest_alg") != `"sha256"`:
		return reason.UnknownBinding.Errorf("this release does not know the binding %s", text.Short(binding))
	case !digest.IsNull() && digest != r.body.Get("eval_log_sha256"):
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
