package contents_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inspect-receipts/receipt"
	"github.com/inspect-receipts/receipt/contents"
	rt "github.com/inspect-receipts/receipt/internal/rig/receipttest"
	"github.com/inspect-receipts/receipt/reason"
)

// A lab has a platform's own results, in which each sample is its number, its score and its text.
type lab struct {
	tree    *contents.Tree
	receipt *receipt.Receipt
}

func textPart(s *contents.Sample, name, text string) contents.Part {
	return contents.Part{Sample: s, Name: name, Digest: rt.Sum(text), Copy: func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}}
}

func readText(part io.Reader, _ contents.Sample) (contents.Sample, error) {
	var id, score int
	_, err := fmt.Fscan(part, &id, &score)
	return sample(id, 1, fmt.Sprint(score)), err
}

// newLab signs samples of which every second scores 1. change may make a leaf differ from its sample.
func newLab(t testing.TB, samples int, change func(*contents.Sample)) lab {
	b := contents.NewBuilder("test")
	for id := range samples {
		s := sample(id, 1, fmt.Sprint(id%2))
		if change != nil {
			change(&s)
		}
		_ = b.Add(textPart(&s, "", fmt.Sprintln(id, id%2, "secret question", id)))
	}
	_ = b.Add(textPart(nil, "settings", "secret settings"))
	_ = b.AddFile("notes", strings.NewReader("secret notes"))
	b.Declare(contents.Metric{Score: "s", Scorer: "s", Name: "mean", Method: contents.Mean, From: "s"})
	tree, log := rt.Must(b.Tree()), rt.Log("eval", samples)
	log.Samples, log.Contents = nil, tree.Root()
	log.Results.Scores = []receipt.Score{{Name: "s", Scorer: "s", Metrics: map[string]receipt.Scalar{"mean": receipt.Float(0.5)}}}
	return lab{tree, rt.Must(rt.Issuer(t, "lab", receipt.Options{}).Task(t.Context(), log, receipt.Link{}))}
}

func (l lab) pack(s contents.Selection) []byte {
	var file bytes.Buffer
	rt.Must(l.tree.WritePack(&file, l.receipt, s))
	return file.Bytes()
}

func check(file []byte) (*contents.Pack, error) {
	opened, err := contents.OpenPack(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	r, err := receipt.ParseUnverified(opened.Receipt)
	if err == nil {
		err = r.CheckIntegrity()
	}
	if err != nil {
		return nil, err
	}
	return opened.Check(r, readText)
}

type member struct{ name, data string }

func unzip(file []byte) (members []member) {
	for _, f := range rt.Must(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		members = append(members, member{f.Name, string(rt.Must(io.ReadAll(rt.Must(f.Open()))))})
	}
	return members
}

func rezip(members []member) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, m := range members {
		rt.Must(io.WriteString(rt.Must(w.CreateHeader(&zip.FileHeader{Name: m.name, Method: zip.Store})), m.data))
	}
	rt.Must(0, w.Close())
	return file.Bytes()
}

var everything = contents.Selection{Samples: []string{"3"}, Draw: 6, Challenge: "x", Withhold: []string{"0", "1", "2", "4"}, Header: true}

func TestAPackShowsWhatWasSelected(t *testing.T) {
	l := newLab(t, 10, nil)
	file := l.pack(everything)
	members := unzip(file)
	slices.Reverse(members)
	pack := rt.Must(check(rezip(members)))
	drawn := contents.DrawIndexes(*l.tree.Root(), "x", 6)
	withheld := slices.DeleteFunc(slices.Clone(drawn), func(i int) bool { return i == 3 || i > 4 })
	if !slices.Equal(pack.Draw.Indexes, drawn) || !slices.Equal(pack.Draw.Withheld, withheld) || len(withheld) == 0 {
		t.Fatalf("%+v", pack.Draw)
	}
	for _, d := range pack.Samples {
		var text strings.Builder
		rt.Must(0, d.Copy(&text))
		if d.Drawn != slices.Contains(drawn, d.Index) || !d.Drawn && d.Index != 3 || !strings.HasSuffix(text.String(), fmt.Sprintln("question", d.Index)) {
			t.Errorf("%+v is %q", d, &text)
		}
	}
	if len(pack.Header) != 1 || pack.Header[0].Name != "settings" || len(pack.Scores) != 10 || !pack.Metrics[0].Recomputed || pack.Problem != nil {
		t.Errorf("%+v", pack)
	}
	if !bytes.Equal(file, l.pack(everything)) {
		t.Error("the same selection gives other bytes")
	}

	bare := l.pack(contents.Selection{NoScores: true, Samples: []string{"3"}})
	pack = rt.Must(check(bare))
	if pack.Scores != nil || pack.Metrics[0].Recomputed || strings.Count(unzip(bare)[2].data, "scores") != 1 {
		t.Errorf("%+v", pack)
	}
}

