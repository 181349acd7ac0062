// Package keysort sorts long lists by a text.
//
// Each comparison of two texts reaches into two far parts of memory, and a log may have millions
// of keys or ids in no order. So they are sorted as numbers, each of which stands for a few bytes.
package keysort

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// A Key places an item: by its group, and then by the bytes of its text.
type Key struct {
	Group int
	Text  string
}

// Sort puts items in the order of their keys. Those with equal keys keep their order.
func Sort[T any](items []T, key func(T) Key) {
	order := make([]entry, len(items))
	for i, item := range items {
		order[i] = entry{int64(key(item).Group), i}
	}
	text := func(e entry) string { return key(items[e.index]).Text }
	sortRuns(order, func(group []entry) { sortByText(group, text, 0) })

	unsorted := slices.Clone(items)
	for i, e := range order {
		items[i] = unsorted[e.index]
	}
}

// An entry stands for the item at an index.
type entry struct {
	rank  int64
	index int
}

// sortRuns sorts entries by rank, and hands refine each run of two or more that share one.
func sortRuns(order []entry, refine func(run []entry)) {
	slices.SortFunc(order, func(a, b entry) int {
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		return a.index - b.index
	})
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && order[end].rank == order[start].rank {
			end++
		}
		if end-start > 1 {
			refine(order[start:end])
		}
	}
}

const (
	// pieceSize is how many bytes of a text make one rank. The rank's last byte says how many there were.
	pieceSize = 7
	// longestOffset keeps the recursion shallow. Few real texts share so long a start.
	longestOffset = 20 * pieceSize
)

// sortByText sorts entries whose texts agree up to an offset.
func sortByText(order []entry, text func(entry) string, offset int) {
	if offset > longestOffset {
		slices.SortFunc(order, func(a, b entry) int { return cmp.Or(cmp.Compare(text(a), text(b)), a.index-b.index) })
		return
	}
	for i, e := range order {
		order[i].rank = rankOf(text(e)[offset:])
	}
	sortRuns(order, func(run []entry) {
		mayGoOn := byte(run[0].rank) == pieceSize
		if mayGoOn {
			sortByText(run, text, offset+pieceSize)
		}
	})
}

// rankOf returns a number that orders texts as their first bytes do.
func rankOf(text string) int64 {
	var piece [pieceSize + 1]byte
	piece[pieceSize] = byte(copy(piece[:pieceSize], text))
	const signBit = 1 << 63 // Flipping it makes signed numbers compare as the unsigned ones did.
	return int64(binary.BigEndian.Uint64(piece[:]) ^ signBit)
}
