package crfine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
)

// A row of pixels with an edge after the fourth, and a network that puts the
// object's border two pixels too far left.
var (
	pixels  = []uint8{10, 12, 11, 10, 200, 203, 201, 202}
	sigmoid = []float32{0.1, 0.1, 0.6, 0.6, 0.9, 0.9, 0.9, 0.9}
)

func ExampleRefine() {
	in := crfine.Input{Image: field.FromSlice(pixels, 1, 8), Scores: field.FromSlice(sigmoid, 1, 8)}
	params, err := crfine.Preset("deeplab")
	if err != nil {
		log.Fatal(err)
	}
	params.SpatialWeight = 1
	result, err := crfine.Refine(context.Background(), in, params, crfine.Outputs{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Meaning.Kind, result.Labels, result.Changed)
	// Output: probs [0 0 0 0 1 1 1 1] 2
}

func ExamplePrepare() {
	prepared := crfine.Prepare(crfine.Input{Image: field.FromSlice(pixels, 1, 8)})
	defer prepared.Close()
	params, err := crfine.Preset("mask")
	if err != nil {
		log.Fatal(err)
	}
	for _, mask := range [][]uint8{{3, 3, 3, 8, 8, 8, 8, 8}, {5, 255, 255, 255, 255, 255, 255, 6}} {
		result, err := prepared.Refine(context.Background(), field.FromSlice(mask, 1, 8), nil, params, crfine.Outputs{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Labels)
	}
	// Output:
	// [3 3 3 3 8 8 8 8]
	// [5 5 5 5 6 6 6 6]
}

func ExampleParseTOML() {
	params, err := crfine.ParseTOML([]byte("version = 1\npreset = 'deeplab'\niterations = 5"))
	if err != nil {
		log.Fatal(err)
	}
	if err := params.Set("bilateral_sigma", "20,40"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(params.Iterations, params.BilateralSigma, params.BilateralWeight)
	// Output: 5 [20 40] 4
}
