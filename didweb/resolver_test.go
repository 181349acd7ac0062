package didweb_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/didweb"
	"github.com/inspect-receipts/receipt/internal/rig"
	"github.com/inspect-receipts/receipt/reason"
	"github.com/inspect-receipts/receipt/verifier"
)

const labURL = "https://lab.example/.well-known/did.json"

// A web answers requests in memory, so that tests can name any host and reach none.
type web struct {
	pages    map[string][]byte
	delay    time.Duration
	requests atomic.Int64
}

func serve(docs ...*didweb.Document) *web {
	w := &web{pages: map[string][]byte{}}
	for _, d := range docs {
		w.pages[d.URL()] = d.Bytes()
	}
	return w
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	w.requests.Add(1)
	select {
	case <-req.Context().Done():
		return nil, req.Context().Err()
	case <-time.After(w.delay):
	}
	page, ok := w.pages[req.URL.String()]
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(page))}
	if to, moved := bytes.CutPrefix(page, []byte("-> ")); moved {
		resp.StatusCode = http.StatusFound
		resp.Header.Set("Location", string(to))
	} else if !ok {
		resp.StatusCode = http.StatusNotFound
	}
	return resp, nil
}

func (w *web) resolver(issuers ...string) *didweb.Resolver {
	return must(didweb.NewResolver(issuers, didweb.Options{Client: &http.Client{Transport: w}}))
}

func (w *web) wantRequests(t *testing.T, want int64) {
	t.Helper()
	if got := w.requests.Load(); got != want {
		t.Errorf("%d requests, want %d", got, want)
	}
}

func issue(n byte, kid string) []byte {
	issuer := must(receipt.NewIssuer(key(n), receipt.Options{KeyID: kid}))
	log := &receipt.EvalLog{Version: 2, Status: "success", EvalID: "e", RunID: "r", Task: "sums", Model: "m"}
	return must(issuer.Task(context.Background(), log, receipt.Link{})).Bytes()
}

func trusting(trust ...verifier.KeyResolver) *verifier.Verifier {
	return must(verifier.New(verifier.Options{Trust: trust}))
}

func TestVerdicts(t *testing.T) {
	const other = "did:web:localhost%3A8443:lab"
	w := serve(publish("did:web:stranger.example", 6))
	w.pages["https://localhost:8443/lab/did.json"] = publish(other, 5).Bytes()
	w.pages[labURL] = document(`'assertionMethod':[{'id':'#a',$1},{'id':'#b',$2,'revoked':'2024-01-01T00:00:00Z'},
		{'id':'#c','type':'Ed25519VerificationKey2018','publicKeyBase58':'$base58','expires':'2024-01-01T00:00:00Z'}]`)
	v := trusting(w.resolver(lab, other, lab), verifier.Keys{{Public: key(2).Public()}})
	for _, c := range []struct {
		key  byte
		kid  string
		want reason.Code
	}{
		{1, lab + "#a", ""},
		{1, "", ""},
		{1, "did:web:stranger.example#k", ""},
		{5, other + "#k", ""},
		{2, lab + "#b", reason.KeyRevoked},
		{2, lab + "#a", reason.KeyRevoked},
		{2, "", reason.KeyRevoked},
		{3, lab + "#c", reason.KeyExpired},
		{6, lab + "#a", reason.KeyMismatch},
		{5, lab + "#a", reason.IssuerMismatch},
		{6, "did:web:stranger.example#k", reason.UnknownKey},
		{6, "", reason.UnknownKey},
	} {
		if res := v.Verify(t.Context(), issue(c.key, c.kid)); reason.Of(res.Err) != c.want || (res.Err == nil) != (c.want == "") {
			t.Errorf("%+v: got %v", c, res.Err)
		}
	}
	w.wantRequests(t, 2)
}

func TestKeyIsPickedByItsBytes(t *testing.T) {
	d := publish(lab, 1, 2)
	v := trusting(serve(d).resolver(lab))
	for i, want := range must(d.Keys()) {
		if res := v.Verify(t.Context(), issue(byte(i+1), lab)); res.Err != nil || res.Key.ID != want.ID {
			t.Errorf("got %s, %v; want %s", res.Key.ID, res.Err, want.ID)
		}
	}
}

