package lmeval

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestLinesAreCountedAsAMapWouldCountThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	counts, want := newLineCounts(), map[string]int{}
	for range 50_000 {
		// A number that is too large for the list at first comes within its reach later.
		id := []string{"", "", "", "0", "+", "-", "a", "9999999999"}[random.IntN(8)] + strconv.Itoa(random.IntN(3000))
		want[id]++
		if got := counts.add(id); got != want[id] {
			t.Fatalf("%q has had %d lines, but the count is %d", id, want[id], got)
		}
	}
}
