package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"image/color"
	"image/png"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
)

var blackAndWhite = swatch.Palette{{0, 0, 0}, {255, 255, 255}}

func TestRefineWritesEveryOutput(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	if out := w.expect(0, "refine a.png a.npy -o m.png --probs p.npy --overlay o.png --trace t.csv --bounds b.json --preset deeplab --iterations 3"); out != "" {
		t.Errorf("stdout has %q", out)
	}
	w.wantMask("m.png", s.truth)
	if !slices.Equal(w.palette("m.png"), blackAndWhite) {
		t.Error("the mask is not black and white")
	}
	probs, n := w.values("p.npy"), len(s.truth)
	for i, label := range s.truth {
		if probs[int(label)*n+i] < 0.5 || math.Abs(float64(probs[i]+probs[n+i]-1)) > 1e-5 {
			t.Fatalf("pixel %d, of label %d, has probabilities %g and %g", i, label, probs[i], probs[n+i])
		}
	}
	overlay, err := png.Decode(bytes.NewReader(w.read("o.png")))
	w.check(err)
	if ground, disc := overlay.At(39, 29), overlay.At(16, 12); ground != (color.RGBA{20, 40, 90, 255}) || disc != (color.RGBA{240, 127, 89, 255}) {
		t.Errorf("the overlay has the colours %v and %v", ground, disc)
	}
	if lines := bytes.Count(w.read("t.csv"), []byte("\n")); lines != 1+4 || !bytes.Contains(w.read("b.json"), []byte(`"iterations": 3`)) {
		t.Errorf("the trace has %d lines, and the bounds are %s", lines, w.read("b.json"))
	}
	w.expect(0, "refine a.png a.npy -o masks/ --preset deeplab")
	w.wantMask("masks/a.png", s.truth)
}

func TestFlagsOverrideTheConfig(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	w.write("off.toml", []byte("preset = 'deeplab'\nspatial_weight = 0\nbilateral_weight = 0\n"))
	w.expect(0, "refine a.png a.npy -o m.png --config off.toml")
	w.wantMask("m.png", s.noisy)
	w.expect(0, "refine a.png a.npy -o m.png --preset deeplab --iterations 0")
	w.wantMask("m.png", s.noisy)
	w.expect(0, "refine a.png a.npy -o m.png --config off.toml --bilateral-weight 4")
	w.wantMask("m.png", s.truth)
}

