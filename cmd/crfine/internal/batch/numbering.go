package batch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/metric"
)

// confusion says which labels are predicted where the truth has each id.
type confusion map[meeting]overlap

type meeting struct{ id, predicted field.Label }

type overlap struct{ pixels, images int }

func confusionOf(predicted, actual []field.Label) confusion {
	c := confusion{}
	for start := 0; start < len(actual); {
		id, end := actual[start], start+vec.RunLength(actual[start:])
		for id != metric.Void && start < end {
			m, run := meeting{id, predicted[start]}, vec.RunLength(predicted[start:end])
			c[m], start = overlap{c[m].pixels + run, 1}, start+run
		}
		start = end
	}
	return c
}

func (c confusion) merge(other confusion) {
	for m, o := range other {
		c[m] = overlap{c[m].pixels + o.pixels, c[m].images + o.images}
	}
}

const (
	// A label and an id are one class above an IoU of sameClass, which no id can have with two labels.
	sameClass, likelyClass = 0.5, 0.2
	// A network may mistake one class for another in a few images, but not in habitImages.
	habitImages = 5
	// leastClassPixels is the least overlap that is no accident.
	leastClassPixels = 16
)

// check returns an error if another numbering of the truth explains the counts far better.
func (c confusion) check(truth formats.Masks) error {
	if truth.TruthMap.IsSet() {
		return nil
	}
	inTruth, predicted := map[field.Label]int{}, map[field.Label]int{}
	var highest field.Label
	for m, o := range c {
		highest = max(highest, pick(m.predicted == metric.Void, 0, m.predicted))
		inTruth[m.id] += o.pixels
		predicted[m.predicted] += o.pixels
	}
	iou := func(m meeting) float64 {
		return float64(c[m].pixels) / float64(inTruth[m.id]+predicted[m.predicted]-c[m].pixels)
	}
	var moved []meeting
	kept, habits, strangers := 0, 0, 0
	best := map[field.Label]meeting{}
	for _, m := range slices.SortedFunc(maps.Keys(c), func(a, b meeting) int { return int(a.id)<<16 + int(a.predicted) - int(b.id)<<16 - int(b.predicted) }) {
		named := m
		if m.predicted == metric.Void { // it was read as the truth's void id
			named.predicted = truth.Ignore
		}
		if rival, met := best[m.id]; iou(m) >= likelyClass && named.predicted != metric.Void && (!met || iou(m) > iou(rival)) {
			best[m.id] = m
		}
		switch {
		case m.id == m.predicted && iou(m) >= likelyClass:
			kept++
		case iou(m) > sameClass && iou(meeting{m.id, m.id}) < iou(m)/5 && c[m].pixels >= leastClassPixels && named.predicted != metric.Void:
			moved = append(moved, named)
			if c[m].images >= habitImages {
				habits++
				strangers += pick(predicted[m.id] == 0 && inTruth[m.predicted] == 0, 1, 0)
			}
		}
	}
	// Most ids moved, or some do so habitually, or one of a few classes has an id that no prediction has.
	if explains := len(moved) > 1+2*kept || habits > min(1, kept) || strangers > 0 && kept <= 3; !explains {
		return nil
	}
	example := moved[0]
	return fmt.Errorf("the truth seems to number its classes in another way: where it has %d the prediction is %d, and %d of its ids match another label and %d their own; pass %s, or --truth-map same if the ids are right",
		example.id, example.predicted, len(moved), kept, suggestMap(moved, best, slices.Sorted(maps.Keys(inTruth)), highest, truth.Ignore))
}

// suggestMap names a map that is known if one explains the best matches, and else lists those.
// No label is predicted above highest.
func suggestMap(moved []meeting, best map[field.Label]meeting, ids []field.Label, highest, void field.Label) string {
	const mostOtherIDs = 33 // Cityscapes has no higher labelId
	for _, text := range []string{"-1", "+1", "cityscapes", fmt.Sprintf("%+d", int(moved[0].predicted)-int(moved[0].id))} {
		var known formats.TruthMap
		if known.UnmarshalText([]byte(text)) != nil || text == "cityscapes" && slices.Max(ids) > mostOtherIDs {
			continue
		}
		explained := 0
		for id, m := range best {
			explained += pick(known.Of(id) == pick(m.predicted == metric.Void, void, m.predicted), 1, 0)
		}
		if 2*explained > len(best) && !slices.ContainsFunc(moved, func(m meeting) bool { return known.Of(m.id) > highest }) {
			return "--truth-map=" + text
		}
	}
	var pairs []string
	var open []field.Label
	for _, id := range ids {
		if m, met := best[id]; met {
			pairs = append(pairs, fmt.Sprintf("%d:%d", id, pick(m.predicted == metric.Void, void, m.predicted)))
		} else {
			open = append(open, id)
		}
	}
	advice := "--truth-map " + strings.Join(pairs, ",")
	if open != nil {
		advice += fmt.Sprintf(" (the ids %v match no label, and are void unless you add them)", open)
	}
	return advice
}

// checkNumbering compares the scores' own masks with the truth on some images, before
// long work is spent on them. Files that fail are left for that work to report.
func (d *Dataset) checkNumbering(ctx context.Context) error {
	const most = 24
	if !d.HasTruth() || d.truth.TruthMap.IsSet() || d.params.Multilabel {
		return nil
	}
	all, images := confusion{}, min(most, len(d.Sets))
	for i := range images {
		if s, err := d.Subject(ctx, i*len(d.Sets)/images); err == nil {
			all.merge(confusionOf(s.Before, s.Truth))
		}
	}
	return all.check(d.truth)
}
