package main

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/mr-tron/base58"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/signer"
)

// A key is a test key's name, whose SHA-256 is its seed.
type key string

const (
	lab      key = "lab"
	rotated  key = "the lab's next key"
	partner  key = "partner"
	stranger key = "stranger"
)

func (k key) seed() [32]byte { return sha256.Sum256([]byte(k)) }

func (k key) private() ed25519.PrivateKey {
	seed := k.seed()
	return ed25519.NewKeyFromSeed(seed[:])
}

func (k key) public() []byte    { return k.private()[ed25519.SeedSize:] }
func (k key) hex() string       { return hex.EncodeToString(k.public()) }
func (k key) multibase() string { return "z" + base58.Encode(append([]byte{0xed, 1}, k.public()...)) }
func (k key) did() string       { return "did:key:" + k.multibase() }

func (k key) signature(message []byte) string {
	return hex.EncodeToString(ed25519.Sign(k.private(), message))
}

// sign issues a receipt in the Python form.
func (k key) sign(body obj) obj { return k.signIn(python, body) }

func (k key) signIn(form spelling, body obj) obj { return k.seal(form, hashed(form, body)) }

// seal adds content_id and the signature to a body that is otherwise finished.
func (k key) seal(form spelling, body obj) obj {
	return k.envelop(form, body.with("content_id", form.digest(body)))
}

func (k key) envelop(form spelling, body obj) obj {
	return body.with("signature", obj{
		"status": "SIGNED", "alg": "Ed25519", "kid": k.did(), "signer_public_key": k.hex(),
		"sig": k.signature(form.bytes(body)), "signed_over": "the body",
	})
}

func leftUnsigned(body obj) obj {
	return lab.sign(body).with("signature", obj{"status": "UNSIGNED", "alg": nil, "kid": nil, "reason": "no key"})
}

// hashed fills in each eval_log_sha256 that is still pending.
func hashed(form spelling, body obj) obj {
	if body["eval_log_sha256"] == pending {
		return body.with("eval_log_sha256", form.digest(body["eval_log"]))
	}
	if logs, ok := body["logs"].(list); ok {
		done := list{}
		for _, entry := range logs {
			if o, ok := entry.(obj); ok {
				entry = hashed(form, o)
			}
			done = append(done, entry)
		}
		return body.with("logs", done)
	}
	return body
}

const (
	pending  = "to be hashed"
	metrics  = "eval_log.results.scores.0.metrics"
	accuracy = metrics + ".accuracy"
	idsPath  = "eval_log.eval.dataset.sample_ids"
)

var (
	one       = float{"1.0", "1"}
	half      = float{"0.5", "0.5"}
	someHash  = strings.Repeat("ab", 32)
	someOther = strings.Repeat("cd", 32)
)

// projection is the eval_log of the log in header. Its 1.0 parts the Python form from JCS.
var projection = obj{
	"log_version": 2,
	"status":      "success",
	"eval": obj{
		"eval_id": "eval-1", "run_id": "run-1", "task_id": "task-1", "task": "sums", "task_version": 0,
		"model": "mockllm/model", "created": "2025-01-02T03:04:05+00:00",
		"dataset": obj{"name": "sums", "location": "sums.jsonl", "samples": 10, "sample_ids": list{1, 2, 3}, "shuffled": false},
	},
	"results": obj{"total_samples": 3, "completed_samples": 3, "scores": list{
		obj{"name": "match", "scorer": "match", "reducer": nil, "metrics": obj{"accuracy": one, "stderr": float{"0.25", "0.25"}}},
	}},
	"stats": obj{"started_at": "2025-01-02T03:04:06+00:00", "completed_at": "2025-01-02T03:05:00+00:00"},
}

var common = obj{
	"schema": "csoai.inspect-receipt/0.2", "issued_at": "2025-01-02T03:06:00Z", "prev": nil, "run_id": "run-1",
	"register": "A test vector.",
	"verify":   obj{"how": "Run the suite.", "did": nil, "did_document": nil, "command": "none", "anchoring": "none"},
}

// task returns the body of a task receipt, with edits.
func task(edits ...any) obj {
	return common.with("kind", "task", "eval_id", "eval-1", "eval_log", projection, "eval_log_sha256", pending, "log_location", "sums.eval").with(edits...)
}

// attempt is task for another eval id.
func attempt(id string, edits ...any) obj {
	return task("eval_id", id, "eval_log.eval.eval_id", id).with(edits...)
}

// run returns the body of a run receipt that lists the logs of these task bodies.
func run(tasks ...obj) obj {
	logs := list{}
	for _, t := range tasks {
		logs = append(logs, obj{"eval_log": t["eval_log"], "eval_log_sha256": pending, "log_location": t["log_location"]})
	}
	return common.with("kind", "run", "exception", nil, "logs", logs)
}

// inOurWords gives a body the free text that this module's Issuer writes. Any
// other implementation can sign it as it comes, and ours can take no other.
func inOurWords(k key, body obj) obj {
	issuer := must(receipt.NewIssuer(signer.FromSeed(k.seed()), receipt.Options{}))
	var words struct {
		Register string
		Verify   obj
	}
	check(json.Unmarshal(must(issuer.Run(context.Background(), receipt.Run{}, receipt.Link{})).Bytes(), &words))
	return body.with("register", words.Register, "verify", words.Verify)
}
