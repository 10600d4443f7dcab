package superpixel_test

import (
	"context"
	"fmt"
	"log"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/superpixel"
)

func ExampleMap_Graph() {
	ctx, shape := context.Background(), field.Shape{4, 8}
	image, energies := field.New(shape, 1), field.New(shape, 2)
	for i := range shape.Pixels() {
		if i%8 >= 5 { // a bright object on the right
			image.Data[i] = 200
		}
		if energies.Plane(1)[i] = 1; i%8 >= 6 { // which the scores cover in part
			energies.Plane(1)[i] = -1
		}
	}
	m, err := superpixel.New(ctx, image, superpixel.Options{Count: 2})
	if err != nil {
		log.Fatal(err)
	}
	g, err := m.Graph(energies, 0.1)
	if err != nil {
		log.Fatal(err)
	}
	model, err := graph.New(g)
	if err != nil {
		log.Fatal(err)
	}
	labels, err := model.MAP(ctx)
	fmt.Println(m.Paint(labels)[:8], err)
	// Output: [0 0 0 0 0 1 1 1] <nil>
}
