package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// released returns a workspace with a copy of the files that a commit wrote.
func released(t *testing.T, commit string) workspace {
	folder, _ := filepath.Abs(filepath.Join("../../testdata/released", commit))
	w := newWorkspace(t)
	w.check(os.CopyFS(".", os.DirFS(folder)))
	return w
}

func TestTheFilesOf13c3948GiveTheirMasks(t *testing.T) {
	w := released(t, "13c3948")
	for config, mask := range map[string]string{"tuned.toml": "batch/masks/a.png", "layer.toml": "layer-mask.png"} {
		w.expect(0, "refine batch/images/a.png batch/scores/a.npy -o got.png --config "+config)
		want, _ := w.mask(mask)
		w.wantMask("got.png", want)
	}
	w.expect(0, "predict graph.npz -o got.npy")
	if !bytes.Equal(w.read("got.npy"), w.read("graph-labels.npy")) {
		t.Error("the graph gets other labels")
	}
}

func TestTheRecordsOf13c3948SayWhichFilesAreCrfines(t *testing.T) {
	w := released(t, "13c3948")
	want, _ := w.mask("batch/masks/a.png")
	const line = "refine batch/images batch/scores -o batch/masks "
	w.expect(0, line+"--iterations 1", "1 done")
	w.expect(0, line+"--config tuned.toml", "1 done")
	w.wantMask("batch/masks/a.png", want)
}
