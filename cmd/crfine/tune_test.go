package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/crfine/crfine/internal/fileio"
)

// writeChequers fills three folders with blank photos whose masks, given as both
// scores and truth, change at every pixel. Smoothing them can only hurt.
func writeChequers(t *testing.T, root string) (folders []string) {
	for _, name := range []string{"images", "scores", "truth"} {
		folders = append(folders, filepath.Join(root, name))
		for i := range 3 {
			picture := image.NewGray(image.Rect(0, 0, 13, 11))
			for j := range picture.Pix {
				if name != "images" {
					picture.Pix[j] = uint8(255 * ((i + j) % 2))
				}
			}
			var file bytes.Buffer
			if err := png.Encode(&file, picture); err != nil {
				t.Fatal(err)
			}
			if err := fileio.WriteBytes(filepath.Join(root, name, fmt.Sprint(i, ".png")), file.Bytes()); err != nil {
				t.Fatal(err)
			}
		}
	}
	return folders
}

func TestTuneWritesAFileThatRefineReads(t *testing.T) {
	root := t.TempDir()
	folders, config, masks := writeChequers(t, root), filepath.Join(root, "tuned.toml"), filepath.Join(root, "masks")
	call := func(want int, args ...string) []byte {
		t.Helper()
		var stdout, stderr bytes.Buffer
		if got := run(t.Context(), args, &stdout, &stderr); got != want {
			t.Fatalf("%v ended with %d, want %d: %s", args, got, want, &stderr)
		}
		return stdout.Bytes()
	}
	tune := append([]string{"tune"}, folders...)
	var report map[string]any
	if err := json.Unmarshal(call(0, append(tune, "-o", config, "--metric", "dice", "--json")...), &report); err != nil {
		t.Fatal(err)
	}
	if report["baseline"] != 100.0 || report["cross_validated"] != 100.0 || report["uses_crf"] != false {
		t.Errorf("got %v, want a perfect score and no CRF", report)
	}
	if text, _ := os.ReadFile(config); !strings.Contains(string(text), "# No CRF is recommended") {
		t.Errorf("the file lacks the summary:\n%s", text)
	}
	call(0, "refine", folders[0], folders[1], "-o", masks, "--config", config)
	if err := json.Unmarshal(call(0, "eval", masks, folders[2], "--json"), &report); err != nil || report["dataset_miou"] != 100.0 {
		t.Errorf("the tuned masks score %v, with %v", report["dataset_miou"], err)
	}
	call(2, tune...)
	call(2, append(tune, "-o", config, "--fit", "weights", "--solver", "fw")...)
}
