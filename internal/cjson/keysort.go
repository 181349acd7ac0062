package cjson

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Comparing strings costs several times as much as comparing numbers, and a stranger's log may have
// millions of keys in no order. So keys are sorted as numbers, by a few bytes at a time.

// pieceSize is how many bytes of a key make one number. The last byte of the number is for their count.
const pieceSize = 7

// A ranked member is the one at an index, with the number for a piece of its key.
type ranked struct {
	piece uint64
	index int
}

// sortedByKey returns the members in the order of their keys' bytes. Those with one key keep their order.
func sortedByKey(members []span) []span {
	order := make([]ranked, len(members))
	for i := range order {
		order[i].index = i
	}
	sortFrom(order, members, 0)
	sorted := make([]span, len(members))
	for i, r := range order {
		sorted[i] = members[r.index]
	}
	return sorted
}

// sortFrom sorts members whose keys agree up to an offset.
func sortFrom(order []ranked, members []span, offset int) {
	// Few real keys share so long a start, and the bound keeps the recursion shallow.
	const longestOffset = 10 * pieceSize
	if offset > longestOffset {
		slices.SortFunc(order, func(a, b ranked) int {
			return cmp.Or(cmp.Compare(members[a.index].key, members[b.index].key), a.index-b.index)
		})
		return
	}
	for i, r := range order {
		order[i].piece = pieceOf(members[r.index].key, offset)
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if a.piece != b.piece {
			return cmp.Compare(a.piece, b.piece)
		}
		return a.index - b.index
	})
	for start, end := 0, 0; start < len(order); start = end {
		for end < len(order) && order[end].piece == order[start].piece {
			end++
		}
		mayGoOn := byte(order[start].piece) == pieceSize
		if end-start > 1 && mayGoOn {
			sortFrom(order[start:end], members, offset+pieceSize)
		}
	}
}

func pieceOf(key string, offset int) uint64 {
	var piece [pieceSize + 1]byte
	piece[pieceSize] = byte(copy(piece[:pieceSize], key[offset:]))
	return binary.BigEndian.Uint64(piece[:])
}
