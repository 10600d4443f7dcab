package iou

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/crfine/crfine/field"
)

// tallyJSON is a tally on its way to another process of the same release.
type tallyJSON struct {
	Objective Objective    `json:"objective"`
	Overlaps  [][3]float64 `json:"overlaps"`
	Peaks     []float32    `json:"peaks"`
	Skipped   []int        `json:"skipped"`
	// Each sampled pixel has an area, and a count of options in Labels and Probs.
	Areas  []float64     `json:"areas"`
	Counts []int32       `json:"counts"`
	Labels []field.Label `json:"labels"`
	Probs  []float32     `json:"probs"`
}

// MarshalJSON lets other machines count parts of the same map.
func (t *Tally) MarshalJSON() ([]byte, error) {
	encoded := tallyJSON{
		Objective: t.objective, Overlaps: encodeOverlaps(t.whole.overlaps), Peaks: t.whole.peaks,
		Skipped: t.skipped, Labels: t.sample.labels, Probs: t.sample.probs,
	}
	for _, node := range t.sample.nodes {
		encoded.Areas, encoded.Counts = append(encoded.Areas, node.area), append(encoded.Counts, node.count)
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (t *Tally) UnmarshalJSON(data []byte) error {
	var e tallyJSON
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	labels, damaged := len(e.Overlaps), errors.New("a tally's lists do not fit together: expected the JSON of a Tally")
	if len(e.Peaks) != labels || len(e.Skipped) != labels || len(e.Areas) != len(e.Counts) || len(e.Probs) != len(e.Labels) ||
		slices.ContainsFunc(e.Labels, func(k field.Label) bool { return int(k) >= labels }) {
		return damaged
	}
	decoded := NewTally(labels, e.Objective)
	decoded.whole, decoded.skipped = totals{decodeOverlaps(e.Overlaps), e.Peaks}, e.Skipped
	decoded.sample.labels, decoded.sample.probs = e.Labels, e.Probs
	first := 0
	for i, count := range e.Counts {
		if count < 1 || first+int(count) > len(e.Labels) {
			return damaged
		}
		decoded.sample.nodes = append(decoded.sample.nodes, choice{first: first, count: count, area: e.Areas[i]})
		decoded.kept[e.Labels[first]]++
		first += int(count)
	}
	*t = *decoded
	return nil
}

// ruleJSON is the same for a rule.
type ruleJSON struct {
	Objective Objective    `json:"objective"`
	Overlaps  [][3]float64 `json:"overlaps"`
	Admitted  []bool       `json:"admitted"`
}

// MarshalJSON lets other machines decide parts of the same map.
func (r *Rule) MarshalJSON() ([]byte, error) {
	if r.settled == nil {
		return []byte("null"), nil
	}
	return json.Marshal(ruleJSON{r.settled.Objective, encodeOverlaps(r.settled.overlaps), r.settled.admitted})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (r *Rule) UnmarshalJSON(data []byte) error {
	var encoded ruleJSON
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	if len(encoded.Overlaps) != len(encoded.Admitted) {
		return fmt.Errorf("a rule has totals for %d labels: expected %d", len(encoded.Overlaps), len(encoded.Admitted))
	}
	r.settled = &climber{Objective: encoded.Objective, weights: []float64{1}, overlaps: decodeOverlaps(encoded.Overlaps), admitted: encoded.Admitted}
	return nil
}

func encodeOverlaps(overlaps []overlap) (encoded [][3]float64) {
	for _, o := range overlaps {
		encoded = append(encoded, [3]float64{o.shared, o.chosen, o.expected})
	}
	return encoded
}

func decodeOverlaps(encoded [][3]float64) (overlaps []overlap) {
	for _, o := range encoded {
		overlaps = append(overlaps, overlap{shared: o[0], chosen: o[1], expected: o[2]})
	}
	return overlaps
}
