// Package matte cuts a mask's objects out of a picture, with a soft edge.
//
// A pixel near the mask's border is taken for a mix of the object's colour and the
// ground's, each averaged close by. Its alpha is the share of the first, and its colour
// is freed of the second. All other pixels are opaque or clear, as the mask says.
package matte

import (
	"context"
	"errors"
	"math"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/input"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/internal/window"
)

// The work is done in patches, few of which meet the border. They do not show in the result.
const patchHeight, patchWidth = 64, 128

// Check returns an error for an input that has no cut-out.
func Check(r field.Reading) error {
	switch {
	case len(r.Layout.Grid) != 2:
		return fault.Tag(field.ErrInput, errors.New("the image is a volume, and a cut-out is a picture; cut out one slice"))
	case r.Meaning.Multilabel:
		return fault.Tag(field.ErrInput, errors.New("multilabel gives a mask for each channel, and a cut-out needs one; set background in its place"))
	}
	return nil
}

// Cut fills rgba, which is not premultiplied, with whole rows of the cut-out from
// the row top. The view and the mask cover the whole picture. Label 0 is the ground.
func Cut(ctx context.Context, rgba []uint8, top int, v input.View, mask field.Array, threads int) error {
	grid := v.Layout.Grid
	width, rows := grid[1], len(rgba)/4/grid[1]
	across := parallel.Spans(width, patchWidth)
	return parallel.Try(ctx, threads, across*parallel.Spans(rows, patchHeight), func(_, task int) error {
		y, x := task/across*patchHeight, task%across*patchWidth
		p := patch{
			core: field.Window{Origin: []int{top + y, x}, Shape: field.Shape{min(patchHeight, rows-y), min(patchWidth, width-x)}},
			unit: unitOf(grid), out: rgba[4*(y*width+x):], stride: 4 * width,
		}
		return p.cut(ctx, v, mask)
	})
}

// unitOf returns half the edge's reach, in pixels. Large photos have wider edges.
func unitOf(grid field.Shape) int {
	return min(max(int(math.Sqrt(float64(grid.Pixels()))/1000+0.5), 1), 4)
}

// patch is a box of the cut-out.
type patch struct {
	core field.Window
	unit int
	// read is the core with as much of its margin as the picture has.
	read   field.Window
	out    []uint8
	stride int
	pooled [][]float32
}

// margin allows for two blurs in a row.
func (p *patch) margin() int { return 4 * p.unit }

// width is that of the patch's planes, which have the whole margin.
func (p *patch) width() int { return p.core.Shape[1] + 2*p.margin() }

func (p *patch) cut(ctx context.Context, v input.View, mask field.Array) error {
	p.read = window.Grown(p.core, v.Layout.Grid, p.margin())
	ids, err := mask.Crop(p.read.Origin, p.read.Shape).Float32(ctx, 1)
	if err != nil {
		return err
	}
	for y := range p.core.Shape[0] {
		clear(p.out[y*p.stride:][:4*p.core.Shape[1]])
	}
	if vec.Max(ids) == 0 {
		return nil
	}
	defer p.release()
	v = v.Crop(p.read)
	photo, err := v.Image(ctx)
	if err != nil {
		return err
	}
	defer photo.Release()
	object := p.buffer(len(ids))
	vec.Clamp(object, ids, 0, 1)
	for i, valid := range photo.Valid {
		if !valid {
			object[i] = 0
		}
	}
	e := edge{object: p.extended(object)}
	for c, plane := range swatch.RGB(&photo.Field) {
		e.bands[c] = p.extended(plane)
	}
	if vec.Min(object) == 0 {
		belief, err := p.belief(ctx, v, photo.Valid)
		if err != nil {
			return err
		}
		e.bands[beliefBand] = p.extended(belief)
		e.measure(p)
	}
	for y := range p.core.Shape[0] {
		row, start := p.out[y*p.stride:], (y+p.margin())*p.width()+p.margin()
		for x := range p.core.Shape[1] {
			*(*[4]uint8)(row[4*x:]) = e.pixel(start + x)
		}
	}
	return nil
}

// belief returns the network's probability of the ground, or zeros if it has none.
func (p *patch) belief(ctx context.Context, v input.View, valid []bool) ([]float32, error) {
	belief := p.buffer(p.read.Shape.Pixels())
	ground, known := v.Meaning.Number(0)
	if !known || v.Meaning.Kind == field.Labels {
		clear(belief)
		return belief, nil
	}
	scores, err := v.Scores(ctx, valid)
	if err != nil {
		return nil, err
	}
	defer scores.Release()
	probs, block := scores.Probabilities(), p.buffer(scores.Labels*field.BlockSize)
	for b := range vec.Blocks(len(belief)) {
		probs.ReadBlock(block, b)
		copy(belief[b*field.BlockSize:], vec.Row(block, ground))
	}
	return belief, nil
}

// extended returns a plane that was read, with its rim repeated where the picture ends.
func (p *patch) extended(read []float32) []float32 {
	height, width, inner := p.core.Shape[0]+2*p.margin(), p.width(), window.In(p.core, p.read).Origin
	above, left, readWidth := p.margin()-inner[0], p.margin()-inner[1], p.read.Shape[1]
	plane := p.buffer(height * width)
	for y := range height {
		from, to := read[min(max(y-above, 0), p.read.Shape[0]-1)*readWidth:][:readWidth], plane[y*width:][:width]
		copy(to[left:], from)
		for x := range left {
			to[x] = from[0]
		}
		for x := left + readWidth; x < width; x++ {
			to[x] = from[readWidth-1]
		}
	}
	return plane
}

// blurred returns the local means of a plane, which hold further than radius from its sides.
func (p *patch) blurred(plane []float32, radius int) []float32 {
	for _, step := range []int{1, p.width()} {
		sums, n := p.buffer(len(plane)), len(plane)-2*radius*step
		clear(sums)
		for k := range 2*radius + 1 {
			vec.Axpy(sums[radius*step:][:n], tap(k-radius, radius), plane[k*step:][:n])
		}
		plane = sums
	}
	return plane
}

// tap is a raised cosine, whose taps sum to 1.
func tap(offset, radius int) float32 {
	return float32((1 + math.Cos(math.Pi*float64(offset)/float64(radius+1))) / float64(2*radius+2))
}

func (p *patch) buffer(n int) []float32 {
	p.pooled = append(p.pooled, pool.Get[float32](n))
	return p.pooled[len(p.pooled)-1]
}

func (p *patch) release() {
	for _, buffer := range p.pooled {
		pool.Put(buffer)
	}
}
