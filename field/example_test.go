package field_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine/field"
)

func ExampleMatch() {
	layout, err := field.Match([]int{375, 500, 3}, []int{1, 47, 63, 21}, field.Options{})
	fmt.Println(layout.Grid, layout.Channels, layout.Coarse, err)

	_, err = field.Match([]int{375, 500, 3}, []int{21, 500, 375}, field.Options{})
	fmt.Println(err)
	// Output:
	// (375, 500) 21 (47, 63) <nil>
	// scores of shape (21, 500, 375) do not fit an image of shape (375, 500, 3); are height and width swapped?
}

func ExampleReadScores() {
	mask := field.FromSlice([]uint8{0, 15, 255}, 1, 3)
	scores, err := field.ReadScores(context.Background(), mask, field.Options{Confidence: 0.9})
	if err != nil {
		log.Fatal(err)
	}
	defer scores.Release()
	block := make([]float32, scores.Labels*field.BlockSize)
	scores.Probabilities().ReadBlock(block, 0)
	fmt.Printf("%s %v %.1f\n", scores.Kind, scores.IDs, block[:3])
	// Output: labels [0 15] [0.9 0.1 0.5]
}