// A tree is hashed in subtrees, and a pack's reader hashes all its leaves as one list.
func TestTheRootIsTheSameAtAnyCountOfLeaves(t *testing.T) {
	const otherLeaves = 3
	for _, leaves := range []int{511, 512, 513, 1024, 1025, 1536, 2561} {
		l := newLab(t, leaves-otherLeaves, nil)
		if _, err := check(l.pack(contents.Selection{Samples: []string{"7"}, NoScores: true})); err != nil || l.tree.Root().Count != leaves {
			t.Errorf("%d leaves, of %d: %v", l.tree.Root().Count, leaves, err)
		}
	}
}

func TestAPackOfScoresConfirmsNoGuess(t *testing.T) {
	l := newLab(t, 10, nil)
	var all string
	for _, m := range unzip(l.pack(contents.Selection{})) {
		all += m.data
	}
	for _, part := range l.tree.Parts() {
		if strings.Contains(all, fmt.Sprintf("%x", part.Digest)) {
			t.Errorf("the pack has the digest of %v", part)
		}
	}
	if strings.Contains(all, "secret") || strings.Contains(all, "notes") || strings.Contains(all, "salt") {
		t.Errorf("the pack holds:\n%s", all)
	}
	// Every hash depends on every other part, so knowing one sample is not enough to compute its hash.
	other := unzip(newLab(t, 11, nil).pack(contents.Selection{}))[2].data
	for _, hash := range regexp.MustCompile(`[0-9a-f]{64}`).FindAllString(other, -1) {
		if strings.Contains(all, hash) {
			t.Errorf("two logs that share a sample share the hash %s", hash)
		}
	}
}

// tamper changes one thing, and reports false if that left the pack's meaning alone.
func tamper(rng *rand.Rand, members []member) (_ []member, changed bool) {
	before := slices.Clone(members)
	i, j := rng.IntN(len(members)), rng.IntN(len(members))
	lines := strings.SplitAfter(members[i].data, "\n")
	a, b := rng.IntN(len(lines)), rng.IntN(len(lines))
	switch rng.IntN(10) {
	case 0:
		return slices.Delete(members, i, i+1), true
	case 1:
		return append(members, members[i]), true
	case 2:
		return append(members, member{[]string{"part-0", "part-11", "part-12", "../x", "notes.txt", "part-03"}[rng.IntN(6)], members[i].data}), true
	case 3:
		members[i].data, members[j].data = members[j].data, members[i].data
		return members, i != j
	case 4:
		lines = slices.Delete(lines, a, a+1)
	case 5:
		lines = slices.Insert(lines, a, lines[b])
	case 6:
		lines[a], lines[b] = lines[b], lines[a]
	default:
		data := []byte(members[i].data)
		data[rng.IntN(len(data))] = "0123456789abcdefAx\"{}[],-"[rng.IntN(25)]
		lines = []string{string(data)}
	}
	members[i].data = strings.Join(lines, "")
	if strings.HasSuffix(members[i].name, ".json") {
		return members, meaning(members[i].data) != meaning(before[i].data)
	}
	return members, members[i] != before[i]
}

// meaning leaves out what a receipt does not sign, and how JSON is laid out.
func meaning(file string) string {
	var members map[string]any
	if json.Unmarshal([]byte(file), &members) != nil {
		return file
	}
	if envelope, ok := members["signature"].(map[string]any); ok {
		members["signature"] = []any{envelope["sig"], envelope["public_key_hex"]}
	}
	return string(rt.Must(json.Marshal(members)))
}

func TestNoChangeToAPackPasses(t *testing.T) {
	l, rng := newLab(t, 10, nil), rand.New(rand.NewPCG(1, 2))
	hidden := everything
	hidden.NoScores = true
	for _, s := range []contents.Selection{everything, hidden, {}} {
		original := unzip(l.pack(s))
		for range 3000 {
			members, changed := tamper(rng, slices.Clone(original))
			if _, err := check(rezip(members)); changed && reason.Of(err) == "" {
				t.Fatalf("%v for:\n%v", err, slices.DeleteFunc(members, func(m member) bool { return slices.Contains(original, m) }))
			}
		}
	}
}

func TestAnIssuerCannotSignItsWayOut(t *testing.T) {
	better := newLab(t, 4, func(s *contents.Sample) { s.Scores = sample(0, 1, "1").Scores })
	if _, err := check(better.pack(contents.Selection{Samples: []string{"2"}})); !errors.Is(err, reason.BadPack) || !strings.Contains(err.Error(), "disagrees with itself") {
		t.Errorf("a leaf with a better score than its sample's: %v", err)
	}
	if pack := rt.Must(check(better.pack(contents.Selection{}))); !errors.Is(pack.Problem, reason.ResultsMismatch) {
		t.Errorf("scores that do not give the result: %v", pack.Problem)
	}
	repeated := newLab(t, 4, func(s *contents.Sample) { s.ID = receipt.Int(int(s.ID.Float64()) % 2) })
	if pack := rt.Must(check(repeated.pack(contents.Selection{}))); !errors.Is(pack.Problem, reason.LogIncomplete) {
		t.Errorf("two samples, each signed twice: %v", pack.Problem)
	}

	members := unzip(newLab(t, 10, nil).pack(contents.Selection{Draw: 3, Challenge: "suits us"}))
	members[0].data = strings.Replace(members[0].data, "suits us", "the auditor's", 1)
	if _, err := check(rezip(members)); !errors.Is(err, reason.DrawMismatch) {
		t.Errorf("a draw under another challenge's name: %v", err)
	}
}

