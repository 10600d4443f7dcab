// Package coco writes a mask as COCO's run lengths, which pycocotools reads.
package coco

import (
	"bufio"
	"encoding/json"
	"fmt"
	"image"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
)

// Mask describes a file to write.
type Mask struct {
	Height, Width int
	// PixelBytes is 1, or 2 for little-endian ids.
	PixelBytes int
}

// Check returns an error for a mask that the format cannot hold.
func (m Mask) Check() error {
	if int64(m.Height)*int64(m.Width) > math.MaxUint32 {
		return fmt.Errorf("the mask has %d × %d pixels, and COCO's run lengths count to 2³²; write .png or .npy", m.Height, m.Width)
	}
	return nil
}

// run is a stretch of one label in a column. It ends where the next starts.
type run struct {
	top   uint32
	label field.Label
}

// Encode writes a list with an entry for each label but 0, reading the ids row by
// row. The format goes down the columns, so their runs are held until the end.
func (m Mask) Encode(w io.Writer, ids io.Reader) error {
	columns, row, above := make([][]run, m.Width), make([]byte, m.Width*m.PixelBytes), make([]field.Label, m.Width)
	for y := range m.Height {
		if _, err := io.ReadFull(ids, row); err != nil {
			return err
		}
		for x := range columns {
			label := field.Label(row[x*m.PixelBytes])
			if m.PixelBytes == 2 {
				label |= field.Label(row[2*x+1]) << 8
			}
			if label != above[x] {
				columns[x], above[x] = append(columns[x], run{uint32(y), label}), label
			}
		}
	}
	regions := map[field.Label]*region{}
	for x, runs := range columns {
		for i, r := range runs {
			if r.label == 0 {
				continue
			}
			bottom := m.Height
			if i+1 < len(runs) {
				bottom = int(runs[i+1].top)
			}
			if regions[r.label] == nil {
				regions[r.label] = new(region)
			}
			regions[r.label].add(image.Rect(x, int(r.top), x+1, bottom), m.Height)
		}
		columns[x] = nil
	}
	return m.write(w, regions)
}

func (m Mask) write(w io.Writer, regions map[field.Label]*region) error {
	out := bufio.NewWriter(w) // it keeps the first error
	fmt.Fprint(out, "[")
	for i, label := range slices.Sorted(maps.Keys(regions)) {
		r := regions[label]
		counts, _ := json.Marshal(r.finish(m.Height * m.Width)) // any string can be
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprintf(out, "\n"+`{"category_id": %d, "area": %d, "bbox": [%d, %d, %d, %d], "segmentation": {"size": [%d, %d], "counts": %s}}`,
			label, r.area, r.box.Min.X, r.box.Min.Y, r.box.Dx(), r.box.Dy(), m.Height, m.Width, counts)
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

// region is one label's pixels. Its counts are the lengths of the gaps and of the runs, in turn.
type region struct {
	area int
	box  image.Rectangle
	// [start, end) is the last run, which may go on in the next column.
	start, end int

	text    []byte
	counted int
	last    [2]int
}

func (r *region) add(stretch image.Rectangle, height int) {
	start := stretch.Min.X*height + stretch.Min.Y
	if start != r.end || r.area == 0 {
		if r.area > 0 {
			r.count(r.end - r.start)
		}
		r.count(start - r.end)
		r.start = start
	}
	r.end, r.area, r.box = start+stretch.Dy(), r.area+stretch.Dy(), r.box.Union(stretch)
}

func (r *region) finish(pixels int) string {
	if r.count(r.end - r.start); r.end < pixels {
		r.count(pixels - r.end)
	}
	return string(r.text)
}

// count appends a length. From the fourth on, that is its difference from the last but
// one. It takes signed groups of five bits, lowest first, with a sixth bit for "more".
func (r *region) count(length int) {
	value := length
	if r.counted > 2 {
		value -= r.last[r.counted%2]
	}
	r.last[r.counted%2] = length
	r.counted++
	for ; value < -16 || value > 15; value >>= 5 {
		r.text = append(r.text, '0'+32+byte(value&31))
	}
	r.text = append(r.text, '0'+byte(value&31))
}
