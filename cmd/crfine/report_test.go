package main

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/crfine/crfine/internal/swatch"
)

// writeScored writes scenes with their truth, and with the masks of their scores alone.
func (w workspace) writeScored(count uint64) {
	for seed := range count {
		s := w.writeScene(seed, fmt.Sprintf("images/%d.png", seed), fmt.Sprintf("logits/%d.npy", seed))
		w.writeMask(fmt.Sprintf("truth/%d.png", seed), s.shape, swatch.VOC, s.truth...)
		w.writeMask(fmt.Sprintf("rough/%d.png", seed), s.shape, swatch.VOC, s.noisy...)
	}
}

func TestTheReportsFiguresAreEvals(t *testing.T) {
	w := newWorkspace(t)
	w.writeScored(4)
	w.expect(0, "refine images logits -o masks --preset deeplab")
	report := w.object("report images logits truth -o report --preset deeplab")
	before, after := w.object("eval rough truth"), w.object("eval masks truth")
	if !reflect.DeepEqual(report["before"], before) || !reflect.DeepEqual(report["after"], after) {
		t.Fatalf("the report has %v, and eval %v and %v", report, before, after)
	}
	var gains []float64
	for name, score := range after["miou_by_image"].(map[string]any) {
		gains = append(gains, score.(float64)-before["miou_by_image"].(map[string]any)[name].(float64))
	}
	mean, deviation := stat.MeanStdDev(gains, nil)
	if got := report["image_miou"].(map[string]any); math.Abs(got["gain"].(float64)-mean)+math.Abs(got["standard_error"].(float64)-deviation/2) > 1e-9 {
		t.Errorf("the gain is %v, want %g ± %g", got, mean, deviation/2)
	}
}

func TestTheVerdictFollowsTheTruth(t *testing.T) {
	w := newWorkspace(t)
	w.writeScored(4)
	for operands, want := range map[string]string{
		"images logits truth":                   "Refinement helps.",
		"images logits rough":                   "Refinement hurts.",
		"images logits truth --iterations 0":    "no clear difference",
		"images/0.png logits/0.npy truth/0.png": "too few to tell",
		"images logits":                         "% of the pixels",
	} {
		if got := w.expect(0, "report -o report --preset deeplab "+operands); !strings.Contains(got, want) {
			t.Errorf("report %s: no %q in %s", operands, want, got)
		}
	}
}

func TestPagesRefuseWrongCallsBeforeAnyWork(t *testing.T) {
	w := newWorkspace(t)
	w.writeScored(1)
	w.write("names.txt", []byte("disc\n"))
	w.write("site/index.html", []byte("mine"))
	w.expect(2, "report images logits -o site", "--force")
	for _, command := range []string{"report", "explore"} {
		w.expect(2, command+" images logits -o out --names names.txt", "label 0")
		w.expect(2, command+" images logits -o out --multilabel", "one label for each pixel")
	}
}
