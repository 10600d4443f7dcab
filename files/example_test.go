package files_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/files"
)

func Example() {
	ctx := context.Background()
	photo, err := files.Load(ctx, "../cmd/crfine/sample/astronaut.jpg", "../cmd/crfine/sample/astronaut.npy")
	if err != nil {
		log.Fatal(err)
	}
	result, err := crfine.Refine(ctx, photo.Input, photo.Adapt(crfine.Default()), crfine.Outputs{})
	if err != nil {
		log.Fatal(err)
	}
	folder, err := os.MkdirTemp("", "masks")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "astronaut.png")
	if err := photo.WriteMask(path, result); err != nil {
		log.Fatal(err)
	}

	ids, shape, err := files.ReadMask(ctx, path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(shape[0], shape[1], slices.Equal(ids, result.Labels))
	// Output: 512 512 true
}
