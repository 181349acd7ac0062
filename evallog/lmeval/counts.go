package lmeval

import "strconv"

// lineCounts says how many lines each document of a task has had. The ids 1 and "1" are one.
//
// The harness numbers documents from 0, so nearly all are counted in a list, which is many
// times smaller and quicker than a map. A document's count is the sum of the two.
type lineCounts struct {
	lines    int
	byNumber []int32
	byText   map[string]int
}

// spread is how many places the list may have for each line. Under data parallelism, a process writes only every nth document.
const spread = 16

func newLineCounts() *lineCounts { return &lineCounts{byText: map[string]int{}} }

// add counts a line, and returns how many its document has had now.
func (c *lineCounts) add(docID string) int {
	c.lines++
	number, err := strconv.ParseUint(docID, 10, 31)
	isNumber := err == nil && (docID == "0" || docID[0] != '0')
	if !isNumber || int(number)/spread > c.lines {
		c.byText[docID]++
		return c.byText[docID]
	}
	for len(c.byNumber) <= int(number) {
		c.byNumber = append(c.byNumber, 0)
	}
	c.byNumber[number]++
	return int(c.byNumber[number]) + c.byText[docID]
}
