package matte

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/input"
)

var red, green = [3]float64{220, 40, 30}, [3]float64{20, 200, 60}

// disc is a red disc on green, which the picture's edge cuts off. Its rim has true partial coverage.
type disc struct {
	grid          field.Shape
	coverage      []float64
	photo, logits *field.Field
	mask          []field.Label
}

func newDisc(noise float64) disc {
	grid, random := field.Shape{150, 300}, rand.New(rand.NewPCG(1, 2))
	d := disc{grid: grid, photo: field.New(grid, 3), logits: field.New(grid, 1)}
	for i := range grid.Pixels() {
		depth := 90 - math.Hypot(float64(i/grid[1])-70, float64(i%grid[1])-80)
		alpha := min(max(depth+0.5, 0), 1)
		d.coverage, d.mask = append(d.coverage, alpha), append(d.mask, 7*field.Label(alpha+0.5))
		d.logits.Data[i] = float32(depth+3) / 8 // a coarse network, and a little off
		for c := range 3 {
			d.photo.Plane(c)[i] = float32(math.Round(alpha*red[c] + (1-alpha)*green[c] + noise*random.Float64()))
		}
	}
	return d
}

// cut works in strips of so many rows.
func (d disc) cut(t *testing.T, rows int) []uint8 {
	o, a := field.DefaultOptions(), field.Arrays{Image: d.photo.Array(), Scores: d.logits.Array()}
	o.Kind = field.Logits
	layout, err := field.Match(a.Image.Shape, a.Scores.Shape, o)
	if err != nil {
		t.Fatal(err)
	}
	v, err := field.Read(t.Context(), a, layout, o)
	rgba, rowBytes := make([]uint8, 4*d.grid.Pixels()), 4*d.grid[1]
	for top := 0; top < d.grid[0] && err == nil; top += rows {
		err = Cut(t.Context(), rgba[top*rowBytes:min(top+rows, d.grid[0])*rowBytes], top, input.View{Part: v}, field.FromSlice(d.mask, d.grid...), 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return rgba
}

func TestTheEdgeHasItsTrueCoverageAndNoFringe(t *testing.T) {
	d := newDisc(0)
	rgba := d.cut(t, 150)
	var rim, missed, hard, fringe, plain float64
	for i, coverage := range d.coverage {
		alpha := float64(rgba[4*i+3]) / 255
		if coverage > 0 && coverage < 1 {
			rim, missed, hard = rim+1, missed+math.Abs(alpha-coverage), hard+math.Abs(math.Round(coverage)-coverage)
			fringe += alpha * math.Abs(float64(rgba[4*i+1])-red[1])
			plain += alpha * math.Abs(float64(d.photo.Plane(1)[i])-red[1])
		} else if math.Abs(alpha-coverage) > 0.1 {
			t.Fatalf("pixel %d has alpha %g for a coverage of %g", i, alpha, coverage)
		}
	}
	if missed > hard/3 || fringe > plain/3 {
		t.Errorf("the rim's alpha is off by %g and the mask by %g; its green is off by %g and the photo's by %g", missed/rim, hard/rim, fringe/rim, plain/rim)
	}
}

// slowPixel follows the definition, with no planes and no patches.
func (d disc) slowPixel(y, x int) [4]uint8 {
	index := func(y, x int) int { return min(max(y, 0), d.grid[0]-1)*d.grid[1] + min(max(x, 0), d.grid[1]-1) }
	object := func(y, x int) float32 { return float32(min(d.mask[index(y, x)], 1)) }
	mean := func(y, x, radius int, of func(y, x int) float32) (sum float32) {
		for dy := -radius; dy <= radius; dy++ {
			for dx := -radius; dx <= radius; dx++ {
				sum += tap(dy, radius) * tap(dx, radius) * of(y+dy, x+dx)
			}
		}
		return sum
	}
	bands := func(y, x int) (b [bandCount]float32) {
		for c := range 3 {
			b[c] = d.photo.Plane(c)[index(y, x)]
			b[squareBand] += b[c] * b[c]
		}
		b[beliefBand] = float32(1 / (1 + math.Exp(float64(d.logits.Data[index(y, x)]))))
		return b
	}
	e := edge{object: []float32{object(y, x)}, guess: []float32{mean(y, x, 1, object)}, depth: []float32{mean(y, x, 2, object)}}
	for flip, s := range []*side{&e.inside, &e.outside} {
		member := func(y, x int) float32 { return float32(math.Abs(float64(flip) - float64(object(y, x)))) }
		weight := func(y, x int) float32 { return member(y, x) * float32(math.Pow(float64(mean(y, x, 2, member)), 4)) }
		s.weight = []float32{mean(y, x, 2, weight)}
		for b := range bandCount {
			e.bands[b] = []float32{bands(y, x)[b]}
			s.bands[b] = []float32{mean(y, x, 2, func(y, x int) float32 { return weight(y, x) * bands(y, x)[b] })}
		}
	}
	return e.pixel(0)
}

func TestPatchesAndStripsFollowTheDefinition(t *testing.T) {
	d := newDisc(30)
	whole, strips := d.cut(t, 150), d.cut(t, 7)
	for i, coverage := range d.coverage {
		want := [4]uint8(whole[4*i:])
		if near := math.Abs(float64(d.logits.Data[i])*8-3) < 4; near && i%3 == 0 || i%97 == 0 {
			want = d.slowPixel(i/d.grid[1], i%d.grid[1])
		}
		for c, level := range want {
			if a, b := int(whole[4*i+c])-int(level), int(strips[4*i+c])-int(level); a*a > 1 || b*b > 1 {
				t.Fatalf("pixel %d, of coverage %g, is %v whole and %v in strips; want %v", i, coverage, whole[4*i:][:4], strips[4*i:][:4], want)
			}
		}
	}
}
