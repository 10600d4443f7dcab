package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"strings"
	"testing"

	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
)

func (w workspace) picture(path string) image.Image {
	w.Helper()
	picture, err := png.Decode(bytes.NewReader(w.read(path)))
	w.check(err)
	return picture
}

func TestACutoutAndGreyProbabilities(t *testing.T) {
	w := newWorkspace(t)
	w.writeScene(0, "a.png", "a.npy")
	w.expect(0, "refine a.png a.npy -o m.png --cutout c.png --probs p.png --preset deeplab --iterations 1")
	if c := w.picture("c.png"); c.At(16, 12) != (color.NRGBA{230, 200, 120, 255}) || c.At(39, 29) != (color.NRGBA{}) {
		t.Errorf("the disc is %v and the ground %v", c.At(16, 12), c.At(39, 29))
	}
	w.expect(0, "refine a.png a.npy -o m.png --probs p.npy --preset deeplab --iterations 1")
	levels := w.picture("p.png").(*image.Gray).Pix
	for i, p := range w.values("p.npy")[len(levels):] {
		if math.Abs(255*float64(p)-float64(levels[i])) > 0.501 {
			t.Fatalf("pixel %d has the level %d for %g", i, levels[i], p)
		}
	}
	w.expect(2, "refine a.png a.npy -o m.png --cutout a.png", "also an input")
	w.expect(2, "refine a.png a.npy -o m.png --cutout c.jpg", ".png")
	w.expect(2, "refine a.png a.npy -o m.png --format json", ".json")
}

func TestTilesLeaveNoSeamInAnyOutput(t *testing.T) {
	w, s := newWorkspace(t), newDiscScene(0, 700, 900)
	w.writePNG("a.png", s.photo())
	w.check(formats.WriteArray("a.npy", s.logits()))
	const line = "refine a.png a.npy -o OUT/m.json --cutout OUT/c.png --overlay OUT/o.png --probs OUT/p.png --preset deeplab --bilateral-sigma 5 --iterations 0"
	for folder, memory := range map[string]string{"whole": "1GiB", "tiles": "64MiB"} {
		summary := w.object(strings.ReplaceAll(line, "OUT", folder) + " --memory " + memory)
		if (summary["tiled"] == 1.0) != (folder == "tiles") {
			t.Fatalf("%s: the summary is %v", folder, summary)
		}
	}
	whole, tiles := w.tree("whole"), w.tree("tiles")
	for name, contents := range tiles {
		if contents != whole[name] {
			t.Errorf("%s differs in tiles, or was left behind", name)
		}
	}
	w.write("names.txt", []byte("ground\ndisc\n"))
	w.expect(0, strings.ReplaceAll(line, "OUT", "named")+" --names names.txt")
	if string(w.read("named/o.png")) == whole["o.png"] {
		t.Error("the legend lacks the names")
	}
}

func TestFoldersGetEveryOutputAndKeepOthersFiles(t *testing.T) {
	w := newWorkspace(t)
	w.writeScene(0, "images/a.png", "scores/a.npy")
	const line = "refine images scores -o masks --cutout cut --probs soft --probs-format png --preset deeplab"
	photo := w.read("images/a.png")
	for theirs, contents := range map[string][]byte{"masks/a.json": []byte("[1]"), "cut/a.png": photo, "soft/a.png": photo} {
		w.write(theirs, contents)
		w.expect(2, line+" --format json", theirs, "--force")
		w.expect(0, line+" --format json --force", "1 done")
		w.expect(0, line+" --format json", "1 up to date")
	}
	w.expect(0, line, "1 done")
	w.picture("masks/a.png")
	w.expect(0, line+" --format json --candidates 2", "1 done")
	if !bytes.Contains(w.read("masks.candidates/a.01.json"), []byte("segmentation")) {
		t.Error("the candidates are not run lengths")
	}
}

func TestABlackAndWhiteMaskIsReadAsIds(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	w.expect(0, "refine a.png a.npy -o m.png --preset deeplab")
	w.expect(0, "refine a.png m.png -o again.png --preset mask")
	w.wantMask("again.png", s.truth)
	w.writeMask("voc.png", s.shape, swatch.VOC, s.truth...)
	for _, line := range []string{"eval m.png voc.png", "eval voc.png again.png", "eval m.png voc.png --palette voc"} {
		if score := w.object(line)["dataset_miou"]; score != 100.0 {
			t.Errorf("%s gives %v", line, score)
		}
	}
}

func TestTheSummaryHasTheSettingsInForce(t *testing.T) {
	w := newWorkspace(t)
	w.writeScene(0, "images/a.png", "scores/a.npy")
	for range 2 { // the second run reads them from the record
		settings, _ := w.object("refine images scores -o masks --iterations 2")["settings"].(map[string]any)
		if weight, found := settings["spatial_weight"].(float64); settings["iterations"] != 2.0 || !found || weight < 0 {
			t.Errorf("the settings are %v", settings)
		}
	}
}