func TestScoresAsPicturesAndArchives(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	refine := func(arguments string, ground, disc field.Label, palette swatch.Palette) {
		t.Helper()
		w.expect(0, "refine a.png "+arguments+" -o m.png --preset mask")
		w.wantMask("m.png", recode(s.truth, ground, disc))
		if got := w.palette("m.png"); (got == nil) != (palette == nil) || !slices.Equal(got[:len(palette)], palette) {
			t.Errorf("%s: the palette is not the expected one", arguments)
		}
	}
	own := swatch.Palette{{9, 9, 0}, {1, 1, 1}, {2, 2, 2}, {0, 200, 9}}
	labels := recode[field.Label](s.noisy, 0, 3)
	labels[5] = 255
	w.writeMask("palette.png", s.shape, own, labels...)
	refine("palette.png", 0, 3, own)
	w.writeMask("white.png", s.shape, nil, recode[field.Label](s.noisy, 0, 255)...)
	refine("white.png", 0, 255, nil)
	w.writePNG("white-rgb.png", s.paint(s.noisy, color.NRGBA{A: 255}, color.NRGBA{255, 255, 255, 255}))
	refine("white-rgb.png", 0, 255, nil)
	w.writePNG("layer.png", s.paint(s.noisy, color.NRGBA{}, color.NRGBA{A: 255}))
	refine("layer.png", 0, 255, nil)
	if score := w.object("eval white.png layer.png")["dataset_miou"]; score != 100.0 {
		t.Errorf("a truth in alpha scores %v against itself", score)
	}
	w.check(formats.WriteArray("floats.npy", field.FromSlice(recode[float32](s.noisy, 0, 1), s.shape...)))
	refine("floats.npy", 0, 1, blackAndWhite)
	refine("floats.npy --kind labels", 0, 1, blackAndWhite)
	w.writeMask("wide.png", s.shape, nil, recode[field.Label](s.noisy, 7, 1000)...)
	refine("wide.png", 7, 1000, nil)
	w.writeMask("probs.png", s.shape, nil, recode[field.Label](s.noisy, 90, 170)...)
	refine("probs.png --kind probs", 0, 1, blackAndWhite)

	w.writePNG("colours.png", s.paint(s.noisy, color.NRGBA{A: 255}, color.NRGBA{0, 128, 0, 255}))
	w.expect(1, "refine a.png colours.png -o m.png", "RGB colour (0, 128, 0)", "--palette")
	refine("colours.png --palette voc", 0, 2, swatch.VOC)
	w.check(formats.WriteArray("several/out.npy", s.logits()))
	w.check(formats.WriteArray("several/aux.npy", field.FromSlice([]int32{1}, 1)))
	var several bytes.Buffer
	archive := zip.NewWriter(&several)
	w.check(errors.Join(archive.AddFS(os.DirFS("several")), archive.Close()))
	w.write("several.npz", several.Bytes())
	w.expect(1, "refine a.png several.npz -o m.png", "--key")
	refine("several.npz --key out", 0, 1, blackAndWhite)
	w.copyFixture("grey.jpg", "grey.jpg")
	w.expect(1, "refine grey.jpg grey.jpg -o m.png", "JPEG", "--kind probs")
	for _, scores := range []string{"several/out.npy", "floats.npy", "white.png"} {
		w.expect(1, "refine "+scores+" a.png -o m.png", "give the image first")
	}
}

func TestAGreyPictureOfRampsIsProbabilities(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	levels := recode[field.Label](s.noisy, 20, 170)
	for i := range levels {
		levels[i] += field.Label(i % 60)
	}
	w.writeMask("grey.png", s.shape, nil, levels...)
	w.expect(0, "refine a.png grey.png -o m.png", "reading: probabilities from 0 to 255")
}

func TestAlphaIsNotAColour(t *testing.T) {
	w := newWorkspace(t)
	photo := w.writeScene(0, "a.png", "a.npy").photo()
	for i := 3; i < len(photo.Pix); i += 4 {
		photo.Pix[i] = uint8(i * 37)
	}
	w.writePNG("alpha.png", photo)
	w.expect(0, "refine a.png a.npy -o m.png --probs opaque.npy")
	w.expect(0, "refine alpha.png a.npy -o m.png --probs alpha.npy")
	if !bytes.Equal(w.read("opaque.npy"), w.read("alpha.npy")) {
		t.Error("alpha changed the result")
	}
}

func TestEveryKindOfPictureRefinesAsItsPixelsDo(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range []string{"cmyk.jpg", "ycck.jpg", "grey.jpg", "mode_la.png", "mode_p.png", "mode_rgba.png", "grey.bmp", "lzw.tif"} {
		w.copyFixture(name, name)
		w.check(formats.WriteArray("pixels.npy", w.pixelsOf(name)))
		w.check(formats.WriteArray("z.npy", newDiscScene(0, w.pixelsOf(name).Shape[:2]...).logits()))
		w.expect(0, "refine "+name+" z.npy -o m.png --probs got.npy")
		w.expect(0, "refine pixels.npy z.npy -o m.png --probs want.npy")
		if !bytes.Equal(w.read("got.npy"), w.read("want.npy")) {
			t.Errorf("%s gives another result than Pillow's pixels of it", name)
		}
	}
}

func TestOver256LabelsGiveSixteenBits(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	n := len(s.truth)
	logits := make([]float32, 300*n)
	for i, label := range recode(s.truth, 255, 299) {
		logits[label*n+i] = 9
	}
	w.check(formats.WriteArray("many.npy", field.FromSlice(logits, 300, 30, 40)))
	w.expect(0, "refine a.png many.npy -o m.png")
	w.wantMask("m.png", recode[field.Label](s.truth, 255, 299))
}

