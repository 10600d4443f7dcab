package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
)

func TestCompareSolversReportsOnTheFilesThatItCanRead(t *testing.T) {
	dir := t.TempDir()
	arrays := map[string]field.Array{
		"images": field.FromSlice([]uint8{9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9}, 3, 5),
		"scores": field.FromSlice([]float32{3, 3, 3, 3, 3, 3, 3, -0.5, 3, 3, 3, 3, 3, 3, 3}, 3, 5),
		"truth":  field.FromSlice([]uint8{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 3, 5),
	}
	for folder, array := range arrays {
		for _, name := range []string{"good.npy", "broken.npy"} {
			if err := formats.WriteArray(filepath.Join(dir, folder, name), array); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Chdir(dir)
	compare := func(flags ...string) (status int, stdout []byte, stderr string) {
		var out, messages bytes.Buffer
		status = run(t.Context(), append([]string{"compare", "solvers", "images", "scores", "truth", "-o", "out"}, flags...), &out, &messages)
		return status, out.Bytes(), messages.String()
	}
	if status, stdout, stderr := compare("--solvers", "mf,l2fw"); status != 0 || !bytes.Contains(stdout, []byte("\nl2fw ")) {
		t.Errorf("status %d: %s%s", status, stdout, stderr)
	}
	for _, flags := range [][]string{{"--solvers", "sgd"}, {"--lambdas", "x"}, {"--samples", "-1"}, {"--lambda", "1"}} {
		if status, _, stderr := compare(flags...); status != exitWrongCall {
			t.Errorf("%v: status %d: %s", flags, status, stderr)
		}
	}

	if err := os.Truncate(filepath.Join("scores", "broken.npy"), 20); err != nil {
		t.Fatal(err)
	}
	status, stdout, stderr := compare("--json", "--iterations", "2")
	if status != exitFailure || !strings.Contains(stderr, "broken.npy") {
		t.Errorf("status %d: %s", status, stderr)
	}
	var results struct {
		Images  int
		Solvers map[string]struct {
			Energy []float64 `json:"discrete_energy"`
			MIoU   float64   `json:"dataset_miou"`
		}
	}
	if err := json.Unmarshal(stdout, &results); err != nil {
		t.Fatal(err)
	}
	if mf := results.Solvers["mf"]; results.Images != 1 || len(mf.Energy) != 3 || mf.Energy[2] >= mf.Energy[0] || mf.MIoU != 100 {
		t.Errorf("results are %+v", results)
	}
	if saved, _ := os.ReadFile(filepath.Join("out", "solvers.json")); !bytes.Equal(saved, stdout) {
		t.Error("solvers.json differs from what was printed")
	}
}

func TestAWhiteMaskIsLabelOneOfItsTruth(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	w.writeMask("mask.png", s.shape, nil, recode[field.Label](s.truth, 0, 255)...)
	for _, object := range []field.Label{1, 255} {
		w.writeMask("truth.png", s.shape, nil, recode(s.truth, 0, object)...)
		network, _ := w.object("compare solvers a.png mask.png truth.png -o out --solvers mf")["network"].(map[string]any)
		if network["dataset_miou"] != 100.0 {
			t.Errorf("against a truth of 0 and %d, the mask scores %v", object, network)
		}
	}
}
