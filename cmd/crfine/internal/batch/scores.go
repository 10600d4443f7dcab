package batch

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/crfine/crfine/metric"
)

// Percent is a fraction that is shown in percent, or as missing if it is NaN.
type Percent float64

func (s Percent) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(s)) {
		return []byte("null"), nil
	}
	return json.Marshal(100 * float64(s))
}

func (s Percent) String() string {
	if math.IsNaN(float64(s)) {
		return "-"
	}
	return fmt.Sprintf("%.2f", 100*float64(s))
}

// Scores is what `crfine eval` prints.
type Scores struct {
	Images        int     `json:"images"`
	DatasetMIoU   Percent `json:"dataset_miou"`
	ImageMIoU     Percent `json:"image_miou"`
	Dice          Percent `json:"dice"`
	ImageDice     Percent `json:"image_dice"`
	PixelAccuracy Percent `json:"pixel_accuracy"`
	BoundaryIoU   Percent `json:"boundary_iou"`

	// These are indexed by label, and NaN for a label that is not in the truth.
	ClassIoU         []Percent `json:"class_iou"`
	ClassDice        []Percent `json:"class_dice"`
	ClassBoundaryIoU []Percent `json:"class_boundary_iou"`
	ClassPixels      []int64   `json:"class_pixels"`

	MIoUByImage map[string]Percent `json:"miou_by_image"`
	Unpaired    []string           `json:"unpaired"`
}

// Scores turns the counts into scores.
func (t *Tally) Scores() Scores {
	regions, boundaries := t.Regions, t.Boundaries
	s := Scores{
		Images:      len(t.Sets),
		DatasetMIoU: Percent(metric.DatasetMIoU([]metric.Counts{regions})), ImageMIoU: Percent(metric.ImageMIoU(t.Images)),
		Dice: Percent(metric.DatasetDice([]metric.Counts{regions})), ImageDice: Percent(metric.ImageDice(t.Images)),
		PixelAccuracy: Percent(t.accuracy()), BoundaryIoU: Percent(metric.DatasetMIoU([]metric.Counts{boundaries})),
		MIoUByImage: map[string]Percent{}, Unpaired: append([]string{}, t.Unpaired...),
	}
	for k, class := range regions {
		boundary := boundaries.Class(k)
		if class.True == 0 {
			class, boundary = metric.Class{}, metric.Class{}
		}
		s.ClassIoU, s.ClassDice = append(s.ClassIoU, Percent(class.IoU())), append(s.ClassDice, Percent(class.Dice()))
		s.ClassBoundaryIoU, s.ClassPixels = append(s.ClassBoundaryIoU, Percent(boundary.IoU())), append(s.ClassPixels, int64(class.True))
	}
	for i, set := range t.Sets {
		s.MIoUByImage[JSONName(set.Name)] = Percent(metric.ImageMIoU(t.Images[i : i+1]))
	}
	return s
}

// Print writes the scores as tables.
func (s Scores) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "label\tIoU\tDice\tboundary IoU\ttrue pixels\t\n")
	for k, pixels := range s.ClassPixels {
		if pixels > 0 {
			fmt.Fprintf(table, "%d\t%v\t%v\t%v\t%d\t\n", k, s.ClassIoU[k], s.ClassDice[k], s.ClassBoundaryIoU[k], pixels)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, `
images          %6d
dataset mIoU    %6v
image mIoU      %6v
dataset Dice    %6v
image Dice      %6v
pixel accuracy  %6v
boundary IoU    %6v
`, s.Images, s.DatasetMIoU, s.ImageMIoU, s.Dice, s.ImageDice, s.PixelAccuracy, s.BoundaryIoU)
	return err
}
