package graphfile

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/tiling"
)

func randomGrid(side, labels int) *File {
	r, f := rand.New(rand.NewPCG(1, 1)), &File{Graph: graph.Graph{Labels: labels}}
	for range side * side * labels {
		f.Unary = append(f.Unary, r.Float32())
	}
	for i := int32(side); i < int32(side*side); i++ {
		f.Edges, f.Weights = append(f.Edges, [2]int32{i, i - 1}, [2]int32{i, i - int32(side)}), append(f.Weights, 0.1, 0.1)
	}
	return f
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC() // one cycle leaves what the pools hold
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestSizesBoundWhatASessionHolds(t *testing.T) {
	for _, labels := range []int{2, 9} {
		f := randomGrid(70, labels)
		for _, predictor := range decide.Predictors() {
			o, err := f.Options(Settings{Predictor: string(predictor), Candidates: 4, Pool: 4, Threads: 1})
			if err != nil {
				t.Fatal(err)
			}
			pool.Trim()
			runtime.GC()
			before := liveBytes()
			model, _ := f.Model()
			session := decide.NewSession(model)
			_, err = session.Predict(t.Context(), o)
			held := liveBytes() - before
			runtime.KeepAlive(session)
			shared, perThread := sessionBytes(o, f.Nodes(), len(f.Edges), labels, 1)
			if bound := shared + perThread; err != nil || held > bound || held < bound/8 {
				t.Errorf("%s with %d labels holds %.0f bytes, and its bound is %.0f: %v", predictor, labels, held, bound, err)
			}
		}
	}
}

func TestFitLowersTheThreadsAndThenRefuses(t *testing.T) {
	f, path := randomGrid(100, 9), filepath.Join(t.TempDir(), "graph.npz")
	if err := fileio.Write(path, func(d *fileio.Draft) error { return Encode(t.Context(), d, f) }); err != nil {
		t.Fatal(err)
	}
	sizes, err := ReadSizes(path)
	if err != nil || sizes != SizesOf(f.arrays()) {
		t.Fatalf("the headers give %+v, %v", sizes, err)
	}
	for memory, want := range map[tiling.Bytes]int{1 << 30: 8, 60 << 20: 2, 40 << 20: 0} {
		s := Settings{Predictor: "c3rf-enum", Threads: 8, Memory: memory}
		if err := sizes.Fit(&s); errors.Is(err, tiling.ErrMemory) != (want == 0) || err == nil && s.Threads != want {
			t.Errorf("%v gives %d threads and the error %v; want %d", memory, s.Threads, err, want)
		}
	}
}
