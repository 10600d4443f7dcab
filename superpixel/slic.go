package superpixel

import (
	"context"
	"math"

	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
)

const (
	// slicRounds is how often the centres move. They hardly do after that.
	slicRounds  = 4
	rowsPerBand = 32
	// samplesAcross is the least number of samples across a cell from which its
	// centre is estimated; only the last assignment needs every pixel.
	samplesAcross = 4
)

type center struct {
	color Color
	y, x  float32
}

// slic is k-means on colour and position in which each centre competes only
// for the pixels within one grid step of it (Achanta et al. 2012).
type slic struct {
	colors        []Color
	height, width int
	reachY        float32
	reachX        float32
	spatial       float32 // the weight of squared distance in pixels
	centers       []center
	owner         []int32
	distance      []float32
}

// cluster returns the cluster of each pixel. Clusters need not be connected.
func cluster(ctx context.Context, colors []Color, height, width int, o Options) (owner []int32, err error) {
	step := math.Sqrt(float64(height*width) / float64(o.Count))
	rows := min(max(int(math.Round(float64(height)/step)), 1), height, o.Count)
	columns := min(max(int(math.Round(float64(o.Count)/float64(rows))), 1), width)
	s := slic{
		colors: colors, height: height, width: width,
		reachY: float32(height) / float32(rows), reachX: float32(width) / float32(columns),
		owner: make([]int32, len(colors)), distance: pool.Get[float32](len(colors)),
	}
	defer pool.Put(s.distance)
	s.spatial = float32(o.Compactness*o.Compactness) / (s.reachY * s.reachX)
	for row := range rows {
		for column := range columns {
			y, x := (float32(row)+0.5)*s.reachY, (float32(column)+0.5)*s.reachX
			s.centers = append(s.centers, center{colors[int(y)*width+int(x)], y - 0.5, x - 0.5})
		}
	}
	stride := max(1, int(min(s.reachY, s.reachX)/samplesAcross+0.5))
	for range slicRounds {
		if err := s.assign(ctx, stride, o.Threads); err != nil {
			return nil, err
		}
		s.recenter(stride)
	}
	return s.owner, s.assign(ctx, 1, o.Threads)
}

// assign gives each pixel whose coordinates are multiples of stride to its
// nearest centre, or to −1 if none reaches it.
func (s *slic) assign(ctx context.Context, stride, threads int) error {
	band := max(rowsPerBand, int(s.reachY))
	return parallel.ForSpans(ctx, threads, s.height, band, func(_, top, bottom int) {
		for y := roundUp(top, stride); y < bottom; y += stride {
			for i := y * s.width; i < (y+1)*s.width; i += stride {
				s.owner[i], s.distance[i] = -1, math.MaxFloat32
			}
		}
		for id, c := range s.centers {
			from, to := max(top, int(c.y-s.reachY+1)), min(bottom, int(c.y+s.reachY)+1)
			if from >= to {
				continue
			}
			left, right := roundUp(max(0, int(c.x-s.reachX+1)), stride), min(s.width, int(c.x+s.reachX)+1)
			for y := roundUp(from, stride); y < to && left < right; y += stride {
				s.claim(int32(id), y, left, right, stride)
			}
		}
	})
}

// claim lets a centre take the pixels of one row to which it is the nearest so far.
func (s *slic) claim(id int32, y, left, right, stride int) {
	c := &s.centers[id]
	colors := s.colors[y*s.width+left : y*s.width+right]
	owner, distance := s.owner[y*s.width+left:][:len(colors)], s.distance[y*s.width+left:][:len(colors)]
	l, a, b, spatial := c.color[0], c.color[1], c.color[2], s.spatial
	dy, dx, step := float32(y)-c.y, float32(left)-c.x, float32(stride)
	vertical := spatial * dy * dy
	for i := 0; i < len(colors); i += stride {
		p := &colors[i]
		dl, da, db := p[0]-l, p[1]-a, p[2]-b
		// Floats of 0 or more order as their bits do, and integers are
		// compared without a branch, which here would be unpredictable.
		d := math.Float32bits(dl*dl + da*da + db*db + (vertical + spatial*dx*dx))
		best, holder := math.Float32bits(distance[i]), owner[i]
		if d < best {
			best, holder = d, id
		}
		distance[i], owner[i] = math.Float32frombits(best), holder
		dx += step
	}
}

func (s *slic) recenter(stride int) {
	type sum struct{ l, a, b, y, x, count float32 }
	sums := make([]sum, len(s.centers))
	for y := 0; y < s.height; y += stride {
		for x := 0; x < s.width; x += stride {
			if id := s.owner[y*s.width+x]; id >= 0 {
				t, c := &sums[id], &s.colors[y*s.width+x]
				*t = sum{t.l + c[0], t.a + c[1], t.b + c[2], t.y + float32(y), t.x + float32(x), t.count + 1}
			}
		}
	}
	for id, t := range sums {
		if t.count > 0 {
			s.centers[id] = center{Color{t.l / t.count, t.a / t.count, t.b / t.count}, t.y / t.count, t.x / t.count}
		}
	}
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
