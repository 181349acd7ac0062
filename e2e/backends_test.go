package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/evallog"
	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/internal/rig/backends"
	"github.com/inspect-receipts/receipt/signer"
	"github.com/inspect-receipts/receipt/verifier"
)

var backendSeed = backends.Seed{0xb0}

// A backendTest holds the steps that the tests of the signing backends share.
type backendTest struct{ testing.TB }

func (t backendTest) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t backendTest) save(name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	t.check(os.WriteFile(path, data, 0o600))
	return path
}

// logWith saves the small log with n samples in place of its own.
func (t backendTest) logWith(n int) string {
	data, err := os.ReadFile(rig.Fixture("logs", "arithmetic.json"))
	t.check(err)
	var log map[string]any
	t.check(json.Unmarshal(data, &log))
	ids, samples := make([]int, n), make([]any, n)
	for i := range n {
		ids[i] = i + 1
		samples[i] = map[string]any{"id": i + 1, "epoch": 1, "input": "1 + 1", "target": "2"}
	}
	log["eval"].(map[string]any)["dataset"] = map[string]any{"name": "sums", "samples": n, "sample_ids": ids}
	log["samples"] = samples
	delete(log, "reductions")
	data, err = json.Marshal(log)
	t.check(err)
	return t.save("large.json", data)
}

func (t backendTest) read(path string) *receipt.EvalLog {
	log, err := evallog.Read(t.Context(), path, evallog.Options{})
	t.check(err)
	return &log.EvalLog
}

// sign returns the file that the command writes.
func (t backendTest) sign(r backends.Rig, log string, flags ...string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out.receipt.json")
	rig.Run(t, "", r.Env, append([]string{"sign", log, "--key", r.URI, "--out", out}, flags...)...).Want(t, 0)
	data, err := os.ReadFile(out)
	t.check(err)
	return data
}

func (t backendTest) issuer(key *signer.Key, maxBody int) *receipt.Issuer {
	issuer, err := receipt.NewIssuer(key, receipt.Options{MaxBody: maxBody, Now: func() time.Time { return time.Unix(1.8e9, 0) }})
	t.check(err)
	return issuer
}

// runReceipt closes a run of ten tasks like log.
func (t backendTest) runReceipt(key *signer.Key, log receipt.EvalLog, maxBody int) []byte {
	run := receipt.Run{ID: log.RunID}
	for i := range 10 {
		log.EvalID = fmt.Sprint("attempt-", i)
		run.Logs = append(run.Logs, log.Claim())
	}
	r, err := t.issuer(key, maxBody).Run(t.Context(), run, receipt.Link{})
	t.check(err)
	return r.Bytes()
}

// verified returns a receipt that is VALID under the seed, and in the form expected.
func (t backendTest) verified(data []byte, compact bool) *receipt.Receipt {
	t.Helper()
	v, err := verifier.New(verifier.Options{Trust: []verifier.KeyResolver{verifier.Keys{{Public: signer.FromSeed(backendSeed).Public()}}}})
	t.check(err)
	result := v.Verify(t.Context(), data)
	t.check(result.Err)
	if signed := result.Receipt.SignedBytes(); bytes.Contains(signed, []byte(`"detached"`)) != compact {
		t.Errorf("want compact to be %t, with %d signed bytes", compact, len(signed))
	}
	return result.Receipt
}

func (t backendTest) referenceAccepts(files ...[]byte) {
	t.Helper()
	args := []string{"verify"}
	for _, data := range files {
		args = append(args, t.save("ours.receipt.json", data))
	}
	out := string(rig.Output(t, exec.Command(rig.Python(t, "inspect-receipts"), args...)))
	if strings.Count(out, ": VALID") != len(files) {
		t.Errorf("the reference must accept %d receipts, and says:\n%s", len(files), out)
	}
}

func TestBackendsAgree(t *testing.T) {
	// MiniStack does not enforce AWS's limit, so the stub that does comes too.
	stub := backends.AWSStub(t, backendSeed).Rig
	stub.Name = "awskms-stub"
	rigs := append(backends.All(t, backendSeed), stub)
	small, large := rig.Fixture("logs", "arithmetic.eval"), backendTest{t}.logWith(14042)
	largeLog := *backendTest{t}.read(large)

	var want, all [][]byte
	for _, r := range rigs {
		t.Run(r.Name, func(tt *testing.T) {
			t, key := backendTest{tt}, r.Open(tt)
			const at = "--issued-at=2027-01-02T03:04:05Z"
			got := [][]byte{t.sign(r, small, at), t.sign(r, large, at, "--max-body=4096"), t.runReceipt(key, largeLog, 4096)}
			if want == nil {
				want = got
			}
			for i, data := range got {
				if t.verified(data, i > 0); !bytes.Equal(data, want[i]) {
					t.Errorf("receipt %d differs from the first backend's", i)
				}
			}

			// With no flags, a receipt is compact only if the backend needs that.
			unaided := [][]byte{t.sign(r, large), t.runReceipt(key, largeLog, 0)}
			for _, data := range unaided {
				claim := t.verified(data, strings.Contains(r.Name, "kms")).Logs[0]
				if n := len(claim.EvalLog().Dataset.SampleIDs); n != 14042 {
					t.Errorf("the receipt lists %d samples", n)
				}
			}
			all = append(append(all, got...), unaided...)
		})
	}
	backendTest{t}.referenceAccepts(all...)
}

