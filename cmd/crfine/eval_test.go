package main

import (
	"fmt"
	"image/color"
	"strings"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/swatch"
)

func (w workspace) wantClassIoU(arguments, want string, phrases ...string) {
	w.Helper()
	if got := fmt.Sprint(w.object("eval "+arguments, phrases...)["class_iou"]); got != want {
		w.Errorf("eval %s: the classes' IoU is %s, want %s", arguments, got, want)
	}
}

var rowOfFive = field.Shape{1, 5}

func TestEvalScoresAFolder(t *testing.T) {
	w := newWorkspace(t)
	w.writeMask("masks/a.png", rowOfFive, swatch.VOC, 0, 0, 1, 2, 2)
	w.writeMask("truth/a.png", rowOfFive, swatch.VOC, 0, 0, 1, 1, 255)
	w.writeMask("masks/b.npy", rowOfFive, nil, 0, 0, 0, 0, 0)
	w.check(formats.WriteArray("truth/b.npy", field.FromSlice([]int64{0, 0, 0, 1, -100}, 1, 1, 5)))
	w.writeMask("truth/c.png", rowOfFive, nil, 0, 0, 0, 0, 0)
	scores := w.object("eval masks truth", "c.png")
	for name, want := range map[string]string{
		"dataset_miou": "58.33", "image_miou": "43.75", "pixel_accuracy": "75.00", "dice": "70.45", "boundary_iou": "46.67", "images": "2.00",
	} {
		if got := fmt.Sprintf("%.2f", scores[name]); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if table := w.expect(0, "eval masks truth"); !strings.Contains(table, "dataset mIoU     58.33") {
		t.Errorf("the table is\n%s", table)
	}
	w.write("masks/c.png", []byte("junk"))
	if out := w.expect(1, "eval masks truth", "c.png"); out != "" {
		t.Errorf("a part of the dataset was scored: %s", out)
	}
}

func TestWhat255MeansIsSettledForTheWholeDataset(t *testing.T) {
	w := newWorkspace(t)
	w.writeMask("masks/a.png", rowOfFive, swatch.VOC, 0, 0, 0, 1, 1)
	w.writeMask("white.png", rowOfFive, nil, 0, 0, 0, 255, 255)
	w.writeMask("truth/a.png", rowOfFive, nil, 0, 255, 255, 255, 255)
	const asObject = "[33.33333333333333 50]"
	w.wantClassIoU("masks truth", asObject, "255 is read as label 1")
	w.wantClassIoU("white.png truth/a.png", asObject)
	w.wantClassIoU("masks truth --ignore 255", "[100]")
	w.writeMask("deep.png", rowOfFive, nil, 0, 65535, 65535, 65535, 65535)
	w.wantClassIoU("white.png deep.png", asObject)
	w.writeMask("voc.png", rowOfFive, swatch.VOC, 0, 255, 255, 255, 255)
	w.wantClassIoU("masks/a.png voc.png", "[100]")

	w.writeMask("masks/b.png", rowOfFive, swatch.VOC, 1, 1, 1, 1, 1)
	w.writeMask("truth/b.png", rowOfFive, nil, 1, 1, 1, 1, 1)
	w.wantClassIoU("masks truth", "[100 100]")
	w.wantClassIoU("white.png truth/b.png", "[<nil> 40]")

	w.writeMask("three.png", rowOfFive, nil, 0, 1, 2, 2, 2)
	w.expect(1, "eval three.png truth/a.png", "--ignore 255")
	w.writeMask("many.png", rowOfFive, nil, 0, 255, 255, 300, 300)
	w.writeMask("other.png", rowOfFive, nil, 0, 255, 300, 300, 300)
	if got := fmt.Sprintf("%.2f", w.object("eval other.png many.png")["dataset_miou"]); got != "72.22" {
		t.Errorf("with 255 as a class, the mIoU is %s", got)
	}
}

func TestTruthInColoursIsNeverGuessed(t *testing.T) {
	w := newWorkspace(t)
	s, black := newDiscScene(0, 10, 10), color.NRGBA{A: 255}
	w.writeMask("one.png", s.shape, nil, s.truth...)
	w.writePNG("white.png", s.paint(s.truth, black, color.NRGBA{255, 255, 255, 255}))
	w.wantClassIoU("one.png white.png", "[100 100]")

	w.writePNG("red.png", s.paint(s.truth, black, color.NRGBA{128, 0, 0, 255}))
	w.expect(1, "eval one.png red.png", "red.png", "RGB colour (128, 0, 0)", "--palette")
	w.wantClassIoU("one.png red.png --palette voc", "[100 100]")
	w.writePNG("car.png", s.paint(s.truth, black, color.NRGBA{128, 128, 128, 255}))
	w.expect(1, "eval one.png car.png", "--palette voc")

	w.writePNG("teal.png", s.paint(s.truth, black, color.NRGBA{3, 99, 99, 255}))
	w.expect(1, "eval one.png teal.png --palette voc", "not in the palette")
	w.writeMask("key.png", field.Shape{1, 1}, swatch.Palette{{0, 0, 0}, {3, 99, 99}}, 0)
	w.wantClassIoU("one.png teal.png --palette key.png", "[100 100]")
}

func TestMasksThatWouldBeMisreadAreRefused(t *testing.T) {
	w := newWorkspace(t)
	w.writeMask("a.png", rowOfFive, nil, 0, 0, 1, 1, 1)
	w.writeMask("smooth.png", rowOfFive, nil, 0, 0, 128, 255, 255)
	w.expect(1, "eval a.png smooth.png", "grey levels")
	w.expect(1, "eval smooth.png a.png", "probabilities")
	w.check(formats.WriteArray("probs.npy", field.FromSlice([]float32{0, 0.5, 1, 1, 1}, 1, 5)))
	w.expect(1, "eval probs.npy a.png", "0.5", "argmax")
	w.copyFixture("grey.jpg", "a.jpg")
	w.expect(1, "eval a.jpg a.jpg", "JPEG")
	w.writeMask("wide.png", field.Shape{2, 3}, nil, 0, 0, 1, 1, 1, 1)
	w.writeMask("tall.png", field.Shape{3, 2}, nil, 0, 0, 1, 1, 1, 1)
	w.expect(1, "eval wide.png tall.png", "(2, 3) and (3, 2)")

	w.writeMask("masks/a.png", rowOfFive, nil, 0, 0, 1, 1, 2)
	w.writeMask("masks/b.png", rowOfFive, nil, 0, 0, 2, 2, 2)
	w.writeMask("truth/a.png", rowOfFive, swatch.VOC, 0, 0, 1, 1, 2)
	w.writeMask("truth/b.png", rowOfFive, swatch.Palette{swatch.VOC[0], swatch.VOC[2]}, 0, 0, 1, 1, 1)
	w.expect(1, "eval masks truth", "reordered")
	w.wantClassIoU("masks truth --palette voc", "[100 100 100]")
}

// stripes returns a mask of 400 pixels, with an equal share for each id.
func stripes(ids ...field.Label) (mask []field.Label) {
	for i := range 400 {
		mask = append(mask, ids[i*len(ids)/400])
	}
	return mask
}

func TestTruthInAnotherSchemeIsRefusedWithTheMapThatMendsIt(t *testing.T) {
	for _, c := range []struct {
		truth         []field.Label
		flags, advice string
	}{
		{[]field.Label{1, 2, 3, 4}, "", "--truth-map=-1"},
		{[]field.Label{1, 2, 3, 4}, " --ignore 0", "--truth-map=-1"},
		{[]field.Label{7, 8, 11, 12}, "", "--truth-map=cityscapes"},
		{[]field.Label{0, 50, 150, 200}, "", "--truth-map 0:0,50:1,150:2,200:3"},
		{[]field.Label{3, 2, 1, 0}, "", "--truth-map 0:3,1:2,2:1,3:0"},
		{[]field.Label{1, 2, 3, 0}, "", "--truth-map 0:3,1:0,2:1,3:2"},
		{[]field.Label{3, 0, 1, 2}, "", "--truth-map 0:1,1:2,2:3,3:0"},
		{[]field.Label{0, 3, 2, 1}, "", "--truth-map 0:0,1:3,2:2,3:1"},
		{[]field.Label{0, 1, 2, 4}, "", "--truth-map 0:0,1:1,2:2,4:3"},
	} {
		w, shape := newWorkspace(t), field.Shape{20, 20}
		for i := range 5 {
			w.writeMask(fmt.Sprintf("masks/%d.png", i), shape, swatch.VOC, stripes(0, 1, 2, 3)...)
			w.writeMask(fmt.Sprintf("truth/%d.png", i), shape, nil, stripes(c.truth...)...)
		}
		w.expect(1, "eval masks truth"+c.flags, c.advice+",", "--truth-map same")
		w.wantClassIoU("masks truth "+c.advice+c.flags, "[100 100 100 100]")
		w.expect(0, "eval masks truth --truth-map same"+c.flags)
		w.expect(1, "report masks masks truth -o page --kind labels", c.advice)
		w.expect(0, "report masks masks truth -o page --kind labels "+c.advice)
		w.expect(1, "tune masks masks truth -o tuned.toml --kind labels", c.advice)
	}
}

func TestAMistakenClassIsNoOtherScheme(t *testing.T) {
	w, shape := newWorkspace(t), field.Shape{20, 20}
	w.writeMask("mask.png", shape, swatch.VOC, stripes(0, 0, 3, 4)...)
	w.writeMask("truth.png", shape, swatch.VOC, stripes(0, 0, 1, 2)...)
	w.wantClassIoU("mask.png truth.png", "[100 0 0 <nil> <nil>]")
	w.wantClassIoU("mask.png truth.png --truth-map 0:0,1:3", "[100 <nil> <nil> 100]")
	w.expect(2, "eval mask.png truth.png --truth-map 1:2,1:3", "each id once")
}

func TestNamesPairByOneSuffixForEachFolder(t *testing.T) {
	for _, c := range [][4]string{ // the image's, the scores', the truth's and the output's name
		{"%s_leftImg8bit.png", "%s_leftImg8bit.png", "%s_gtFine_labelIds.png", "%s_leftImg8bit.png"},
		{"%s.png", "%s_pred.npy", "%s-mask.png", "%s.png"},
		{"%s_0000.png", "%s.npz", "%s_seg.png", "%s.png"},
		{"%s_0000.png", "%s_0000.npy", "%s.png", "%s_0000.png"},
		{"%s_sat.png", "%s.seg.png", "%sgt.png", "%s_sat.png"},
	} {
		w, shape := newWorkspace(t), field.Shape{20, 20}
		for i, stem := range []string{"bonn/a_01", "bonn/a_02", "ulm/a_01"} {
			for j, folder := range []string{"images/", "scores/", "truth/"} {
				w.writeMask(folder+fmt.Sprintf(c[j], stem), shape, nil, stripes(0, field.Label(1+i))...)
			}
		}
		w.expect(0, "refine images scores -o out --kind labels --iterations 0", "3 done")
		w.read("out/" + fmt.Sprintf(c[3], "ulm/a_01"))
		w.wantClassIoU("out truth", "[100 100 100 100]")
		if after := w.object("report images scores truth -o page --kind labels --iterations 0")["after"].(map[string]any); after["images"] != 3.0 || after["dataset_miou"] != 100.0 {
			t.Errorf("%v: the report has %v", c, after)
		}
	}
}

func TestSuffixesAreNeverGuessed(t *testing.T) {
	w := newWorkspace(t)
	for _, stem := range []string{"a_01", "a_02"} {
		w.writeMask("masks/"+stem+"_leftImg8bit.png", rowOfFive, nil, 0, 0, 1, 1, 1)
		w.writeMask("truth/"+stem+"_gtFine_labelIds.png", rowOfFive, nil, 0, 0, 1, 1, 1)
		w.writeMask("truth/"+stem+"_gtFine_instanceIds.png", rowOfFive, nil, 0, 0, 0, 0, 1)
	}
	w.expect(1, "eval masks truth", "_gtFine_labelIds", "_gtFine_instanceIds", "--suffix")
	w.wantClassIoU("masks truth --suffix _labelIds", "[100 100]")
	w.writeMask("other/a_03.png", rowOfFive, nil, 0, 0, 1, 1, 1)
	w.expect(1, "eval masks other", "no files pair")
}
