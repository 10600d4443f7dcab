// Command decisiontables prints the accuracy tables of docs/decisions.md.
//
//	go run ./bench/decisiontables [-every N] [-preset NAME] rules|dense|superpixels VOC
//
// VOC is a folder with images/, logits/ and truth/.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/internal/batch"
	"github.com/crfine/crfine/learn"
)

// validation is how every setting in the tables is chosen.
var validation = learn.Validation{Folds: 10, Repeats: 5, Seed: 1}

// photos is a dataset, with the CRF to run on it.
type photos struct {
	*batch.Dataset
	params crfine.Params
}

func main() {
	every := flag.Int("every", 1, "use only every `N`th photo")
	preset := flag.String("preset", "deeplab", "`name` of the dense CRF")
	flag.Parse()
	if err := run(context.Background(), *preset, max(*every, 1), flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, preset string, every int, args []string) (err error) {
	tables := map[string]func(photos, context.Context) error{"rules": photos.rules, "dense": photos.dense, "superpixels": photos.superpixels}
	if len(args) != 2 || tables[args[0]] == nil {
		return errors.New("expected rules, dense or superpixels, and then the folder of photos")
	}
	var p photos
	if p.params, err = crfine.Preset(preset); err != nil {
		return err
	}
	p.params.Threads = 1 // the photos run side by side
	folders := []string{filepath.Join(args[1], "images"), filepath.Join(args[1], "logits"), filepath.Join(args[1], "truth")}
	if p.Dataset, err = (batch.Reading{}).OpenDataset(ctx, folders, p.params, os.Stderr); err != nil {
		return err
	}
	all := p.Sets
	p.Sets = nil
	for i := 0; i < len(all); i += every {
		p.Sets = append(p.Sets, all[i])
	}
	fmt.Printf("%d photos\n\n", len(p.Sets))
	return tables[args[0]](p, ctx)
}

func (p photos) problem(ctx context.Context, i int) (*batch.Example, *crfine.Problem, error) {
	example, err := p.Example(ctx, i)
	if err != nil {
		return nil, nil, err
	}
	problem, err := crfine.NewProblem(ctx, example.Input, example.Adapt(p.params))
	return example, problem, err
}
