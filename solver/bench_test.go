package solver_test

import (
	"bytes"
	"flag"
	"image/jpeg"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/solver"
)

var (
	vocFolder   = flag.String("voc", "", "folder with images/STEM.jpg and logits/STEM.npy, for the benchmarks")
	benchPreset = flag.String("preset", "frank-wolfe", "kernels of the benchmarks")
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// photos returns the CRFs of a few evenly spaced photos.
func photos(b *testing.B, count int) (problems []*crfine.Problem) {
	paths := must(filepath.Glob(filepath.Join(*vocFolder, "images", "*.jpg")))
	if len(paths) == 0 {
		b.Skip("needs -voc FOLDER")
	}
	for i := range count {
		path := paths[i*len(paths)/count]
		picture := must(jpeg.Decode(bytes.NewReader(must(os.ReadFile(path)))))
		logits := must(files.ReadArray(filepath.Join(*vocFolder, "logits", strings.TrimSuffix(filepath.Base(path), "jpg")+"npy"), ""))
		input := crfine.Input{Image: field.FromImage(picture), Scores: logits}
		problems = append(problems, must(crfine.NewProblem(b.Context(), input, must(crfine.Preset(*benchPreset)))))
	}
	return problems
}

// BenchmarkProduct reports each solver's time per product with P over ten
// iterations, and its ratio to mean field's, which is run in turn with it.
func BenchmarkProduct(b *testing.B) {
	const iterations = 10
	problems := photos(b, 6)
	// These make products before, or beyond, one for each iteration.
	products := map[solver.Method]float64{solver.ADMM: iterations, solver.ConvexFW: 2}
	run := func(b *testing.B, name string, o solver.Options) {
		b.Run(name, func(b *testing.B) {
			var own, meanField time.Duration
			timed := func(p *crfine.Problem, o solver.Options) time.Duration {
				o.Iterations, o.Labels = iterations, make([]field.Label, p.Scores.Shape.Pixels())
				start := time.Now()
				mustSolve(b, p.Model, p.Scores, o)
				return time.Since(start)
			}
			for b.Loop() {
				for _, p := range problems {
					timed(p, o) // brings the lattices into cache for both
					meanField += timed(p, solver.Options{KeepLabels: o.KeepLabels})
					own += timed(p, o) + timed(p, o)
					meanField += timed(p, solver.Options{KeepLabels: o.KeepLabels})
				}
			}
			count := iterations + products[o.Method]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(own.Seconds()*1000/count/float64(2*b.N*len(problems)), "ms/product")
			b.ReportMetric(own.Seconds()/count/(meanField.Seconds()/iterations), "×mf")
		})
	}
	for name, keep := range map[string]bool{"pruned": false, "all-labels": true} {
		b.Run(name, func(b *testing.B) {
			for _, method := range solver.Methods() {
				run(b, string(method), solver.Options{Method: method, KeepLabels: keep})
			}
			// A concave model needs no root finder in cccp, unless it is told otherwise.
			run(b, "cccp-stiff", solver.Options{Method: solver.CCCP, Curvature: 2, KeepLabels: keep})
			run(b, "mf-damped", solver.Options{Step: 0.5, KeepLabels: keep})
		})
	}
}
