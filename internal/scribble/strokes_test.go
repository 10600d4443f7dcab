package scribble

import (
	"slices"
	"testing"

	"github.com/crfine/crfine/field"
)

// FuzzReadStrokes checks that whatever is accepted can be segmented, and keeps its strokes.
func FuzzReadStrokes(f *testing.F) {
	f.Add([]byte{1, 0, 0, 0, 0, 2}, uint8(0), uint8(2))
	f.Add([]byte{255, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 0, 0, 255}, uint8(3), uint8(1))
	f.Add([]byte{0, 9, 9, 9, 9, 200, 0, 9, 9, 9, 9, 0, 255, 9, 9, 9, 9, 0}, uint8(2), uint8(2))
	f.Fuzz(func(t *testing.T, data []byte, channelCode, widthCode uint8) {
		channels, width := 1+int(channelCode%4), 1+int(widthCode%16)
		height := min(len(data)/channels/width, 16)
		if height == 0 {
			return
		}
		strokes, err := ReadStrokes(t.Context(), field.FromSlice(data[:channels*height*width], channels, height, width), 1)
		if err != nil {
			return
		}
		image := field.New(field.Shape{height, width}, 1)
		for i := range image.Data {
			image.Data[i] = float32(i * 37 % 256)
		}
		masks, err := Segment(t.Context(), image, strokes, Options{Superpixels: 9, Smoothness: 3, Candidates: 2, Alternatives: true})
		if err != nil {
			t.Fatal(err)
		}
		for _, mask := range masks {
			for i, k := range strokes.Marks {
				if k != Unmarked && mask.Labels[i] != strokes.IDs[k] || !slices.Contains(strokes.IDs, mask.Labels[i]) {
					t.Fatalf("pixel %d is marked %d and labelled %d", i, k, mask.Labels[i])
				}
			}
		}
	})
}
