package graph_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/graph"
)

var graphs = flag.String("graphs", "", "folder of graph files for the benchmarks")

// BenchmarkBall times one ball around the MAP of each of up to 12 graphs, and
// reports the median.
func BenchmarkBall(b *testing.B) {
	paths, _ := filepath.Glob(filepath.Join(*graphs, "*.npz"))
	if *graphs == "" || len(paths) == 0 {
		b.Skip("needs -graphs FOLDER")
	}
	var models []*graph.Model
	for i := range min(len(paths), 12) {
		file, err := files.ReadGraph(b.Context(), paths[i*len(paths)/min(len(paths), 12)])
		if err != nil {
			b.Fatal(err)
		}
		model, _ := graph.New(&file.Graph) // Read has validated it
		models = append(models, model)
	}
	for _, temperature := range []float64{0.1, 1, 10, 1000} {
		for _, share := range []float64{0.01, 0.1, 0.5} {
			b.Run(fmt.Sprintf("T=%v/R=%v", temperature, share), func(b *testing.B) {
				var times []time.Duration
				var sweeps, converged float64
				for b.Loop() {
					for _, model := range models {
						center, _ := model.MAP(b.Context())
						start := time.Now()
						beliefs, err := model.Ball(b.Context(), center, int(share*float64(len(center))), graph.Propagation{Temperature: temperature})
						if err != nil {
							b.Fatal(err)
						}
						times, sweeps = append(times, time.Since(start)), sweeps+float64(beliefs.Sweeps)
						if beliefs.Converged {
							converged++
						}
					}
				}
				slices.Sort(times)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1000*times[len(times)/2].Seconds(), "median-ms")
				b.ReportMetric(sweeps/float64(len(times)), "sweeps")
				b.ReportMetric(converged/float64(len(times)), "converged")
			})
		}
	}
}