func TestEXIFRotationFollowsTheScores(t *testing.T) {
	w := newWorkspace(t)
	same := func(arguments string, pixels field.Array) {
		t.Helper()
		w.check(formats.WriteArray("pixels.npy", pixels))
		w.check(formats.WriteArray("z.npy", newDiscScene(0, pixels.Shape[:2]...).logits()))
		w.expect(0, "refine "+arguments+" z.npy -o m.png --probs got.npy")
		w.expect(0, "refine pixels.npy z.npy -o m.png --probs want.npy")
		if !bytes.Equal(w.read("got.npy"), w.read("want.npy")) {
			t.Errorf("%s was turned the wrong way", arguments)
		}
	}
	w.copyFixture("exif6.jpg", "quarter.jpg")
	w.copyFixture("exif3.jpg", "half.jpg")
	stored := w.array("half.jpg")
	same("quarter.jpg", w.pixelsOf("exif6.jpg"))
	same("quarter.jpg", stored)
	same("half.jpg --exif apply", w.pixelsOf("exif3.jpg"))
	same("half.jpg --exif ignore", stored)
	w.expect(1, "refine half.jpg z.npy -o m.png", "EXIF orientation 3", "--exif ignore for plain Pillow")
	w.copyFixture("exif3.tif", "half.tif")
	w.expect(1, "refine half.tif z.npy -o m.png", "--exif apply if it was read with Pillow")
	same("half.tif --exif apply", w.pixelsOf("exif3.tif"))
	w.expect(1, "refine quarter.jpg z.npy -o m.png --exif apply", "swapped")
}

func TestPinsKeepAClassThatWouldVanish(t *testing.T) {
	w := newWorkspace(t)
	s := w.writeScene(0, "a.png", "a.npy")
	labels, pins := slices.Clone(s.truth), recode[field.Label](s.truth, 255, 255)
	labels[1100], pins[1100] = 2, 2
	w.writeMask("speck.png", s.shape, swatch.VOC, labels...)
	w.writeMask("pins.png", s.shape, nil, pins...)
	w.expect(0, "refine a.png speck.png -o m.png --preset mask", "vanished", "label 2")
	w.wantMask("m.png", s.truth)
	w.expect(0, "refine a.png speck.png -o m.png --preset mask --pins pins.png")
	w.wantMask("m.png", labels)

	w.writeMask("valid.png", s.shape, nil, recode[field.Label](s.truth, 0, 255)...)
	w.expect(0, "refine a.png speck.png -o m.png --preset mask --valid valid.png --overlay o.png")
	w.wantMask("m.png", labels)
}

func TestTilesAreStreamedToEveryOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a large image")
	}
	w := newWorkspace(t)
	s := newDiscScene(0, 700, 900)
	w.writePNG("a.png", s.photo())
	w.check(formats.WriteArray("a.npy", s.logits()))
	const line = "refine a.png a.npy -o m.png --probs p.npy --overlay o.png --preset deeplab --bilateral-sigma 5 --iterations 3 --memory "
	w.expect(0, line+"56MiB", "1 in tiles")
	w.wantMask("m.png", s.truth)
	probs := w.values("p.npy")[len(s.truth):]
	if !slices.EqualFunc(probs, s.truth, func(p float32, label field.Label) bool { return (p > 0.5) == (label == 1) }) {
		t.Error("the probabilities do not match the mask")
	}
	if shape := w.array("o.png").Shape; !slices.Equal(shape, []int{700, 900, 3}) {
		t.Errorf("the overlay's shape is %v", shape)
	}
	w.expect(1, line+"1MiB", "--memory")
}

