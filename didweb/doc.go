// Package didweb trusts the keys that an issuer publishes under a did:web
// identifier, and makes the document that publishes them.
//
// To verify, name the issuers that you trust:
//
//	issuers, err := didweb.NewResolver([]string{"did:web:lab.example"}, didweb.Options{})
//	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{issuers}})
//
// Only those documents are ever fetched: nothing in a receipt decides whom to
// ask. [ParseKeys] gives the same keys from a saved copy, with no network.
//
// To publish, start from [NewDocument] or [ParseDocument], and serve
// [Document.Bytes] at [Document.URL].
package didweb
