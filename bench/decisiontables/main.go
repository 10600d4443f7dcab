// Command decisiontables prints the accuracy tables of docs/decisions.md and
// docs/experiments.md.
//
//	go run ./bench/decisiontables [-every N] [-preset NAME] rules|dense|superpixels VOC
//
// VOC is a folder with images/*.jpg, logits/*.npy and truth/*.png.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/learn"
)

// validation is how every setting in the tables is chosen.
var validation = learn.Validation{Folds: 10, Repeats: 5, Seed: 1}

// photos is a dataset, with the CRF to run on it.
type photos struct {
	folder string
	names  []string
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
	p := photos{folder: args[1]}
	if p.params, err = crfine.Preset(preset); err != nil {
		return err
	}
	p.params.Threads = 1 // the photos run side by side
	all, err := filepath.Glob(filepath.Join(p.folder, "images", "*.jpg"))
	if err != nil || all == nil {
		return fmt.Errorf("%s has no images/*.jpg", p.folder)
	}
	for i := 0; i < len(all); i += every {
		p.names = append(p.names, strings.TrimSuffix(filepath.Base(all[i]), ".jpg"))
	}
	fmt.Printf("%d photos\n\n", len(p.names))
	return tables[args[0]](p, ctx)
}

func (p photos) problem(ctx context.Context, i int) (*example, *crfine.Problem, error) {
	example, err := p.read(ctx, i)
	if err != nil {
		return nil, nil, err
	}
	problem, err := crfine.NewProblem(ctx, example.Input, example.Adapt(p.params))
	return example, problem, err
}

type example struct {
	*files.Case
	Name  string
	Truth []field.Label
}

func (p photos) read(ctx context.Context, i int) (e *example, err error) {
	e = &example{Name: p.names[i]}
	path := func(folder, extension string) string { return filepath.Join(p.folder, folder, e.Name+extension) }
	if e.Case, err = files.Load(ctx, path("images", ".jpg"), path("logits", ".npy")); err != nil {
		return nil, err
	}
	e.Truth, _, err = formats.Masks{Ignore: 255}.ReadOn(ctx, path("truth", ".png"), e.Style, e.Name)
	return e, err
}
