package matte

import "github.com/crfine/crfine/internal/engine/vec"

// Three guesses at a pixel's alpha are averaged, each weighted by how sure it is: the
// blurred mask, the pixel's colour, and the network's probability. The last two count for
// nothing where both sides of the border are alike, as they are for a coarse network.
const (
	// colorNoise is the squared distance between colours of 0–255 that means little, and
	// textureNoise is how much the variance of each side's colours adds to it.
	colorNoise, textureNoise = 600, 2
	// beliefNoise is the same for the network's probability.
	beliefNoise = 0.02
	// haze is how near to 0 or 1 an alpha is taken for that.
	haze = 0.04
)

// The bands are red, green, blue, the network's probability, and the colour's squared length.
const beliefBand, squareBand, bandCount = 3, 4, 5

// edge holds a patch's planes.
type edge struct {
	// object is 1 within the mask, and 0 outside.
	object []float32
	bands  [bandCount][]float32

	// These are nil in a patch that has no border. The first two are the object,
	// blurred a little and over the edge's whole reach.
	guess, depth    []float32
	inside, outside side
}

// side holds weighted sums over the pixels nearby that lie on one side of the border.
type side struct {
	weight []float32
	bands  [bandCount][]float32
}

func (e *edge) measure(p *patch) {
	n := len(e.object)
	e.guess, e.depth = p.blurred(e.object, p.unit), p.blurred(e.object, 2*p.unit)
	squares, product := p.buffer(n), p.buffer(n)
	clear(squares)
	for _, color := range e.bands[:3] {
		vec.Mul(product, color, color)
		vec.Add(squares, squares, product)
	}
	e.bands[squareBand] = squares

	ground, groundDepth := p.buffer(n), p.buffer(n)
	vec.Affine(ground, -1, e.object, 1)
	vec.Affine(groundDepth, -1, e.depth, 1)
	e.inside, e.outside = e.sum(p, e.object, e.depth), e.sum(p, ground, groundDepth)
}

// sum weights a side's pixels by the fourth power of their depth, since the deeper are less mixed.
func (e *edge) sum(p *patch, member, depth []float32) (s side) {
	weight, product := p.buffer(len(depth)), p.buffer(len(depth))
	vec.Mul(weight, depth, member)
	vec.Mul(weight, weight, weight)
	vec.Mul(weight, weight, weight)
	s.weight = p.blurred(weight, 2*p.unit)
	for b, band := range e.bands {
		vec.Mul(product, weight, band)
		s.bands[b] = p.blurred(product, 2*p.unit)
	}
	return s
}

// at returns the side's mean bands near a pixel, and the variance of its colours.
func (s *side) at(i int) (mean [bandCount]float32, variance float32) {
	for b, sums := range s.bands {
		mean[b] = sums[i] / s.weight[i]
	}
	return mean, max(0, mean[squareBand]-mean[0]*mean[0]-mean[1]*mean[1]-mean[2]*mean[2])
}

func (e *edge) pixel(i int) [4]uint8 {
	if e.guess != nil && e.inside.weight[i] > 0 && e.outside.weight[i] > 0 {
		return e.mixed(i)
	}
	if e.object[i] == 0 {
		return [4]uint8{}
	}
	return [4]uint8{level(e.bands[0][i]), level(e.bands[1][i]), level(e.bands[2][i]), 255}
}

// mixed returns a pixel that has both sides within reach.
func (e *edge) mixed(i int) (rgba [4]uint8) {
	front, frontVariance := e.inside.at(i)
	back, backVariance := e.outside.at(i)
	guess, depth := e.guess[i], e.depth[i]
	sureness := 1 / (max(0, 4*depth*(1-depth)) + 1e-6)
	sum := sureness * guess
	for b, band := range e.bands[:squareBand] {
		noise := colorNoise + textureNoise*(guess*frontVariance+(1-guess)*backVariance)
		if b == beliefBand {
			noise = beliefNoise
		}
		contrast := front[b] - back[b]
		sum += (band[i] - back[b]) * contrast / noise
		sureness += contrast * contrast / noise
	}
	alpha := min(max((sum/sureness-haze)/(1-2*haze), 0), 1)

	// The object gets its share of what the mix of the two means leaves unexplained.
	for c, band := range e.bands[:3] {
		rgba[c] = level(front[c] + alpha*(band[i]-alpha*front[c]-(1-alpha)*back[c]))
	}
	rgba[3] = level(255 * alpha)
	return rgba
}

func level(value float32) uint8 { return uint8(min(max(int32(value+0.5), 0), 255)) }
