package crfine

import (
	"cmp"
	"context"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/superpixel"
)

// DefaultSmoothness is the weight of the edges that [NewSuperpixelCRF] makes.
const DefaultSmoothness = 2

// SuperpixelOptions configures [NewSuperpixelCRF]. The zero value of every field asks for the default.
type SuperpixelOptions struct {
	// Superpixels is about how many to divide the image into. The default is 2000.
	Superpixels int `json:"superpixels"`
	// Compactness makes them squarer as it rises. The default is 10.
	Compactness float64 `json:"compactness"`
	// Smoothness is the weight of the edges.
	Smoothness *float64 `json:"smoothness"`
}

// Validate reports the first option that is out of range.
func (o SuperpixelOptions) Validate() error {
	switch smoothness := o.smoothness(); {
	case o.Superpixels < 0 || o.Superpixels > maxSuperpixels:
		return badSetting("superpixels is %d; expected 1 to %d", o.Superpixels, maxSuperpixels)
	case !(o.Compactness >= 0 && o.Compactness <= 1000):
		return badSetting("compactness is %g; expected a number above 0, up to 1000", o.Compactness)
	case !(smoothness >= 0 && smoothness <= 100):
		return badSetting("smoothness is %g; expected 0 to 100", smoothness)
	}
	return nil
}

func (o SuperpixelOptions) smoothness() float64 {
	return *cmp.Or(o.Smoothness, new(float64(DefaultSmoothness)))
}

// SuperpixelCRF is a sparse CRF with a node for each superpixel of an image.
type SuperpixelCRF struct {
	Graph *graph.Graph
	Map   *superpixel.Map
	// Meaning says how the scores were understood. For hard labels, label k of
	// the graph is id Meaning.IDs[k].
	Meaning field.Meaning
}

// NewSuperpixelCRF divides a 2-D image into superpixels, pools its scores, and
// joins neighbours by contrast-sensitive Potts edges. Of p it uses only the
// settings that say how to read the input, and the threads.
func NewSuperpixelCRF(ctx context.Context, in Input, p Params, o SuperpixelOptions) (crf *SuperpixelCRF, err error) {
	defer fault.Recover(&err)
	if err := o.Validate(); err != nil {
		return nil, err
	}
	reading := twoKernels(1, 0, 1, 1, 0)
	reading.Options, reading.ResourceParams = p.Options, p.ResourceParams
	plan, err := Inspect(ctx, in, reading)
	if err != nil {
		return nil, err
	}
	if grid := plan.Layout.Grid; len(grid) != 2 || grid.Pixels() > maxSegmentPixels {
		return nil, badInput("the image has shape %v; superpixels need a 2-D image of at most %d pixels", grid, maxSegmentPixels)
	}
	v, err := plan.view(in, plan.Layout.Grid.All())
	if err != nil {
		return nil, err
	}
	pr, err := plan.problem(ctx, v, plan.job(0, Outputs{}), nil)
	if err != nil {
		return nil, err
	}
	defer pr.Close()
	crf = &SuperpixelCRF{Meaning: plan.Meaning}
	if crf.Map, err = superpixel.New(ctx, &pr.Image.Field, superpixel.Options{Count: o.Superpixels, Compactness: o.Compactness, Threads: p.Threads}); err != nil {
		return nil, err
	}
	if crf.Graph, err = crf.Map.Graph(pr.Scores, o.smoothness()); err != nil {
		return nil, err
	}
	return crf, nil
}

// TruthCounts returns, at node*labels+k, how many of a node's pixels have label
// k in a true mask. Pixels with the value void are not counted.
func (c *SuperpixelCRF) TruthCounts(truth []field.Label, void field.Label) ([]float32, error) {
	if len(truth) != len(c.Map.Of) {
		return nil, badInput("the truth has %d pixels; expected the image's %d", len(truth), len(c.Map.Of))
	}
	counts := make([]float32, len(c.Graph.Unary))
	for i, id := range truth {
		if id == void {
			continue
		}
		k, known := c.Meaning.Number(id)
		if !known {
			return nil, badInput("the truth has label %d, which the scores' %d labels lack; set ignore if it marks void pixels, or classes for hard labels", id, c.Graph.Labels)
		}
		counts[int(c.Map.Of[i])*c.Graph.Labels+k]++
	}
	return counts, nil
}
