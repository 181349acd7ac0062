package contents

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/inspect-receipts/receipt/internal/text"
)

// A Selection says what a pack discloses. The zero value is every sample's scores, and no text.
type Selection struct {
	// Samples are the ids of samples to disclose whole: in every epoch, unless Epoch names one.
	Samples []string
	Epoch   int

	// Draw is how many more samples Challenge picks. If the log has fewer, it picks them all.
	Draw      int
	Challenge string
	// Withhold has the ids of samples that stay hidden even if they are drawn. None is drawn in their place.
	Withhold []string

	// Header also discloses the files that describe the eval, such as its settings.
	Header bool
	// NoScores holds back the scores of the samples that are not disclosed, so no result can be recomputed.
	NoScores bool
}

// Validate refuses a selection that could not be honoured for any log.
func (s Selection) Validate() error {
	switch {
	case s.Draw < 0 || s.Epoch < 0:
		return errors.New("the size of a draw and an epoch cannot be negative")
	case (s.Draw > 0) != (s.Challenge != ""):
		return errors.New("a draw needs both a number of samples and a challenge")
	case !utf8.ValidString(s.Challenge):
		return errors.New("the challenge must be UTF-8 text")
	case s.Epoch != 0 && len(s.Samples) == 0:
		return errors.New("an epoch goes with a sample's id")
	case len(s.Withhold) > 0 && s.Draw == 0:
		return errors.New("only a drawn sample can be withheld, and there is no draw")
	}
	for _, id := range s.Samples {
		if slices.Contains(s.Withhold, id) {
			return fmt.Errorf("sample %q cannot be both disclosed and withheld", text.Short(id))
		}
	}
	return nil
}

// choose returns the indexes of the parts to disclose, in order. drawn are the samples that the challenge picked.
func (t *Tree) choose(s Selection, drawn []int) ([]int, error) {
	byID := map[string][]int{}
	for i, sample := range t.samples {
		byID[sample.ID.String()] = append(byID[sample.ID.String()], i)
	}
	// A misspelled id is an error, since the sample that was meant to be withheld would be disclosed.
	for _, id := range slices.Concat(s.Samples, s.Withhold) {
		if byID[id] == nil {
			return nil, fmt.Errorf("no sample has the id %q", text.Short(id))
		}
	}

	chosen := map[int]bool{}
	for _, i := range drawn {
		chosen[i] = true
	}
	for _, id := range s.Withhold {
		for _, i := range byID[id] {
			delete(chosen, i)
		}
	}
	for _, id := range s.Samples {
		inOtherEpoch := func(i int) bool { return s.Epoch != 0 && t.samples[i].Epoch != s.Epoch }
		indexes := slices.DeleteFunc(slices.Clone(byID[id]), inOtherEpoch)
		if len(indexes) == 0 {
			return nil, fmt.Errorf("sample %q has no epoch %d", text.Short(id), s.Epoch)
		}
		for _, i := range indexes {
			chosen[i] = true
		}
	}
	indexes := slices.Sorted(maps.Keys(chosen))
	if !s.Header {
		return indexes, nil
	}
	header := t.headerIndexes()
	if header == nil {
		return nil, errors.New("the log has no header that could be disclosed")
	}
	return append(indexes, header...), nil
}

func (t *Tree) headerIndexes() (indexes []int) {
	for i, p := range t.files {
		if p.Copy != nil {
			indexes = append(indexes, len(t.samples)+i)
		}
	}
	return indexes
}
