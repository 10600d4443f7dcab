package crfine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

func ExampleDecide() {
	// A threshold of ½ would keep one pixel.
	probs := field.FromSlice([]float32{0.05, 0.4, 0.7, 0.45, 0.1}, 1, 5)
	decision, err := crfine.Decide(context.Background(), probs, crfine.DecideOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(decision.Labels)
	// Output: [0 1 1 1 0]
}

func ExampleSegment() {
	const size = 9
	photo, strokes := make([]uint8, size*size), make([]uint8, size*size)
	for y := 2; y < 7; y++ {
		copy(photo[y*size+3:], []uint8{220, 230, 210, 225})
	}
	strokes[0], strokes[4*size+4] = 1, 2 // a dot on the background, and one on the object
	s, err := crfine.Segment(context.Background(), field.FromSlice(photo, size, size), field.FromSlice(strokes, size, size), crfine.SegmentOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Labels[4*size : 5*size])
	// Output: [0 0 0 1 1 1 1 0 0]
}
