package metric_test

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

func Example() {
	truth := []field.Label{0, 0, 1, 1, 255}
	prediction := []field.Label{0, 1, 1, 1, 2}
	counts, err := metric.Count(prediction, truth, 255)
	if err != nil {
		panic(err)
	}
	fmt.Printf("IoU of label 1: %.3f\n", counts.Class(1).IoU())
	fmt.Printf("mIoU: %.3f\n", metric.DatasetMIoU([]metric.Counts{counts}))
	// Output:
	// IoU of label 1: 0.667
	// mIoU: 0.583
}

func TestMeans(t *testing.T) {
	var images []metric.Counts
	for _, image := range [][2][]field.Label{
		{{0, 0, 1, 2}, {0, 0, 1, 1}}, // label 2 is predicted but never true
		{{0, 0, 0, 0}, {0, 0, 0, 1}},
		{{1, 1}, {255, metric.Void}},
	} {
		counts, err := metric.Count(image[0], image[1], 255)
		if err != nil {
			t.Fatal(err)
		}
		images = append(images, counts)
	}
	for name, score := range map[string][2]float64{
		"dataset mIoU": {metric.DatasetMIoU(images), (5.0/6 + 1.0/3) / 2},
		"image mIoU":   {metric.ImageMIoU(images), ((1+0.5+0)/3 + (0.75+0)/2) / 2},
		"dataset Dice": {metric.DatasetDice(images), (10.0/11 + 0.5) / 2},
		"image Dice":   {metric.ImageDice(images), ((1+2.0/3+0)/3 + (6.0/7+0)/2) / 2},
		"accuracy":     {metric.Sum(images).Accuracy(), 6.0 / 8},
	} {
		if !(math.Abs(score[0]-score[1]) < 1e-12) {
			t.Errorf("%s = %v, want %v", name, score[0], score[1])
		}
	}
	if score := metric.DatasetMIoU(nil); !math.IsNaN(score) {
		t.Errorf("no images score %v, want NaN", score)
	}
}

func TestBoundaryWidth(t *testing.T) {
	if usual, tiny := metric.BoundaryWidth(field.Shape{375, 500}), metric.BoundaryWidth(field.Shape{2, 2}); usual != 12 || tiny != 1 {
		t.Errorf("the widths are %d and %d, want 12 and 1", usual, tiny)
	}
}

func TestLengthsMustAgree(t *testing.T) {
	one, two := make([]field.Label, 1), make([]field.Label, 2)
	if _, err := metric.Count(one, two, 255); err == nil {
		t.Error("Count accepted unequal lengths")
	}
	if _, err := metric.CountBoundary(one, one, field.Shape{2}, 255, 1); err == nil {
		t.Error("CountBoundary accepted a wrong shape")
	}
}

func TestBoundaryOfAVolume(t *testing.T) {
	shape := field.Shape{5, 6, 7}
	labels := make([]field.Label, shape.Pixels())
	counts, err := metric.CountBoundary(labels, labels, shape, 255, 2)
	if shell := float64(5*6*7 - 1*2*3); err != nil || counts[0] != (metric.Class{Correct: shell, Predicted: shell, True: shell}) {
		t.Errorf("got %v and the error %v", counts, err)
	}
}

// inBand looks at every neighbour of a pixel.
func inBand(labels, truth []field.Label, height, width, y, x, reach int) bool {
	for v := y - reach; v <= y+reach; v++ {
		for u := x - reach; u <= x+reach; u++ {
			if v < 0 || v >= height || u < 0 || u >= width || truth[v*width+u] == 3 || labels[v*width+u] != labels[y*width+x] {
				return true
			}
		}
	}
	return false
}

func TestBoundaryMatchesItsDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		height, width := rapid.IntRange(2, 20).Draw(t, "height"), rapid.IntRange(2, 20).Draw(t, "width")
		reach := rapid.IntRange(1, 3).Draw(t, "reach")
		patches := func() []field.Label {
			colours := rapid.SliceOfN(rapid.Uint16Range(0, 3), 9, 9).Draw(t, "patches")
			size := rapid.IntRange(7, 12).Draw(t, "size")
			labels := make([]field.Label, height*width)
			for i := range labels {
				labels[i] = colours[i/width/size*3+i%width/size]
			}
			return labels
		}
		prediction, truth := patches(), patches()
		var want [4]metric.Class
		for i := range truth {
			if truth[i] == 3 {
				continue
			}
			predicted := inBand(prediction, truth, height, width, i/width, i%width, reach)
			actual := inBand(truth, truth, height, width, i/width, i%width, reach)
			if predicted {
				want[prediction[i]].Predicted++
			}
			if actual {
				want[truth[i]].True++
			}
			if predicted && actual && prediction[i] == truth[i] {
				want[truth[i]].Correct++
			}
		}
		got, err := metric.CountBoundary(prediction, truth, field.Shape{height, width}, 3, reach)
		if err != nil {
			t.Fatal(err)
		}
		for k := range want {
			if got.Class(k) != want[k] {
				t.Fatalf("label %d: got %+v, want %+v", k, got.Class(k), want[k])
			}
		}
	})
}
