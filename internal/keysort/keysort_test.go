package keysort_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inspect-receipts/receipt/internal/keysort"
)

func TestTheOrderIsThatOfAStableSort(t *testing.T) {
	type item struct {
		keysort.Key
		place int
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		items := make([]item, random.IntN(600))
		for i := range items {
			group := []int{0, 0, 0, -1, math.MinInt, math.MaxInt}[random.IntN(6)]
			text := strings.Repeat("x", []int{0, 0, 5, 6, 7, 13, 146, 160}[random.IntN(8)])
			for range random.IntN(4) {
				text += []string{"\x00", "\x07", "x", "\xff"}[random.IntN(4)]
			}
			items[i] = item{keysort.Key{Group: group, Text: text}, i}
		}
		want := slices.Clone(items)
		slices.SortStableFunc(want, func(a, b item) int { return cmp.Or(cmp.Compare(a.Group, b.Group), strings.Compare(a.Text, b.Text)) })
		keysort.Sort(items, func(i item) keysort.Key { return i.Key })
		if !slices.Equal(items, want) {
			t.Fatalf("got %#v\nwant %#v", items, want)
		}
	}
}
