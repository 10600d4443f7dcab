package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/graph"
	"github.com/crfine/crfine/internal/formats/graphfile"
)

// writeGraph writes a chain of 12 nodes of 2 pixels, whose second half has the last label.
func (w workspace) writeGraph(path string, seed uint64, labels int, noise float32) {
	r := rand.New(rand.NewPCG(seed, 0))
	f := &graphfile.File{Graph: graph.Graph{Labels: labels}, Shape: field.Shape{2, 12}, Superpixels: make([]int32, 24)}
	for i := range int32(12) {
		unary, truth := slices.Repeat([]float32{1}, labels), make([]float32, labels)
		label := int(i) / 6 * (labels - 1)
		unary[label], truth[label] = noise*r.Float32(), 2
		f.Unary, f.TruthCounts, f.Areas = append(f.Unary, unary...), append(f.TruthCounts, truth...), append(f.Areas, 2)
		if f.Superpixels[i], f.Superpixels[12+i] = i, i; i > 0 {
			f.Edges, f.Weights = append(f.Edges, [2]int32{i - 1, i}), append(f.Weights, 0.1)
		}
	}
	w.check(files.WriteGraph(w.Context(), path, f))
}

func TestPredictWritesLabelsOrAMask(t *testing.T) {
	w := newWorkspace(t)
	w.writeGraph("g.npz", 0, 3, 0)
	want := []field.Label{0, 0, 0, 0, 0, 0, 2, 2, 2, 2, 2, 2}
	result := w.object("predict g.npz -o mask.png --predictor c3rf-greedy --radius 0.2 --temperature 0.1 --candidates 3")
	w.wantMask("mask.png", slices.Concat(want, want))
	if len(result["candidates"].([]any)) != 3 || result["chosen"] != 0.0 || float32(result["energy"].(float64)) != 0.1 {
		t.Errorf("got %v", result)
	}
	w.expect(0, "predict g.npz -o labels.npy --predictor map")
	if got := w.values("labels.npy"); len(got) != 12 || got[5] != 0 || got[6] != 2 {
		t.Errorf("got %v", got)
	}
	w.expect(2, "predict g.npz -o g.npz", ".npy or .png")
	w.expect(2, "predict g.npz -o y.npy --radius 5", "share of the nodes")
	w.expect(2, "predict g.npz -o y.npy --temperature 0", "positive")
	w.expect(2, "predict g.npz -o y.npy --object-only", "needs 2 labels")
	w.expect(1, "predict absent.npz -o y.npy", "absent.npz")
}

func TestGraphWorkPastTheBudgetIsRefused(t *testing.T) {
	w := newWorkspace(t)
	w.writeGraph("graphs/a.npz", 0, 100, 0)
	zeros := make([]float32, 100<<12)
	w.check(files.WriteGraph(w.Context(), "graphs/b.npz", &graphfile.File{Graph: graph.Graph{Labels: 100, Unary: zeros}, TruthCounts: zeros}))
	w.expect(0, "predict graphs/b.npz -o y.npy --predictor map --memory 40MiB")
	w.expect(1, "predict graphs/b.npz -o y.npy --predictor c3rf-enum --memory 40MiB", "not enough memory", "4096 nodes")
	w.expect(1, "compare predictors graphs -o report --memory 60MiB", "not enough memory", "b.npz")
}

func TestComparePredictorsWritesAPageAndJSON(t *testing.T) {
	w := newWorkspace(t)
	for labels, scoring := range map[int]string{2: "object-iou", 3: "dataset-miou"} {
		for seed := range uint64(3) {
			w.writeGraph(fmt.Sprintf("%d/%d.npz", labels, seed), seed, labels, 1.5)
		}
		result := w.object(fmt.Sprintf("compare predictors %d -o report --candidates 4 --radius 0,0.2", labels))
		predictors := result["predictors"].(map[string]any)
		baseline := predictors["map"].(map[string]any)["score"].(float64)
		if len(predictors) != 7 || result["scoring"] != scoring || baseline < 30 || baseline >= 100 || result["oracle"].(float64) < baseline {
			t.Errorf("got %v", result)
		}
		if page := string(w.read("report/predictors.html")); !strings.Contains(page, "c3rf-greedy") || strings.Count(page, "<img") != 2 {
			t.Error("the page lacks the table or its two plots")
		}
	}
	if table := w.expect(0, "compare predictors 2 -o report --predictors crf-greedy --metric dice"); !strings.Contains(table, "object-dice") || strings.Contains(table, "enum") {
		t.Errorf("got\n%s", table)
	}
	w.expect(2, "compare predictors 2 -o report --predictors best", "unknown predictor")
	w.expect(2, "compare predictors 2 -o report --folds 1", "2 or more folds")
	w.expect(1, "compare predictors 2/0.npz -o report", "crfine predict")
	w.writeGraph("2/other.npz", 0, 3, 1)
	w.write("2/torn.npz", w.read("2/0.npz")[:100])
	w.expect(1, "compare predictors 2 -o report", "other.npz: it has 3 labels", "torn.npz", "2 of 5")
}
