package field

import (
	"fmt"
	"testing"
)

func TestMatchFindsTheAxes(t *testing.T) {
	photo := Shape{375, 500, 3}
	for _, c := range []struct {
		image, scores Shape
		options       Options
		want          string // bands, grid, channels, coarse
	}{
		{photo, Shape{21, 375, 500}, Options{}, "3 (375, 500) 21 (375, 500)"},
		{photo, Shape{375, 500, 21}, Options{}, "3 (375, 500) 21 (375, 500)"},
		{photo, Shape{1, 21, 375, 500}, Options{}, "3 (375, 500) 21 (375, 500)"},
		{photo, Shape{1, 375, 500, 21}, Options{}, "3 (375, 500) 21 (375, 500)"},
		{photo, Shape{375, 500, 3}, Options{}, "3 (375, 500) 3 (375, 500)"},
		{photo, Shape{1, 375, 500, 3}, Options{}, "3 (375, 500) 3 (375, 500)"},
		{photo, Shape{375, 500}, Options{}, "3 (375, 500) 1 (375, 500)"},
		{photo, Shape{1, 375, 500}, Options{}, "3 (375, 500) 1 (375, 500)"},
		{photo, Shape{1, 1, 375, 500}, Options{}, "3 (375, 500) 1 (375, 500)"},
		{photo, Shape{375, 500, 1}, Options{}, "3 (375, 500) 1 (375, 500)"},
		{photo, Shape{21, 47, 63}, Options{}, "3 (375, 500) 21 (47, 63)"},
		{photo, Shape{47, 63, 21}, Options{}, "3 (375, 500) 21 (47, 63)"},
		{photo, Shape{47, 63, 2}, Options{}, "3 (375, 500) 2 (47, 63)"},
		{photo, Shape{21, 46, 62}, Options{}, "3 (375, 500) 21 (46, 62)"},
		{photo, Shape{150, 128, 128}, Options{}, "3 (375, 500) 150 (128, 128)"},
		{photo, Shape{19, 64, 128}, Options{}, "3 (375, 500) 19 (64, 128)"},
		{photo, Shape{21, 513, 513}, Options{}, "3 (375, 500) 21 (513, 513)"},
		{photo, Shape{1024, 1024, 2}, Options{}, "3 (375, 500) 2 (1024, 1024)"},
		{photo, Shape{1, 500, 500}, Options{}, "3 (375, 500) 1 (500, 500)"},
		{photo, Shape{21, 333, 500}, Options{}, "3 (375, 500) 21 (333, 500)"},
		{Shape{212, 320, 3}, Shape{320, 320}, Options{}, "3 (212, 320) 1 (320, 320)"},
		{Shape{333, 500, 3}, Shape{21, 42, 63}, Options{}, "3 (333, 500) 21 (42, 63)"},
		{Shape{500, 500, 3}, Shape{21, 63, 63}, Options{}, "3 (500, 500) 21 (63, 63)"},
		{Shape{500, 335, 3}, Shape{21, 63, 42}, Options{}, "3 (500, 335) 21 (63, 42)"},
		{Shape{224, 224, 3}, Shape{14, 14, 20}, Options{}, "3 (224, 224) 20 (14, 14)"},
		{Shape{1, 3, 375, 500}, Shape{1, 21, 47, 63}, Options{}, "3 (375, 500) 21 (47, 63)"},
		{Shape{3, 375, 500}, Shape{3, 375, 500}, Options{}, "3 (375, 500) 3 (375, 500)"},
		{Shape{375, 500}, Shape{2, 375, 500}, Options{}, "1 (375, 500) 2 (375, 500)"},
		{Shape{375, 500, 16}, Shape{5, 375, 500}, Options{}, "16 (375, 500) 5 (375, 500)"},
		{Shape{8, 375, 500}, Shape{5, 47, 63}, Options{}, "8 (375, 500) 5 (47, 63)"},
		{Shape{1, 1, 3}, Shape{4, 1, 1}, Options{}, "3 (1, 1) 4 (1, 1)"},
		{Shape{1, 1, 3}, Shape{3, 1, 1}, Options{}, "3 (1, 1) 3 (1, 1)"},
		{Shape{1, 1, 3}, Shape{1, 1, 1}, Options{}, "3 (1, 1) 1 (1, 1)"},
		{Shape{1, 9, 3}, Shape{2, 1, 9}, Options{}, "3 (1, 9) 2 (1, 9)"},
		{Shape{9, 1, 3}, Shape{2, 9, 1}, Options{}, "3 (9, 1) 2 (9, 1)"},
		{Shape{1, 9}, Shape{1, 1, 9}, Options{}, "1 (1, 9) 1 (1, 9)"},
		{Shape{21, 21, 3}, Shape{21, 21, 21}, Options{LabelAxis: "last"}, "3 (21, 21) 21 (21, 21)"},
		{Shape{30, 40, 50}, Shape{30, 40, 50}, Options{}, "1 (30, 40, 50) 1 (30, 40, 50)"},
		{Shape{30, 40, 50}, Shape{4, 15, 20, 25}, Options{}, "1 (30, 40, 50) 4 (15, 20, 25)"},
		{Shape{30, 40, 50}, Shape{4, 30, 20, 25}, Options{}, "1 (30, 40, 50) 4 (30, 20, 25)"},
		{Shape{6, 192, 256, 3}, Shape{21, 6, 48, 64}, Options{}, "3 (6, 192, 256) 21 (6, 48, 64)"},
		{Shape{3, 40, 50}, Shape{2, 3, 40, 50}, Options{}, "1 (3, 40, 50) 2 (3, 40, 50)"},
		{Shape{3, 40, 50}, Shape{3, 40, 50}, Options{Volume: true}, "1 (3, 40, 50) 1 (3, 40, 50)"},
		{Shape{30, 40, 50, 4}, Shape{1, 2, 30, 40, 50}, Options{}, "4 (30, 40, 50) 2 (30, 40, 50)"},
		{Shape{12, 40, 50}, Shape{12, 40, 50}, Options{BandAxis: "none"}, "1 (12, 40, 50) 1 (12, 40, 50)"},
		{Shape{12, 40, 50}, Shape{12, 40, 50}, Options{Kind: Labels}, "1 (12, 40, 50) 1 (12, 40, 50)"},
	} {
		l, err := Match(c.image, c.scores, c.options)
		if got := fmt.Sprint(l.Bands, " ", l.Grid, " ", l.Channels, " ", l.Coarse); err != nil || got != c.want {
			t.Errorf("%v with %v: got %s, %v; want %s", c.image, c.scores, got, err, c.want)
		}
	}
}

