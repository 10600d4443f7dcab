package formats

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

const usualVoid = 255

// marksVoid reports whether a palette gives id 255 the colour of VOC's void.
func marksVoid(palette swatch.Palette) bool {
	return len(palette) > usualVoid && palette[usualVoid] == swatch.VOC[usualVoid]
}

// Masks reads the masks of one dataset. What 255 means cannot be told from one
// mask, so it is settled for all of them together.
type Masks struct {
	Reading
	// Object is the value that stands for label 1 if the masks are black and
	// white, and otherwise 0.
	Object field.Label
	// Ignore is the value of pixels that have no label.
	Ignore field.Label
	// Reserve, unless nil, is told the bytes that reading is about to take, and may refuse.
	Reserve func(bytes int64) error
}

// Survey finds how a dataset's masks are to be read; it seldom needs more than the
// first. Unless ignore says otherwise, 255 is void, but it is label 1 if the masks
// hold only 0 and 255, and an ordinary id where it is one in hard labels. Unreadable
// files are left for [Masks.Read] to report.
func (r Reading) Survey(ctx context.Context, paths []string, ignore *int, reserve func(bytes int64) error) Masks {
	r.TruthMap = TruthMap{}
	m := Masks{Reading: r, Ignore: usualVoid, Reserve: reserve}
	if ignore != nil {
		m.Ignore = field.Label(pick(*ignore >= 0 && *ignore < math.MaxUint16, *ignore, int(metric.Void)))
	}
	var white field.Label
	const mostWithout255 = 8
	twoTone, met255 := true, ignore != nil
	for i, path := range paths {
		f, mask, err := m.open(ctx, path, nil)
		if err != nil {
			continue
		}
		if twoTone = twoTone && !marksVoid(pick(f.isRGB(), r.Palette, f.palette())); twoTone {
			white, twoTone = findWhite(mask.IDs, white, f.Picture != nil)
		}
		if ignore == nil && slices.ContainsFunc(mask.IDs, func(id field.Label) bool { return id > usualVoid && id != metric.Void }) {
			m.Ignore = metric.Void
		}
		if !twoTone && !met255 && slices.Contains(mask.IDs, usualVoid) && slices.ContainsFunc(mask.IDs, func(id field.Label) bool { return id != 0 && id != usualVoid }) {
			if met255 = true; !marksVoid(pick(f.isRGB(), r.Palette, f.palette())) && mask.has255AsAClass(ctx) {
				m.Ignore = metric.Void
			}
		}
		if !twoTone && (ignore != nil || f.Array.DType.Size() == 1 && (met255 || i >= mostWithout255) || m.Ignore == metric.Void) {
			break
		}
	}
	if twoTone && white != 0 && (ignore == nil || *ignore != int(white)) {
		m.Object = white
	}
	return m
}

// SurveyTruth is [Reading.Survey] for a ground truth, whose ids go through the TruthMap.
func (r Reading) SurveyTruth(ctx context.Context, paths []string, ignore *int, reserve func(bytes int64) error) Masks {
	m := r.Survey(ctx, paths, ignore, reserve)
	if m.TruthMap = r.TruthMap; m.TruthMap.IsSet() && m.TruthMap.Of(m.Object) != metric.Void && m.TruthMap.Of(1) == metric.Void {
		m.Object = 0 // the map names white itself
	}
	return m
}

// PredictedVoid returns the id that stands for no label in predictions, given their truth.
func (m Masks) PredictedVoid() field.Label {
	if m.TruthMap.IsSet() && m.TruthMap.text != "same" {
		return pick(m.Ignore == metric.Void, m.Ignore, usualVoid)
	}
	return m.Ignore
}

func (m *idMap) has255AsAClass(ctx context.Context) bool {
	if slices.Contains(m.IDs, metric.Void) { // which would pass for a high id
		return false
	}
	meaning, err := field.MeaningOf(ctx, m.Array(), field.Options{Kind: field.Labels, Cores: 1})
	return err == nil && meaning.Unknown != usualVoid
}

// findWhite reports whether all ids are 0 or one white, which it returns.
func findWhite(ids []field.Label, white field.Label, isPicture bool) (_ field.Label, twoTone bool) {
	for _, id := range ids {
		if id == 0 || id == white {
			continue
		}
		if white != 0 || id != math.MaxUint8 && (id != math.MaxUint16 || !isPicture) {
			return 0, false
		}
		white = id
	}
	return white, true
}

func (m Masks) open(ctx context.Context, path string, align func(*file) error) (*file, *idMap, error) {
	f, err := open(path, openOptions{Map: true, Reserve: m.Reserve, LeaveAbove: 1 << 26})
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	if m.Multilabel {
		mask, err := f.stackedMask(ctx, align, m.Reserve)
		return f, mask, cmp.Or(err, f.unchanged())
	}
	if f.palette() != nil && m.Palette != nil && !f.palette().IsGrey() {
		f.Array, f.Picture.Palette = f.colors(), nil
	}
	if align != nil {
		if err := align(f); err != nil {
			return nil, nil, err
		}
	}
	if err := fileio.Reserve(m.Reserve).Check(fileio.Bytes(2, gridOf(f, f.Array.Shape)...)); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	mask, err := f.mask(ctx, m.Palette)
	if changed := f.unchanged(); changed != nil {
		err = fmt.Errorf("%s: %w", path, changed)
	}
	return f, mask, err
}

// Read returns a mask's labels, with [metric.Void] for pixels that have none, and
// its grid.
func (m Masks) Read(ctx context.Context, path string) ([]field.Label, Style, error) {
	f, mask, err := m.open(ctx, path, nil)
	if err != nil {
		return nil, Style{}, err
	}
	return m.relabel(mask.IDs), Style{Shape: mask.Shape, grid: f.Grid, Palette: f.palette()}, nil
}

// ReadOn is [Masks.Read] for a mask that must lie on the grid of the named image.
func (m Masks) ReadOn(ctx context.Context, path string, on Style, image string) ([]field.Label, swatch.Palette, error) {
	f, mask, err := m.open(ctx, path, func(f *file) error { return m.align(f, on, image) })
	if err != nil {
		return nil, nil, err
	}
	return m.relabel(mask.IDs), f.palette(), nil
}

func (m Masks) relabel(ids []field.Label) []field.Label {
	if m.Object != 0 {
		replace(ids, m.Object, 1)
	}
	if m.Ignore != metric.Void {
		replace(ids, m.Ignore, metric.Void)
	}
	if m.TruthMap.IsSet() {
		for i, id := range ids {
			ids[i] = m.TruthMap.Of(id)
		}
	}
	return ids
}

// replace skips to the ids that hold one of from's bytes, as IndexByte is vectorised.
func replace(ids []field.Label, from, to field.Label) {
	const stretch = 16
	raw, mark := field.FromSlice(ids, len(ids)).Data, max(byte(from), byte(from>>8))
	for start := 0; start < len(ids); start += stretch {
		skip := bytes.IndexByte(raw[2*start:], mark)
		if skip < 0 {
			return
		}
		start += skip / 2
		for i, id := range ids[start:min(start+stretch, len(ids))] {
			ids[start+i] = pick(id == from, to, id)
		}
	}
}

// Suits returns an error if the masks, being the truth, cannot be compared with
// predictions whose labels go up to highest.
func (m Masks) Suits(highest int) error {
	if m.Object != 0 && highest > 1 && !m.TruthMap.IsSet() {
		return fmt.Errorf("the truth holds only 0 and %d, as for one object, but there are labels up to %d; if %d marks void pixels, pass --ignore %[1]d", m.Object, highest, m.Object)
	}
	return nil
}
