package graphfile

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/crfine/crfine/decide"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/metric"
)

func full() *File {
	return &File{
		Graph: graph.Graph{
			Labels: 2, Unary: []float32{0, 1, 1, 0, 0.5, 0}, Edges: [][2]int32{{0, 1}, {2, 1}}, Weights: []float32{0.25, 2},
			Pairwise: []float32{0, 1, 2, 0}, Areas: []float32{3, 2, 1},
		},
		TruthCounts: []float32{2, 0, 0, 1, 0, 1},
		Superpixels: []int32{0, 0, 1, 0, 2, 1}, Shape: field.Shape{2, 3},
		Candidates: [][][]field.Label{{{0, 1, 1}, {1, 1, 1}}, {{0, 1, 1}, {0, 0, 0}}}, Lambdas: []float64{0.1, 0.3},
	}
}

func TestFilesComeBackWhole(t *testing.T) {
	bare := &File{Graph: graph.Graph{Labels: 3, Unary: []float32{1, 2, 3}, Edges: [][2]int32{}}}
	for _, want := range []*File{full(), bare} {
		path := filepath.Join(t.TempDir(), "graph.npz")
		if err := fileio.Write(path, func(d *fileio.Draft) error { return Encode(t.Context(), d, want) }); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(t.Context(), path); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

// testdata/version1.npz is full(), as the first release wrote it.
func TestVersion1StaysReadable(t *testing.T) {
	if got, err := Read(t.Context(), "testdata/version1.npz"); err != nil || !reflect.DeepEqual(got, full()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFaultsInArraysAreNamed(t *testing.T) {
	numbers := func(shape []int, values ...float64) field.Array { return field.FromSlice(values, shape...) }
	for _, test := range []struct {
		name  string
		array field.Array
		want  string
	}{
		{"version", numbers([]int{1}, 2), "upgrade crfine"},
		{"unary", field.Array{}, "a graph needs unary, edges and weights"},
		{"unary", numbers([]int{6}, 0, 0, 0, 0, 0, 0), "unary has shape (6"},
		{"unary", numbers([]int{1 << 25, 2}), "the limit is 16777216"},
		{"edges", numbers([]int{2, 2}, 1, 2, 3, 2), "edges holds 3; expected rows of unary from 0 to 2"},
		{"edges", numbers([]int{2, 2}, 0, 1, 1.5, 2), "edges holds 1.5"},
		{"edges", numbers([]int{2, 3}, 0, 1, 2, 1, 2, 0), "expected edges × 2"},
		{"weights", numbers([]int{3}, 1, 1, 1), "one for each edge"},
		{"pairwise", numbers([]int{1, 4}, 0, 1, 1, 0), "labels × labels"},
		{"superpixels", numbers([]int{1, 2}, 0, -1), "superpixels holds -1"},
		{"truth_counts", numbers([]int{3, 2}, 2, 2, 0, 1, 0, 1), "more than its area of 3"},
		{"truth_counts", numbers([]int{3, 2}, -1, 2, 0, 1, 0, 1), "holds -1 at node 0"},
		{"candidates", numbers([]int{2, 1, 3}, 0, 0, 0, 0, 2, 0), "candidates holds 2"},
		{"candidate_lambdas", field.Array{}, "to tell them apart"},
		{"candidate_lambdas", numbers([]int{2}, 0.1, 0.1), "different positive numbers"},
	} {
		arrays := full().arrays()
		if arrays[test.name] = test.array; test.array.Shape == nil {
			delete(arrays, test.name)
		}
		if _, err := Decode(t.Context(), arrays); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.name, err, test.want)
		}
	}
}

func TestAreasFollowFromSuperpixels(t *testing.T) {
	arrays := full().arrays()
	delete(arrays, "areas")
	if got, err := Decode(t.Context(), arrays); err != nil || !reflect.DeepEqual(got, full()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestVoidIsLeftOutOrIsBackground(t *testing.T) {
	labels := []field.Label{0, 1, 0}
	for background, want := range map[bool]metric.Counts{
		false: {{Correct: 2, Predicted: 3, True: 2}, {Correct: 1, Predicted: 1, True: 2}},
		true:  {{Correct: 3, Predicted: 4, True: 4}, {Correct: 1, Predicted: 2, True: 2}},
	} {
		if got := full().Count(labels, background); !reflect.DeepEqual(got, want) {
			t.Errorf("void as background %v: got %v, want %v", background, got, want)
		}
	}
}

func TestOnlyAStoredRunSuppliesMAP(t *testing.T) {
	f := full()
	f.Candidates, f.Lambdas = [][][]field.Label{{{1, 0, 0}}}, []float64{0.1}
	check := func(s Settings, want ...field.Label) {
		t.Helper()
		o, err := f.Options(s)
		if err != nil {
			t.Fatal(err)
		}
		if p, err := f.Predict(t.Context(), o); err != nil || !reflect.DeepEqual(p.Labels, want) {
			t.Errorf("%+v: got %+v, %v; want %v", s, p, err, want)
		}
	}
	check(Settings{Predictor: "map"}, 1, 0, 0)
	check(Settings{Predictor: "map", Recompute: true}, 0, 1, 1)
	f.Lambdas = nil
	check(Settings{Predictor: "map"}, 0, 1, 1)
	check(Settings{Predictor: "delta-enum"}, 1, 0, 0)
}

// FuzzDecode gives one array other contents and another shape. Whatever is
// accepted must be safe to predict on and to score.
func FuzzDecode(f *testing.F) {
	stored, err := os.ReadFile("testdata/version1.npz")
	if err != nil {
		f.Fatal(err)
	}
	archive, err := npy.OpenArchive(bytes.NewReader(stored), int64(len(stored)))
	if err != nil {
		f.Fatal(err)
	}
	names := archive.Names()
	for i := range names {
		f.Add(uint8(i), []byte{3, 2}, []byte{0, 1, 1, 0, 0, 1})
		f.Add(uint8(i), []byte{}, []byte{1})
		f.Add(uint8(i), []byte{0}, []byte{})
	}
	f.Fuzz(func(t *testing.T, which uint8, shape, data []byte) {
		arrays, array := full().arrays(), field.Array{DType: field.Int8, Data: data}
		for _, extent := range shape {
			array.Shape = append(array.Shape, int(extent))
		}
		arrays[names[int(which)%len(names)]] = array
		file, err := Decode(t.Context(), arrays)
		if err != nil {
			return
		}
		p, err := file.Predict(t.Context(), decide.Options{Predictor: "c3rf-greedy", Radius: 0.5, Given: file.Given(0.1)})
		if err != nil {
			t.Fatal(err)
		}
		file.Count(p.Labels, true)
		file.Paint(p.Labels)
	})
}
