package scribble

import (
	"context"
	"errors"
	"slices"

	"github.com/crfine/crfine/dense"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
	"github.com/crfine/crfine/internal/pipeline"
	"github.com/crfine/crfine/internal/tiling"
	"github.com/crfine/crfine/solver"
)

// The dense CRF along the edge. Widths in space are in superpixels, so they
// follow the size of the image.
const (
	edgeSigma      = 1.0
	edgeColorSigma = 5.0 // CIELAB
	edgeWeight     = 6.0
	// edgeTrust is what a pixel pays to leave the label of its superpixel, and
	// edgeColorWeight how much its own colour counts against that.
	edgeTrust       = 1.0
	edgeColorWeight = 0.5
	edgeIterations  = 5
	edgeFeatures    = 5 // position and colour
)

// refineEdge paints a labelling of the regions, and lets the pixels of those
// on a border between labels choose again in a fully connected CRF. Only they
// are in it, so the work grows with the length of the border.
func (s *scene) refineEdge(ctx context.Context, regions []field.Label) ([]field.Label, error) {
	labels := s.Paint(regions)
	// allowed says, at region*labels+k, whether a region on a border has or touches label k.
	allowed, onBorder := make([]bool, len(regions)*s.labels), make([]bool, len(regions))
	for _, b := range s.Borders {
		if ka, kb := int(regions[b.A]), int(regions[b.B]); ka != kb {
			for _, i := range [2]int{int(b.A), int(b.B)} {
				onBorder[i], allowed[i*s.labels+ka], allowed[i*s.labels+kb] = true, true, true
			}
		}
	}
	var band []int32
	for i, region := range s.Of {
		if k := s.marks[i]; k != Unmarked {
			labels[i] = k
		}
		if onBorder[region] {
			band = append(band, int32(i))
		}
	}
	if len(band) == 0 {
		return labels, nil
	}
	return labels, edgeUnary{s, band, labels, allowed}.relabel(ctx)
}

// The edge's CRF may take edgeBytes for each pixel of the image, and leastEdgeBytes at any rate.
const edgeBytes, leastEdgeBytes = 112, 8 << 20

// relabel solves the band's CRF, and paints its labels. A band that takes more than
// its share of memory, as one through noise does, is solved in halves.
func (u edgeUnary) relabel(ctx context.Context) error {
	perPixel, _ := tiling.KernelFootprint(edgeFeatures, u.labels)
	room := max(edgeBytes*len(u.Of), leastEdgeBytes) - len(u.band)*(int(perPixel)+4*edgeFeatures+5*u.labels)
	err := dense.ErrTooManyVertices
	if room > 0 {
		err = u.solve(ctx, int64(room))
	}
	if !errors.Is(err, dense.ErrTooManyVertices) || len(u.band) == 1 {
		return err
	}
	for half := range slices.Chunk(u.band, (len(u.band)+1)/2) {
		pool.Trim()
		if err := (edgeUnary{u.scene, half, u.painted, u.allowed}).relabel(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (u edgeUnary) solve(ctx context.Context, vertexBytes int64) error {
	s, band := u.scene, u.band
	features := field.New(field.Shape{len(band)}, edgeFeatures)
	width, perPixel := int32(s.Shape[1]), float32(1/(edgeSigma*s.Width()))
	for j, i := range band {
		features.Data[j], features.Data[len(band)+j] = float32(i/width)*perPixel, float32(i%width)*perPixel
		for c, v := range s.Colors[i] {
			features.Data[(2+c)*len(band)+j] = v / edgeColorSigma
		}
	}
	crf, chosen := pipeline.CRF{Unary: u}, make([]field.Label, len(band))
	defer crf.Close()
	if err := crf.Build(ctx, pipeline.Limits{Threads: s.Threads, Vertices: vertexBytes}, pipeline.Term{Name: "the edge", Features: dense.Points(features), Compatibility: dense.Potts(edgeWeight)}); err != nil {
		return err
	}
	if _, err := crf.Solve(ctx, pipeline.Request{Solver: solver.Options{Iterations: edgeIterations, Labels: chosen, Threads: s.Threads}}); err != nil {
		return err
	}
	for j, i := range band {
		u.painted[i] = chosen[j]
	}
	return nil
}

// edgeUnary is the unary energy of the pixels in the band.
type edgeUnary struct {
	*scene
	band    []int32
	painted []field.Label
	allowed []bool
}

func (u edgeUnary) Size() (pixels, channels int) { return len(u.band), u.labels }

func (u edgeUnary) ReadBlock(dst []float32, block int) {
	clear(dst)
	start, end := vec.BlockRange(block, len(u.band))
	for j, i := range u.band[start:end] {
		allowed := u.allowed[int(u.Of[i])*u.labels:][:u.labels]
		for k, color := range u.colorEnergies[int(u.palette.binOf[i])*u.labels:][:u.labels] {
			energy := edgeColorWeight * color
			switch {
			case k == int(u.painted[i]):
			case u.marks[i] != Unmarked || !allowed[k]:
				energy = field.Impossible
			default:
				energy += edgeTrust
			}
			dst[k*field.BlockSize+j] = energy
		}
	}
}