func TestBackendLimitIsExact(tt *testing.T) {
	t := backendTest{tt}
	aws, log := backends.AWSStub(t, backendSeed).Rig, t.logWith(100)
	padding := 1 + 4096 - len(t.verified(t.sign(aws, log, "--location=x"), false).SignedBytes())

	fits := t.sign(aws, log, "--location="+strings.Repeat("x", padding))
	if n := len(t.verified(fits, false).SignedBytes()); n != 4096 {
		t.Errorf("%d signed bytes, want 4096", n)
	}
	over := t.sign(aws, log, "--location="+strings.Repeat("x", padding+1))
	t.verified(over, true)
	t.referenceAccepts(fits, over)
}

func TestBackendWithASmallLimit(tt *testing.T) {
	t := backendTest{tt}
	hsm, log := backends.SoftHSM(t, backendSeed), t.logWith(1319)
	small := hsm.With(hsm.URI + "&max-message-size=2000")
	files := [][]byte{t.sign(small, log, "--did=did:web:evals.lab.example"), t.runReceipt(small.Open(t), *t.read(log), 0)}
	for _, data := range files {
		if n := len(t.verified(data, true).SignedBytes()); n > 2000 {
			t.Errorf("%d signed bytes", n)
		}
	}
	t.referenceAccepts(files...)
}

// refuses checks that signing fails with the cause named, no receipt and no secret.
func (t backendTest) refuses(r backends.Rig, cause string) {
	t.Helper()
	dir := t.TempDir()
	o := rig.Run(t, dir, r.Env, "sign", rig.Fixture("logs", "arithmetic.eval"), "--key", r.URI, "--out", "out.receipt.json").Want(t, 2, cause)
	if left, _ := os.ReadDir(dir); len(left) > 0 || o.Stdout != "" {
		t.Errorf("%s: it left %v and printed %q", cause, left, o.Stdout)
	}
	if r.Secret != "" && strings.Contains(o.Stderr, r.Secret) {
		t.Errorf("the secret is in %q", o.Stderr)
	}
}

func TestBackendFailures(t *testing.T) {
	const mismatch = "does not match the public key"
	t.Run("vault", func(tt *testing.T) {
		t, v := backendTest{tt}, backends.Vault(tt, backendSeed)
		t.check(v.Root.Sys().PutPolicy("receipts", `path "transit/keys/receipts" { capabilities = ["read"] }`))
		t.refuses(v.Rig, "permission denied")
		t.refuses(v.With(v.URI, "VAULT_ADDR=http://user:"+v.Secret+"@127.0.0.1:port"), "VAULT_ADDR")
		v.Stop()
		t.refuses(v.With(v.URI, "VAULT_MAX_RETRIES=0"), "connection refused")
	})
	t.Run("awskms", func(tt *testing.T) {
		t, aws := backendTest{tt}, backends.AWSStub(tt, backendSeed)
		aws.Fail(backends.Deny, 1)
		t.refuses(aws.Rig, "AccessDeniedException")
		aws.Fail(backends.WrongSignature, 1)
		t.refuses(aws.Rig, mismatch)
		aws.Stop()
		t.refuses(aws.With(aws.URI, "AWS_MAX_ATTEMPTS=1"), "connection refused")
	})
	t.Run("gcpkms", func(tt *testing.T) {
		t, google := backendTest{tt}, backends.Google(tt, backendSeed)
		google.Fail(backends.Deny, 1)
		t.refuses(google.Rig, "PermissionDenied")
		google.Fail(backends.WrongSignature, 1)
		t.refuses(google.Rig, mismatch)
		google.Stop()
		t.refuses(google.Rig, "connection refused")
	})
	t.Run("pkcs11", func(tt *testing.T) {
		t, hsm := backendTest{tt}, backends.SoftHSM(tt, backendSeed)
		t.refuses(hsm.With(hsm.URI+"&pin-value=not-"+hsm.Secret), "refused the PIN")
		t.refuses(hsm.With(hsm.URIFor("pin-value="+hsm.Secret)), "pin-value goes after")
		t.refuses(hsm.With(hsm.URI+"&max-message-size=500"), "even a compact receipt")
	})
}

func TestBackendExamples(t *testing.T) {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-o", bin, "./examples/vault", "./examples/awskms", "./examples/gcpkms", "./examples/pkcs11")
	build.Dir = rig.Root()
	rig.Output(t, build)

	run := func(t *testing.T, r backends.Rig, args ...string) {
		cmd := exec.Command(filepath.Join(bin, r.Name), append(args, "-log", rig.Fixture("logs", "arithmetic.eval"))...)
		cmd.Env = r.Environ()
		backendTest{t}.verified(rig.Output(t, cmd), false)
	}
	t.Run("vault", func(t *testing.T) { run(t, backends.Vault(t, backendSeed).Rig) })
	t.Run("awskms", func(t *testing.T) { run(t, backends.MiniStack(t, backendSeed).Rig) })
	t.Run("gcpkms", func(t *testing.T) {
		google := backends.Google(t, backendSeed)
		run(t, google.Rig, "-key", backends.GoogleKey, "-emulator-port", strings.TrimPrefix(google.Addr, "127.0.0.1:"))
	})
	t.Run("pkcs11", func(t *testing.T) {
		hsm := backends.SoftHSM(t, backendSeed)
		run(t, hsm.With(hsm.URI, "HSM_PIN="+hsm.Secret), "-module", hsm.Module)
	})
}