func TestURLSpeaksOnlyForItself(t *testing.T) {
	const mirror = "https://mirror.example/keys.json"
	w := serve()
	w.pages[labURL] = document(`'assertionMethod':[{'id':'#a',$1}]`)
	w.pages[mirror+"?token=secret"] = document(`'assertionMethod':[{'id':'#a',$2}]`)
	home, away := w.resolver("https://LAB.example/.well-known/did.json"), w.resolver(mirror+"?token=secret")

	if res := trusting(home).Verify(t.Context(), issue(1, lab+"#a")); res.Err != nil || res.Key.ID != lab+"#a" {
		t.Errorf("at its own address: %s, %v", res.Key.ID, res.Err)
	}
	res := trusting(away).Verify(t.Context(), issue(2, lab+"#a"))
	if res.Err != nil || res.Key.ID != mirror+" (which claims "+lab+"#a)" || !strings.HasPrefix(res.Key.Issuer, mirror) {
		t.Errorf("elsewhere: %+v, %v", res.Key, res.Err)
	}
	if res := trusting(away).Verify(t.Context(), issue(3, lab+"#a")); !errors.Is(res.Err, reason.KeyMismatch) {
		t.Errorf("a borrowed id: %v", res.Err)
	}
	if res := trusting(home, away).Verify(t.Context(), issue(2, lab+"#a")); !strings.HasPrefix(res.Key.ID, mirror) {
		t.Errorf("beside the real issuer: %s, %v", res.Key.ID, res.Err)
	}
	if _, err := w.resolver(mirror+"?token=wrong").Resolve(t.Context(), "", nil); err == nil || strings.Contains(err.Error(), "token") {
		t.Errorf("got %v", err)
	}
}

func TestIssuerSpellings(t *testing.T) {
	for issuer, ok := range map[string]bool{
		"http://127.0.0.1:8000/did.json": true, "http://[::1]/did.json": true, "http://localhost/did.json": true,
		"http://lab.example/did.json": false, "http://localhost.lab.example/": false, "http://127.0.0.1.lab.example/": false,
		"https://user:secret@lab.example/": false, "https://user:secret@lab.example/%": false,
		"": false, "lab.example": false, "file:///did.json": false, "https:///did.json": false, lab + "#a": false, "did:key:z6Mk": false,
	} {
		if _, err := didweb.NewResolver([]string{issuer}, didweb.Options{}); (err == nil) != ok || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", issuer, err)
		}
	}
	_, err := didweb.NewResolver(nil, didweb.Options{})
	wantError(t, err, "no issuer")
	_, err = didweb.NewResolver([]string{lab}, didweb.Options{MaxAge: -1})
	wantError(t, err, "negative")
}

func TestBadAnswers(t *testing.T) {
	for _, c := range []struct {
		page, want string
		requests   int64
	}{
		{"-> /absent", "404", 2},
		{"-> https://cdn.example/did.json", "another origin", 1},
		{"-> https://lab.example:8443/did.json", "another origin", 1},
		{"-> http://lab.example/did.json", "another origin", 1},
		{"-> " + labURL, "too many redirects", 6},
		{"<html>", "not a DID document", 1},
		{string(publish(lab+":team", 1).Bytes()), "is for did:web:lab.example:team", 1},
		{string(publish(lab, 1).Bytes()) + strings.Repeat(" ", didweb.MaxSize), "1 MiB", 1},
	} {
		w := serve()
		w.pages[labURL] = []byte(c.page)
		res := trusting(w.resolver(lab)).Verify(t.Context(), issue(1, ""))
		if wantError(t, res.Err, c.want); res.Verdict != verifier.Uncheckable {
			t.Errorf("%s: %s", c.want, res.Verdict)
		}
		w.wantRequests(t, c.requests)
	}
}

func TestRedirectWithinOrigin(t *testing.T) {
	w := serve()
	w.pages[labURL], w.pages["https://lab.example/keys"] = []byte("-> /keys"), publish(lab, 1).Bytes()
	if got := describe(must(w.resolver(lab).Resolve(t.Context(), "", nil))); got != "z=1" {
		t.Errorf("got %q", got)
	}
	strict := &http.Client{Transport: w, CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("house rule") }}
	_, err := must(didweb.NewResolver([]string{lab}, didweb.Options{Client: strict})).Resolve(t.Context(), "", nil)
	wantError(t, err, "house rule")
}

func TestCacheAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := serve(publish(lab, 1))
		r := w.resolver(lab)
		step := func(wait time.Duration, want string, requests int64) {
			t.Helper()
			time.Sleep(wait)
			if keys, err := r.Resolve(t.Context(), "", nil); describe(keys) != want || (err != nil) != (want == "") {
				t.Errorf("got %q, %v; want %q", describe(keys), err, want)
			}
			w.wantRequests(t, requests)
		}
		step(0, "z=1", 1)
		w.pages[labURL] = publish(lab, 2).Bytes()
		step(5*time.Minute-time.Second, "z=1", 1)
		step(time.Second, "z=2", 2)
		delete(w.pages, labURL)
		step(5*time.Minute, "", 3)
		w.pages[labURL] = publish(lab, 3).Bytes()
		step(29*time.Second, "", 3)
		step(time.Second, "z=3", 4)
	})
}

func TestOneIssuerOutOfReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := serve(publish(lab, 1))
		r := w.resolver("did:web:gone.example", lab)
		for _, requests := range []int64{2, 3} {
			keys, err := r.Resolve(t.Context(), "", nil)
			if wantError(t, err, "gone.example"); describe(keys) != "z=1" {
				t.Errorf("got %v", keys)
			}
			w.wantRequests(t, requests)
			time.Sleep(time.Minute)
		}
	})
}

func TestSilentServersCostOneDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &web{delay: time.Hour}
		r, start := w.resolver(lab, "did:web:other.example"), time.Now()
		for range 10_000 {
			_, err := r.Resolve(t.Context(), "", nil)
			wantError(t, err, "no answer within 10s")
		}
		if w.wantRequests(t, 2); time.Since(start) != 10*time.Second {
			t.Errorf("waited %v on the fake clock", time.Since(start))
		}
	})
}

func TestCancellationSparesOtherCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := serve(publish(lab, 1))
		w.delay = 5 * time.Second
		r := w.resolver(lab)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := r.Resolve(impatient, "", nil)
			wantError(t, err, "deadline")
		})
		synctest.Wait()
		for range 100 {
			wg.Go(func() {
				if keys, err := r.Resolve(t.Context(), "", nil); len(keys) != 1 || err != nil {
					t.Errorf("got %v, %v", keys, err)
				}
			})
		}
		wg.Wait()
		w.wantRequests(t, 1)
	})
}

func TestTenThousandReceiptsMakeOneRequest(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = w.Write(publish("did:web:"+strings.Replace(r.Host, ":", "%3A", 1), 1).Bytes())
	}))
	defer server.Close()
	id := "did:web:" + strings.Replace(server.Listener.Addr().String(), ":", "%3A", 1)
	r := must(didweb.NewResolver([]string{id}, didweb.Options{Client: server.Client()}))
	v, data := trusting(r), issue(1, id)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			for range 500 {
				if res := v.Verify(t.Context(), data); res.Err != nil {
					t.Error(res.Err)
					return
				}
			}
		})
	}
	if wg.Wait(); requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
	if n := testing.AllocsPerRun(100, func() { _, _ = r.Resolve(t.Context(), "", nil) }); n != 0 {
		t.Errorf("a cached lookup allocates %v times", n)
	}
}

func TestPublishedDocuments(t *testing.T) {
	for _, c := range []struct{ file, did, url, fragment, refusal string }{
		{"cognipilot-multikey", "credentials.cognipilot.org", "credentials.cognipilot.org/.well-known", "key-1", ""},
		{"didactor-alice-base58-legacy", "did.actor:alice", "did.actor/alice", "z", ""}, // its id is the fingerprint of the key read
		{"didactor-yuki-relative-jwk-mixed", "did.actor:supply-chain:carrier:yuki", "did.actor/supply-chain/carrier/yuki", "primary-signing-key", ""},
		{"letmaik-embedded-p384", "letmaik.github.io:did-web-demo", "letmaik.github.io/did-web-demo", "", ""},
		{"didactor-carlos-wrong-id", "did.actor:healthcare:patient:carlos", "did.actor/healthcare/patient/carlos", "", "is for did:web:did.actor:healthcare:doctor:robert"},
	} {
		w := serve()
		w.pages["https://"+c.url+"/did.json"] = must(os.ReadFile(rig.Corpus(t, "did", c.file+".did.json")))
		switch keys, err := w.resolver("did:web:"+c.did).Resolve(t.Context(), "", nil); {
		case c.refusal != "":
			wantError(t, err, c.refusal)
		case err != nil, c.fragment == "" && len(keys) != 0, c.fragment != "" && describe(keys) != "did:web:"+c.did+"#"+c.fragment:
			t.Errorf("%s: got %q, %v", c.file, describe(keys), err)
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	d := publish(lab, 1)
	data := issue(1, must(d.Keys())[0].ID)
	run := func(trust verifier.KeyResolver) func(*testing.B) {
		return func(b *testing.B) {
			v := trusting(trust)
			b.ReportAllocs()
			for b.Loop() {
				if res := v.Verify(b.Context(), data); res.Err != nil {
					b.Fatal(res.Err)
				}
			}
		}
	}
	b.Run("pinned", run(must(d.Keys())))
	b.Run("didweb", run(serve(d).resolver(lab)))
}

func BenchmarkResolveCached(b *testing.B) {
	r := serve(publish(lab, 1)).resolver(lab)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Resolve(b.Context(), "", nil); err != nil {
			b.Fatal(err)
		}
	}
}
