package field

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// discOn returns a photo of a disc, and its logits on a canvas that covers a box of it.
// The padding is background, and both get so much noise.
func discOn(seed uint64, coarse Shape, box [4]float64, noise float64) Arrays {
	grid, random := Shape{90, 150}, rand.New(rand.NewPCG(seed, 2))
	centreY, centreX := 25+40*random.Float64(), 40+70*random.Float64()
	logit := func(y, x float64) float64 { return (22 - math.Hypot(y-centreY, x-centreX)) / 4 }
	image, scores := New(grid, 3), New(coarse, 1)
	for i := range image.Data {
		image.Data[i] = float32(40 + random.IntN(30) + 50*(1+i/grid.Pixels())*oneIf(logit(float64(i/grid[1]%grid[0]), float64(i%grid[1])) > 0))
	}
	for i := range scores.Data {
		y := box[0] + (float64(i/coarse[1])+0.5)*(box[2]-box[0])/float64(coarse[0])
		x := box[1] + (float64(i%coarse[1])+0.5)*(box[3]-box[1])/float64(coarse[1])
		if scores.Data[i] = float32(logit(y, x)); y < 0 || y > 90 || x > 150 {
			scores.Data[i] = -10
		}
		scores.Data[i] += float32(noise * random.NormFloat64())
	}
	return Arrays{Image: image.Array(), Scores: scores.Array()}
}

func TestScoresThatAreNotStretchedAreRefusedByName(t *testing.T) {
	square := Shape{64, 64}
	for _, c := range []struct {
		coarse Shape
		box    [4]float64
		noise  float64
		name   string
		alone  bool // one photo is enough
	}{
		{square, [4]float64{0, 0, 90, 150}, 0, "", true},
		{square, [4]float64{0, 0, 90, 150}, 0.5, "", true},
		{square, [4]float64{0, 0, 150, 150}, 0, "pad", true},
		{square, [4]float64{0, 0, 150, 150}, 0.5, "pad", true},
		{square, [4]float64{-30, 0, 120, 150}, 0, "letterbox", true},
		{square, [4]float64{-30, 0, 120, 150}, 0.5, "letterbox", false},
		{Shape{128, 200}, [4]float64{-3, 0, 93, 150}, 0, "letterbox", true},
		{Shape{63, 100}, [4]float64{-1.5, 0, 93, 150}, 0, "letterbox", true},
		{square, [4]float64{0, 30, 90, 120}, 0, "crop", false},
		{Shape{96, 160}, [4]float64{0, 0, 96, 160}, 0, "pad", true},
		{Shape{48, 80}, [4]float64{0, 0, 96, 160}, 0, "extend", true},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			for _, stated := range []string{"", "stretch", c.name} {
				o, opened := Options{Placement: stated}, 0
				_, err := Settle(t.Context(), 12, func(i int, look func(Arrays, Options) error) error {
					opened++
					return look(discOn(uint64(i), c.coarse, c.box, c.noise), o)
				})
				errs := []error{err}
				if c.alone {
					a := discOn(1, c.coarse, c.box, c.noise)
					layout, _ := Match(a.Image.Shape, a.Scores.Shape, o)
					_, err = Read(t.Context(), a, layout, o)
					errs = append(errs, err)
				}
				for _, err := range errs {
					if stated == "" && c.name != "" {
						wantBadInput(t, err, "placement (--placement) to "+c.name)
					} else if err != nil || opened > leastLooks {
						t.Errorf("with placement %q, %d inputs were opened: %v", stated, opened, err)
					}
				}
			}
		})
	}
}