func TestMatchNamesWhatIsWrong(t *testing.T) {
	photo := Shape{375, 500, 3}
	for _, c := range []struct {
		image, scores Shape
		want          string
	}{
		{photo, Shape{21, 500, 375}, "(21, 500, 375) do not fit an image of shape (375, 500, 3); are height and width swapped?"},
		{photo, Shape{500, 375, 21}, "swapped"},
		{photo, Shape{500, 375}, "swapped"},
		{photo, Shape{21, 63, 47}, "swapped"},
		{Shape{333, 500, 3}, Shape{21, 63, 42}, "swapped"},
		{Shape{480, 500, 3}, Shape{21, 63, 60}, "swapped"},
		{Shape{48, 64, 3}, Shape{4, 64, 48}, "swapped"},
		{Shape{30, 40, 50}, Shape{2, 50, 40, 30}, "another order"},
		{photo, Shape{21, 1000, 750}, "swapped"},
		{photo, Shape{2, 21, 375, 500}, "one image's scores"},
		{Shape{21, 21, 3}, Shape{21, 21, 21}, "--label-axis"},
		{photo, Shape{21, 28, 28}, "--label-axis"},
		{Shape{12, 40, 50}, Shape{12, 40, 50}, "--band-axis"},
		{Shape{40, 50, 17}, Shape{2, 40, 50}, "16 bands"},
		{Shape{9}, Shape{2, 9}, "cannot be read"},
		{Shape{2, 3, 3}, Shape{70000, 2, 3}, "the limit is 65536"},
	} {
		t.Run(fmt.Sprint(c.image, c.scores), func(t *testing.T) {
			_, err := Match(c.image, c.scores, Options{})
			wantBadInput(t, err, c.want)
		})
	}
}

// A network's output must be made out for any photo, or else be refused: never misread.
func TestMatchNeverMisreadsAStride(t *testing.T) {
	refused, all := 0, 0
	for height := 100; height <= 520; height += 7 {
		for width := 100; width <= 520; width += 11 {
			for _, stride := range []int{4, 8, 16} {
				for _, labels := range []int{2, 21, 150} {
					h, w := (height+stride-1)/stride, (width+stride-1)/stride
					for _, scores := range []Shape{{labels, h, w}, {h, w, labels}, {labels, height / stride, width / stride}} {
						l, err := Match([]int{height, width, 3}, scores, Options{})
						if all++; err != nil {
							refused++
						} else if l.Channels != labels {
							t.Fatalf("%v on %d×%d has %d labels", scores, height, width, l.Channels)
						}
					}
				}
			}
		}
	}
	if refused*200 > all {
		t.Errorf("%d of %d were refused", refused, all)
	}
}
