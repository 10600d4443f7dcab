package batch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/occurring"
	"github.com/crfine/crfine/internal/swatch"
	"github.com/crfine/crfine/metric"
)

// Tally holds the counts of a dataset.
type Tally struct {
	*paired
	// Regions and Boundaries are summed over the images: of all pixels, and of those near boundaries.
	Regions, Boundaries metric.Counts
	// Images holds, for each image, only the classes that occur in it, so that memory
	// follows their number and not the highest id. Their ids are in labels.
	Images    []metric.Counts
	labels    [][]int
	confusion confusion
	// channelPixels counts the pixels of all masks that were scored, if each channel has one.
	channelPixels float64

	mutex sync.Mutex
}

func newTally(pairing *paired) *Tally {
	n := len(pairing.Sets)
	return &Tally{paired: pairing, Images: make([]metric.Counts, n), labels: make([][]int, n), confusion: confusion{}}
}

// add counts one image. A boundary width of 0 is the customary one.
func (t *Tally) add(image int, predicted, actual []field.Label, shape field.Shape, width int) error {
	boundaries, err := metric.CountBoundary(predicted, actual, shape, metric.Void, cmp.Or(width, metric.BoundaryWidth(shape)))
	if err != nil {
		return err
	}
	var regions metric.Counts
	meetings := confusionOf(predicted, actual)
	for m, o := range meetings {
		regions.Add(m.predicted, m.id, float64(o.pixels))
	}
	t.merge(image, regions, boundaries, meetings, 0)
	return nil
}

// addChannels is add for an image that has a mask for each channel.
func (t *Tally) addChannels(image int, predicted, actual []field.Label, shape field.Shape, width int) error {
	var pixels float64
	regions, err := occurring.CountChannels(predicted, actual, shape.Pixels(), func(predicted, actual []field.Label) (metric.Counts, error) {
		counts, err := metric.Count(predicted, actual, metric.Void)
		pixels += counts.Class(0).True + counts.Class(1).True
		return counts, err
	})
	if err != nil {
		return err
	}
	boundaries, err := occurring.CountChannels(predicted, actual, shape.Pixels(), func(predicted, actual []field.Label) (metric.Counts, error) {
		return metric.CountBoundary(predicted, actual, shape, metric.Void, cmp.Or(width, metric.BoundaryWidth(shape)))
	})
	t.merge(image, regions, boundaries, nil, pixels)
	return err
}

// accuracy returns the share of pixels that are right, in all the masks of their channels if they have several.
func (t *Tally) accuracy() float64 {
	if t.channelPixels == 0 {
		return t.Regions.Accuracy()
	}
	wrong := 0.0
	for _, class := range t.Regions {
		wrong += class.Predicted + class.True - 2*class.Correct
	}
	return 1 - wrong/t.channelPixels
}

func (t *Tally) merge(image int, regions, boundaries metric.Counts, meetings confusion, channelPixels float64) {
	own := occurring.In(regions)
	t.Images[image], t.labels[image] = own.Classes, own.Labels
	// The counts are whole numbers, so their order does not change the sums.
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.Regions.Merge(regions)
	t.Boundaries.Merge(boundaries)
	t.confusion.merge(meetings)
	t.channelPixels += channelPixels
}

// checkPalettes catches masks whose palettes were renumbered file by file, as
// PNG optimisers and Pillow's convert("P") do, which leaves only colours meaningful.
func (t *Tally) checkPalettes(palettes [][2]swatch.Palette) error {
	type use struct{ id, set int }
	for operand := range 2 {
		first := map[[3]uint8]use{}
		for i, counts := range t.Images {
			palette := palettes[i][operand]
			for at, class := range counts {
				id := t.labels[i][at]
				if id >= len(palette) || pick(operand == 0, class.Predicted, class.True) == 0 {
					continue
				}
				earlier, seen := first[palette[id]]
				if !seen {
					first[palette[id]] = use{id, i}
				} else if earlier.id != id && palettes[earlier.set][operand].Color(uint16(id)) != palette[id] {
					return fmt.Errorf("the colour %v is id %d in %s and id %d in %s, so their palettes were reordered; pass --palette voc or --palette SOME_PALETTE.png to read them by colour",
						palette[id], earlier.id, t.Sets[earlier.set].Paths[operand], id, t.Sets[i].Paths[operand])
				}
			}
		}
	}
	return nil
}

// checkLabels catches predictions and truth that number their classes differently.
func (t *Tally) checkLabels(truth formats.Masks, messages io.Writer) error {
	var predicted, actual []int
	shared := false
	for k, class := range t.Regions {
		if class.Predicted > 0 {
			predicted = append(predicted, k)
		}
		if class.True > 0 {
			actual = append(actual, k)
		}
		shared = shared || k > 0 && class.Predicted > 0 && class.True > 0
	}
	if len(actual) == 0 {
		return errors.New("every pixel of the truth is void, so there is nothing to score; set --ignore to the void value")
	}
	topPredicted, topActual := slices.Max(append(predicted, 0)), slices.Max(actual)
	found := fmt.Sprintf("the predictions have the labels %v and the truth has %v", predicted[:min(12, len(predicted))], actual[:min(12, len(actual))])
	const manyLevels, highLevel = 32, 100
	misnumbered := t.confusion.check(truth)
	switch {
	case topPredicted == 1 && topActual >= highLevel && (!shared || len(actual) > manyLevels):
		return fmt.Errorf("%s, which look like grey levels; threshold the truth to 0 and 1, with 255 for void", found)
	case topActual == 1 && topPredicted >= highLevel && (!shared || len(predicted) > manyLevels):
		return fmt.Errorf("%s; the predictions look like probabilities, so threshold or refine them first", found)
	case misnumbered != nil:
		return misnumbered
	case topPredicted > 0 && topActual > 0 && !shared:
		fmt.Fprintf(messages, "%s; do they number their classes alike? If not, pass --truth-map\n", found)
	}
	return truth.Suits(topPredicted)
}
