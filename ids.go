package receipt

import "github.com/inspect-receipts/receipt/internal/cjson"

// listInTextOrder writes ids stably sorted by their text. It merges
// the runs that are already in order, of which ids that count up have only a few.
func listInTextOrder(ids []Scalar) cjson.Value {
	const usual = 256 // this many are sorted on the stack
	// Most comparisons are settled by the first eight bytes.
	prefixes := append(make([]uint64, 0, usual), make([]uint64, len(ids))...)
	indexes := append(make([]int32, 0, 2*usual), make([]int32, 2*len(ids))...)
	order, merged := indexes[:len(ids)], indexes[len(ids):]
	for i, id := range ids {
		text := id.String()
		for j := range min(len(text), 8) {
			prefixes[i] |= uint64(text[j]) << (56 - 8*j)
		}
		order[i] = int32(i)
	}
	tie := func(a, b int32) bool { return ids[a].String() < ids[b].String() }
	less := func(a, b int32) bool { return prefixes[a] < prefixes[b] || prefixes[a] == prefixes[b] && tie(a, b) }

	ends := make([]int, 0, 8)
	for i := 1; i <= len(ids); i++ {
		if i == len(ids) || less(order[i], order[i-1]) {
			ends = append(ends, i)
		}
	}
	for ; len(ends) > 1; order, merged = merged, order {
		start, kept := 0, 0
		for run := 0; run < len(ends); run += 2 {
			middle, end := ends[run], ends[min(run+1, len(ends)-1)]
			for a, b := start, middle; start < end; start++ {
				if a == middle || b < end && less(order[b], order[a]) {
					merged[start], b = order[b], b+1
				} else {
					merged[start], a = order[a], a+1
				}
			}
			ends[kept], kept = end, kept+1
		}
		ends = ends[:kept]
	}
	return cjson.Array(order, func(i int32) cjson.Value { return ids[i].value() })
}