func TestSelectionsThatCannotBeHonoured(t *testing.T) {
	l := newLab(t, 4, nil)
	for want, s := range map[string]contents.Selection{
		`no sample has the id "9"`:  {Samples: []string{"9"}},
		`no sample has the id "03"`: {Draw: 1, Challenge: "x", Withhold: []string{"03"}},
		"has no epoch 2":            {Samples: []string{"1"}, Epoch: 2},
		"goes with a sample":        {Epoch: 1},
		"needs both":                {Draw: 2},
		"there is no draw":          {Withhold: []string{"1"}},
		"both disclosed and":        {Samples: []string{"1"}, Draw: 1, Challenge: "x", Withhold: []string{"1"}},
	} {
		var file bytes.Buffer
		if _, err := l.tree.WritePack(&file, l.receipt, s); err == nil || !strings.Contains(err.Error(), want) || file.Len() > 0 {
			t.Errorf("want %q, got %v after %d bytes", want, err, file.Len())
		}
	}
	if _, err := l.tree.WritePack(io.Discard, newLab(t, 6, nil).receipt, contents.Selection{}); err == nil {
		t.Error("another log's receipt was packed")
	}
}

func TestChanceOfMissing(t *testing.T) {
	l := newLab(t, 20, nil)
	drawn := contents.DrawIndexes(*l.tree.Root(), "x", 5)
	first := l.tree.Parts()[drawn[0]].Sample.ID.String()
	// Two of the 20 are misreported. Neither is drawn in 15·14 of the 20·19 cases, and both in 5·4.
	for want, withhold := range map[float64][]string{15.0 * 14 / 380: nil, 1 - 5.0*4/380: {first}} {
		draw := rt.Must(check(l.pack(contents.Selection{Draw: 5, Challenge: "x", Withhold: withhold}))).Draw
		if got := draw.ChanceOfMissing(10); math.Abs(got-want) > 1e-12 || draw.ShownOfFirst(2) != 2-len(withhold) {
			t.Errorf("withholding %v: got %v, want %v", withhold, got, want)
		}
	}
}

func TestAPackThatExpandsIsRefusedUnread(t *testing.T) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	rt.Must(rt.Must(w.CreateRaw(&zip.FileHeader{Name: "pack.json", Method: zip.Deflate, CompressedSize64: 1, UncompressedSize64: 65 << 20, Modified: time.Now()})).Write([]byte{0}))
	rt.Must(0, w.Close())
	if _, err := check(file.Bytes()); !errors.Is(err, reason.TooLarge) {
		t.Error(err)
	}
}

func TestAnHonestPackNeverExpandsPastTheLimit(t *testing.T) {
	b, s := contents.NewBuilder("test"), sample(0, 1, "0")
	_ = b.Add(textPart(&s, "", "0 0 "+strings.Repeat("a", 80<<20)))
	tree, log := rt.Must(b.Tree()), rt.Log("eval", 1)
	log.Contents = tree.Root()
	r := rt.Must(rt.Issuer(t, "lab", receipt.Options{}).Task(t.Context(), log, receipt.Link{}))
	if _, err := check(lab{tree, r}.pack(contents.Selection{Samples: []string{"0"}})); err != nil {
		t.Error(err)
	}
}

// The fuzzer changes the archive as a whole, and also its members, since few changes to the whole keep their checksums.
func FuzzPack(f *testing.F) {
	l := newLab(f, 6, nil)
	file := l.pack(everything)
	original := unzip(file)
	f.Add(file, original[0].data, original[2].data)
	f.Add([]byte("PK"), `{"format":"inspect-receipts.pack/1","receipt":"`+l.receipt.ContentID+`","scores":false,"parts":[]}`, "\n")
	f.Fuzz(func(t *testing.T, archive []byte, manifest, leaves string) {
		members := slices.Clone(original)
		members[0].data, members[2].data = manifest, leaves
		for _, file := range [][]byte{archive, rezip(members)} {
			pack, err := check(file)
			if err != nil && reason.Of(err) == "" {
				t.Errorf("no reason: %v", err)
			}
			for i := 0; err == nil && i < len(pack.Scores); i++ {
				if !pack.Scores[i].Equal(*l.tree.Parts()[i].Sample) {
					t.Errorf("it shows %+v", pack.Scores[i])
				}
			}
		}
	})
}
