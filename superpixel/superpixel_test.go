package superpixel

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/crfine/crfine/field"
)

func inDisc(i, width int) bool { return math.Hypot(float64(i/width-40), float64(i%width-55)) < 27 }

func discImage(channels int) *field.Field {
	rng, image := rand.New(rand.NewPCG(1, 1)), field.New(field.Shape{90, 120}, channels)
	for i := range image.Data {
		if image.Data[i] = float32(60 + 3*rng.NormFloat64()); inDisc(i%(90*120), 120) {
			image.Data[i] += 110
		}
	}
	return image
}

func TestRegionsFollowAnEdgeInAnyNumberOfBands(t *testing.T) {
	for _, channels := range []int{1, 2, 3, 7} {
		m, err := New(t.Context(), discImage(channels), Options{Count: 100})
		if err != nil {
			t.Fatal(err)
		}
		if len(m.Regions) < 80 || len(m.Regions) > 125 {
			t.Errorf("%d channels: %d regions, want about 100", channels, len(m.Regions))
		}
		truth := make([]field.Label, len(m.Of))
		for i := range truth {
			if inDisc(i, 120) {
				truth[i] = 1
			}
		}
		all := make([][2]int32, len(m.Regions))
		for i, label := range truth {
			all[m.Of[i]][label]++
		}
		for _, counts := range all {
			if min(counts[0], counts[1]) > 0 {
				t.Errorf("%d channels: a region has %v pixels on the two sides of the edge", channels, counts)
			}
		}
	}
}

// TestMapAgreesWithItsPixels recounts everything in a map, on noise of any shape.
func TestMapAgreesWithItsPixels(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		height, width := rapid.IntRange(1, 50).Draw(r, "height"), rapid.IntRange(1, 50).Draw(r, "width")
		image := field.New(field.Shape{height, width}, rapid.IntRange(1, 5).Draw(r, "channels"))
		rng, contrast := rand.New(rand.NewPCG(2, 2)), rapid.Float32Range(0, 255).Draw(r, "contrast")
		for i := range image.Data {
			image.Data[i] = contrast * rng.Float32()
		}
		count := rapid.IntRange(1, 300).Draw(r, "count")
		m, err := New(t.Context(), image, Options{Count: count, Threads: 1})
		if err != nil {
			r.Fatal(err)
		}
		if again, _ := New(t.Context(), image, Options{Count: count, Threads: 3}); !reflect.DeepEqual(m, again) {
			r.Fatal("the result depends on the thread count")
		}
		areas, lengths, pieces := make([]float32, len(m.Regions)), map[[2]int32]float32{}, make(forest, len(m.Of))
		for i, a := range m.Of {
			areas[a]++
			pieces[i] = int32(i)
			for _, j := range []int{i - width, i - 1} {
				switch {
				case j < 0, j == i-1 && i%width == 0 && width > 1:
				case m.Of[j] == a:
					pieces.join(int32(i), int32(j))
				case width > 1:
					lengths[[2]int32{min(a, m.Of[j]), max(a, m.Of[j])}]++
				default: // both neighbours are the pixel above
					lengths[[2]int32{min(a, m.Of[j]), max(a, m.Of[j])}] += 0.5
				}
			}
		}
		if connected := pieces.number(); connected != len(m.Regions) || len(lengths) != len(m.Borders) {
			r.Fatalf("%d regions in %d pieces; %d borders, want %d", len(m.Regions), connected, len(m.Borders), len(lengths))
		}
		for i, region := range m.Regions {
			if region.Area != areas[i] || int(region.Area) < height*width/count/4 {
				r.Fatalf("region %d has area %v, and %v pixels", i, region.Area, areas[i])
			}
		}
		for _, b := range m.Borders {
			if want := lengths[[2]int32{b.A, b.B}]; b.Length != want {
				r.Fatalf("border %v has length %v", b, want)
			}
		}
	})
}

func TestLabOfKnownColors(t *testing.T) {
	got := make([]Color, 4)
	toLab(got, []float32{255, 255, 0, 10}, []float32{255, 0, 0, 10}, []float32{255, 0, 255, 10})
	for i, want := range []Color{{100, 0, 0}, {53.24, 80.09, 67.20}, {32.30, 79.19, -107.86}, {2.74, 0, 0}} {
		if got[i].distance2(want) > 0.01 {
			t.Errorf("got %v, want %v", got[i], want)
		}
	}
}

func TestGraphPoolsEnergiesAndWeakensEdgesAtContrast(t *testing.T) {
	m, err := New(t.Context(), discImage(3), Options{Count: 100})
	if err != nil {
		t.Fatal(err)
	}
	unary := field.New(m.Shape, 2)
	for i := range m.Of {
		if unary.Plane(0)[i] = 5; inDisc(i, 120) {
			unary.Plane(1)[i] = 3
		} else {
			unary.Plane(1)[i] = 6
		}
	}
	g, err := m.Graph(unary, 2)
	if err != nil {
		t.Fatal(err)
	}
	for i, region := range m.Regions {
		size := float64(region.Area) / (m.Width() * m.Width())
		want := [2]float64{0, size}
		if region.Color[0] > 50 {
			want = [2]float64{2 * size, 0}
		}
		if got := g.Unary[2*i:][:2]; math.Abs(float64(got[0])-want[0])+math.Abs(float64(got[1])-want[1]) > 1e-5 {
			t.Fatalf("region %d has energies %v, want %v", i, got, want)
		}
	}
	for e, b := range m.Borders {
		if perWidth := float64(g.Weights[e]/b.Length) * m.Width(); (b.Contrast > 20) != (perWidth < 0.2) || perWidth > 2.11 {
			t.Fatalf("a border of contrast %v costs %v for each width", b.Contrast, perWidth)
		}
	}
}

func TestBadInputIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		image   *field.Field
		options Options
	}{
		"nil":         {},
		"volume":      {image: field.New(field.Shape{3, 4, 5}, 1)},
		"short":       {image: &field.Field{Shape: field.Shape{2, 2}, Channels: 3}},
		"count":       {discImage(1), Options{Count: -1}},
		"compactness": {discImage(1), Options{Compactness: math.NaN()}},
	} {
		if _, err := New(t.Context(), c.image, c.options); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