func TestAnOutputThatIsAnInputIsRefused(t *testing.T) {
	w := newWorkspace(t)
	w.writeScene(0, "in/a.png", "in/a.npy")
	w.writeScene(1, "in/deep/b.png", "in/deep/b.npy")
	w.check(os.Link("in/a.png", "link.png"))
	before := w.tree("in")
	w.expect(0, "refine in in -o done")
	for _, arguments := range []string{
		"in/a.png in/a.npy -o ./in/../in/a.png", "in/a.png in/a.npy -o link.png", "in/a.png in/a.npy -o in",
		"in/a.png in/a.npy -o m.png --probs in/a.npy", "in/a.png in/a.npy -o m.png --overlay in/a.png",
		"in in -o in", "in in -o in/deep", "in in -o out --probs in", "in in -o done --probs in/deep",
	} {
		w.expect(2, "refine "+arguments, "also an input")
	}
	w.expect(2, "refine in/a.png in/a.npy -o m.png --overlay ./m.png", "both write")
	w.expect(2, "refine in in -o out --overlay out", "both write")
	for path, contents := range w.tree("in") {
		if before[path] != contents {
			t.Errorf("%s was written", path)
		}
	}
}

func TestExitStatuses(t *testing.T) {
	w := newWorkspace(t)
	w.writeScene(0, "a.png", "a.npy")
	w.write("typo.toml", []byte("iteratoins = 3"))
	for arguments, phrase := range map[string]string{
		"refnie": "refine", "refine a.png -o m.png": "IMAGE SCORES", "refine a.png a.npy": "output",
		"refine a.png a.npy -o m.jpg": ".png", "refine a.png . -o m.png": "folder", "refine . . -o m.png": "folder",
		"eval a.png": "PREDICTIONS TRUTH",
	} {
		w.expect(2, arguments, phrase)
	}
	for flags, phrase := range map[string]string{
		"--nope": "nope", "--iterations -1": "iterations", "--spatial-sigma -1": "sigma", "--bilateral-sigma NaN": "sigma",
		"--bilateral-color-sigma 1e-9": "sigma", "--spatial-sigma 0": "sigma", "--preset nope": "deeplab", "--solver nope": "l2fw",
		"--config typo.toml": "iteratoins", "--config typo.toml --preset mask": "preset", "--shard 3/2": "I/N", "--shard 1/2": "folders",
		"--memory lots": "2GiB", "--exif maybe": "apply",
	} {
		w.expect(2, "refine a.png a.npy -o m.png "+flags, phrase)
	}
	w.expect(1, "refine a.png absent.npy -o m.png", "absent.npy")
	w.check(formats.WriteArray("swapped.npy", newDiscScene(0, 40, 30).logits()))
	w.expect(1, "refine a.png swapped.npy -o m.png", "a.png and swapped.npy", "(2, 40, 30)", "(30, 40, 3)", "swapped?")
	w.copyFixture("refused_geo.tif", "geo.tif")
	w.expect(1, "refine geo.tif a.npy -o m.png", "crfine-geo")
	w.expect(2, "refine geo.tif a.npy -o m.tif", "crfine-geo")
	if _, err := os.Stat("m.png"); err == nil {
		t.Error("a failure left a mask")
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	w := newWorkspace(t)
	for line, phrase := range map[string]string{
		"--version": "crfine 0.", "--help": "demo", "refine --help-all": "Pairwise terms:",
		"completion zsh": "#compdef crfine", "__complete refine --solver l": "l2fw",
	} {
		if out := w.expect(0, line); !strings.Contains(out, phrase) {
			t.Errorf("crfine %s: no %q in\n%s", line, phrase, out)
		}
	}
}

func TestTheDemoMakesTheMaskThatRefineDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("it refines a whole photo")
	}
	w := newWorkspace(t)
	drawn := strings.TrimSpace(w.expect(0, "demo"))
	if shape := w.array(drawn).Shape; shape[1] < 2*512 {
		t.Errorf("the picture's shape is %v", shape)
	}
	summary := w.object("refine crfine-demo/astronaut.jpg crfine-demo/astronaut.npy -o m.png")
	if !bytes.Equal(w.read("m.png"), w.read("crfine-demo/astronaut-mask.png")) || summary["changed"] == 0.0 {
		t.Errorf("the masks differ, or nothing was refined: %v", summary)
	}
}

// pixelsOf returns a fixture as Pillow shows it.
func (w workspace) pixelsOf(name string) field.Array {
	return w.array(w.fixtures+"/expected.npz", name)
}
