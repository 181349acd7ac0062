package cjson

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestKeysAreSortedAsAStableSortWouldSortThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		members := make([]span, random.IntN(500))
		for i := range members {
			key := strings.Repeat("x", []int{0, 0, 5, 6, 7, 13, 76, 90}[random.IntN(8)])
			for range random.IntN(4) {
				key += []string{"\x00", "\x07", "x", "\xff"}[random.IntN(4)]
			}
			members[i] = span{key: key, start: i}
		}
		want := slices.Clone(members)
		slices.SortStableFunc(want, func(a, b span) int { return strings.Compare(a.key, b.key) })
		if got := sortedByKey(members); !slices.Equal(got, want) {
			t.Fatalf("got %#v\nwant %#v", got, want)
		}
	}
}
