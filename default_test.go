package crfine_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/metric"
)

// objectIoU refines one channel of logits on a blank image, where nothing but
// the scores can tell an object from its background.
func objectIoU(t *testing.T, side int, p crfine.Params, draw func(y, x float64) (inside bool, logit float64)) float64 {
	t.Helper()
	logits, truth := make([]float32, side*side), make([]field.Label, side*side)
	for i := range logits {
		inside, logit := draw(float64(i/side), float64(i%side))
		if logits[i] = float32(logit); inside {
			truth[i] = 1
		}
	}
	in := crfine.Input{Image: field.FromSlice(make([]uint8, side*side), side, side), Scores: field.FromSlice(logits, side, side)}
	result, err := crfine.Refine(t.Context(), in, p, crfine.Outputs{})
	if err != nil {
		t.Fatal(err)
	}
	counts, _ := metric.Count(result.Labels, truth, metric.Void)
	return counts.Class(1).IoU()
}

// firstDefault is the default of parameter files of version 1.
func firstDefault(t *testing.T) crfine.Params {
	t.Helper()
	p, err := crfine.ParseTOML([]byte("version = 1"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func lead(inside bool, by float64) (bool, float64) {
	if inside {
		return true, by
	}
	return false, -by
}

func TestThinWidthSparesThinLines(t *testing.T) {
	unguarded := firstDefault(t)
	unguarded.ThinWidth = 0
	for name, onLine := range map[string]func(y, x float64) bool{
		"upright":  func(_, x float64) bool { return int(x)%20 == 9 },
		"diagonal": func(y, x float64) bool { return int(x+y)%30 == 9 },
		"wavy":     func(y, x float64) bool { return math.Mod(y+20+9*math.Sin(x/9), 32) < 2 },
	} {
		draw := func(y, x float64) (bool, float64) { return lead(onLine(y, x), 1.5) }
		if got, without := objectIoU(t, 128, firstDefault(t), draw), objectIoU(t, 128, unguarded, draw); got < 0.99 || without > 0.5 {
			t.Errorf("%s lines keep an IoU of %.2f, and %.2f without thin_width", name, got, without)
		}
	}
}

func TestNoiseIsNotTakenForThinLines(t *testing.T) {
	unguarded := firstDefault(t)
	unguarded.ThinWidth = 0
	for name, noise := range map[string]func(y, x float64) float64{
		"white":  func(y, x float64) float64 { return 2 * rand.New(rand.NewPCG(uint64(y), uint64(x))).NormFloat64() },
		"specks": func(y, x float64) float64 { _, v := lead(int(y)%14 < 2 && int(x)%14 < 2, 1.5); return v + 1.5 },
	} {
		draw := func(y, x float64) (bool, float64) {
			inside, logit := lead(math.Hypot(y-64, x-64) < 40, 2)
			return inside, logit + noise(y, x)
		}
		if got, without := objectIoU(t, 128, firstDefault(t), draw), objectIoU(t, 128, unguarded, draw); got < without {
			t.Errorf("%s noise leaves an IoU of %.2f, and %.2f without thin_width", name, got, without)
		}
	}
}

func TestBalanceKeepsSmallObjectsAndMinPeakDropsDoubtfulOnes(t *testing.T) {
	disc := func(peak float64) func(y, x float64) (bool, float64) {
		return func(y, x float64) (bool, float64) {
			distance := math.Hypot(y-32, x-32)
			return distance < 8, max(-8, min(peak, 3*(8-distance)))
		}
	}
	plain, trusting := firstDefault(t), firstDefault(t)
	plain.Balance, trusting.MinPeak, trusting.BilateralWeight = 0, 0, 0
	if got, without := objectIoU(t, 64, firstDefault(t), disc(3)), objectIoU(t, 64, plain, disc(3)); got < without+0.1 {
		t.Errorf("a small object keeps an IoU of %.2f, and %.2f without balance", got, without)
	}
	wary := trusting
	wary.MinPeak = 0.65
	if got, without := objectIoU(t, 64, wary, disc(0.1)), objectIoU(t, 64, trusting, disc(0.1)); got > 0 || without < 0.5 {
		t.Errorf("a doubtful object keeps an IoU of %.2f, and %.2f without min_peak", got, without)
	}
}

func TestDefaultHoldsThinBranchesAndIgnoresAWireElsewhere(t *testing.T) {
	tree := func(y, x float64) bool { return x < 20 || int(y+14)%24 < 1+int(y)/24 }
	for _, name := range []string{"default", "fast"} {
		p, _ := crfine.Preset(name)
		for _, by := range []float64{0.75, 1.5, 6} {
			if got := objectIoU(t, 128, p, func(y, x float64) (bool, float64) { return lead(tree(y, x), by) }); got < 0.99 {
				t.Errorf("%s: a tree that leads by %g keeps an IoU of %.3f", name, by, got)
			}
		}
	}
	unguarded := crfine.Default()
	unguarded.DetailWidth = 0
	if got := objectIoU(t, 128, unguarded, func(y, x float64) (bool, float64) { return lead(tree(y, x), 0.75) }); got > 0.97 {
		t.Errorf("without detail_width the tree keeps an IoU of %.3f, so it tests nothing", got)
	}
	for _, wire := range []bool{false, true} {
		got := objectIoU(t, 128, crfine.Default(), func(y, x float64) (bool, float64) {
			if wire && int(y)/2 == 60 {
				return true, 6
			}
			inside, logit := lead(math.Hypot(y-50, x-64) < 30, 1.5)
			return inside, logit + 1.2*rand.New(rand.NewPCG(uint64(y), uint64(x))).NormFloat64()
		})
		if got < 0.92 {
			t.Errorf("a noisy disc gets an IoU of %.3f; with a wire: %v", got, wire)
		}
	}
}

func TestDefaultNeitherInflatesNorLosesObjects(t *testing.T) {
	for _, radius := range []float64{1.5, 4, 12, 30} {
		got := objectIoU(t, 128, crfine.Default(), func(y, x float64) (bool, float64) {
			depth := radius - math.Hypot(y-64, x-64)
			return depth > 0, max(-8, min(8, 3*depth))
		})
		if got < 0.85 {
			t.Errorf("a disc of radius %g keeps an IoU of %.2f", radius, got)
		}
	}
}

// refineDrawing returns the share of a square's pixels that get label k, on an image that is bright left of column edge.
func refineDrawing(t *testing.T, p crfine.Params, labels, edge int, k field.Label, logit func(k, y, x int) float64) float64 {
	t.Helper()
	const side = 192
	image, logits := make([]uint8, side*side), make([]float32, labels*side*side)
	for i := range logits {
		if logits[i] = float32(logit(i/side/side, i/side%side, i%side)); i%side < edge {
			image[i%len(image)] = 200
		}
	}
	in := crfine.Input{Image: field.FromSlice(image, side, side), Scores: field.FromSlice(logits, labels, side, side)}
	p.Kind = field.Logits
	result, err := crfine.Refine(t.Context(), in, p, crfine.Outputs{})
	if err != nil {
		t.Fatal(err)
	}
	return float64(result.After[k]) / side / side
}

func TestEvidenceMovesBlurredBordersAndSparesCrispOnes(t *testing.T) {
	fast, _ := crfine.Preset("fast")
	for slope, want := range map[float64]float64{0.15: 84, 4: 96} {
		column := 192 * refineDrawing(t, fast, 2, 84, 1, func(k, _, x int) float64 {
			return float64(k) * max(-12, min(12, slope*(95.5-float64(x))))
		})
		if math.Abs(column-want) > 3 {
			t.Errorf("a border with a slope of %g went from column 96 to %.1f; want %g", slope, column, want)
		}
	}
}

func TestPruneDropsADoubtfulLabelAndKeepsASmallSureOne(t *testing.T) {
	p, _ := crfine.Preset("fast")
	p.EvidenceWeight = 0
	for name, c := range map[string]struct {
		third func(distance float64) float64
		kept  bool
	}{
		"a faint peak in a wide halo": {func(d float64) float64 { return 5.2 - d/40 }, false},
		"a smoothed label":            {func(d float64) float64 { return 10 * max(0, min(1, 7-d)) }, true},
	} {
		share := refineDrawing(t, p, 3, 0, 2, func(k, y, x int) float64 {
			if k == 2 {
				return c.third(math.Hypot(float64(y-96), float64(x-48)))
			}
			return float64(5 * (1 - (k+x/96)%2))
		})
		if share > 0 != c.kept {
			t.Errorf("%s is left with %.4f of the image", name, share)
		}
	}
}
