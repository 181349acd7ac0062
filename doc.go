// Package receipt issues and reads csoai.inspect-receipt/0.2 receipts: signed,
// hash-chained statements of what an AI eval reported.
//
// To issue one, make an [Issuer] from a key and hand it an [EvalLog], which the
// evallog package reads from an Inspect log and any other platform can fill in:
//
//	issuer, err := receipt.NewIssuer(key, receipt.Options{DID: "did:web:lab.example"})
//	r, err := issuer.Task(ctx, &log.EvalLog, receipt.Link{})
//	err = os.WriteFile(r.FileName(), r.Bytes(), 0o644)
//
// To check one, use the verifier package, which adds the question that matters:
// whether you trust the key. To keep receipts in a chain, use the store package.
//
// A receipt shows what was claimed, and by whom. It does not show that the eval
// was sound. The bytes are specified in docs/format.md, and a receipt that one
// release wrote verifies in every later one.
package receipt
