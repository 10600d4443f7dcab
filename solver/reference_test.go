package solver_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/solver"
)

// This file is the slow, obvious version of everything, in float64.

// problem is a small explicit model. Label k of pixel i is element k*n+i.
type problem struct {
	n, k int
	p    *mat.SymDense
	u    []float64
}

// randomProblem has no terms within a pixel, so its P is indefinite.
func randomProblem(seed uint64, n, k int, strength float64) problem {
	random := rand.New(rand.NewPCG(seed, 0))
	q := problem{n, k, mat.NewSymDense(n*k, nil), make([]float64, n*k)}
	for a := range n * k {
		q.u[a] = float64(float32(random.NormFloat64()))
		for b := range a {
			if a%n != b%n {
				q.p.SetSym(a, b, strength*random.NormFloat64()/math.Sqrt(float64(n)))
			}
		}
	}
	return q
}

// concaveProblem is a Potts model under an exact Gaussian kernel.
func concaveProblem(seed uint64, n, k int, strength float64) problem {
	q := randomProblem(seed, n, k, 0)
	for a := range n * k {
		for b := a / n * n; b <= a; b++ {
			q.p.SetSym(a, b, -strength/3*math.Exp(-float64((a-b)*(a-b))/4))
		}
	}
	return q
}

func (q problem) matrix(t testing.TB) solver.Model {
	t.Helper()
	m, err := solver.NewMatrix(q.n, q.k, mat.DenseCopyOf(q.p).RawMatrix().Data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// promisedConcave is a model that says that it is concave, and hides its entries.
type promisedConcave struct{ solver.Model }

func (promisedConcave) Concave() bool { return true }

func (q problem) field(x []float64) *field.Field {
	f := field.New(field.Shape{q.n}, q.k)
	for i, v := range x {
		f.Data[i] = float32(v)
	}
	return f
}

func widen(x []float32) []float64 {
	wide := make([]float64, len(x))
	for i, v := range x {
		wide[i] = float64(v)
	}
	return wide
}

func (q problem) solve(t testing.TB, options solver.Options) *solver.Result {
	t.Helper()
	return q.solveOn(t, q.matrix(t), options)
}

func (q problem) solveOn(t testing.TB, model solver.Model, options solver.Options) *solver.Result {
	t.Helper()
	result, err := solver.Solve(context.Background(), model, q.field(q.u), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// mix returns a·x + b·y.
func mix(a float64, x []float64, b float64, y []float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(x)), floats.ScaleTo(make([]float64, len(x)), a, x), b, y)
}

func (q problem) times(x []float64) []float64 {
	var product mat.VecDense
	product.MulVec(q.p, mat.NewVecDense(len(x), x))
	return product.RawVector().Data
}

func (q problem) gradient(x []float64) []float64 { return mix(1, q.times(x), 1, q.u) }

func (q problem) energy(x []float64) float64 { return floats.Dot(x, mix(0.5, q.times(x), 1, q.u)) }

func (q problem) vertex(labels []field.Label) []float64 {
	x := make([]float64, len(q.u))
	for i, label := range labels {
		x[int(label)*q.n+i] = 1
	}
	return x
}

// optimum enumerates all labellings.
func (q problem) optimum() float64 {
	least, labels := math.Inf(1), make([]field.Label, q.n)
	for code := range int(math.Pow(float64(q.k), float64(q.n))) {
		for i := range labels {
			labels[i], code = field.Label(code%q.k), code/q.k
		}
		least = min(least, q.energy(q.vertex(labels)))
	}
	return least
}

// topEigenvalue is P's on the vectors whose pixels sum to 0, and at least 0.
func (q problem) topEigenvalue() float64 {
	size := len(q.u)
	center := mat.NewDense(size, size, nil)
	for a := range size {
		for b := a % q.n; b < size; b += q.n {
			center.Set(a, b, -1/float64(q.k))
		}
		center.Set(a, a, center.At(a, a)+1)
	}
	var restricted mat.Dense
	restricted.Product(center, q.p, center)
	var eigen mat.EigenSym
	eigen.Factorize(mat.NewSymDense(size, restricted.RawMatrix().Data), false)
	return max(0, slices.Max(eigen.Values(nil)))
}

// penalty is a separable convex function, by its value and slope at one number.
type penalty struct {
	value, slope func(x float64) float64
	convexity    float64
}

func xlogx(x float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * math.Log(x)
}

func power(lambda, q float64) penalty {
	return penalty{
		value: func(x float64) float64 { return lambda / q * math.Pow(max(x, 0), q) },
		slope: func(x float64) float64 { return lambda * math.Pow(max(x, 0), q-1) },
	}
}

func euclidean(lambda float64) penalty {
	g := power(lambda, 2)
	g.convexity = lambda
	return g
}

// entropy is λ x log x + (ρ/2)x².
func entropy(lambda, rho float64) penalty {
	return penalty{
		func(x float64) float64 { return lambda*xlogx(x) + rho/2*x*x },
		func(x float64) float64 { return lambda*(math.Log(x)+1) + rho*x },
		lambda + rho,
	}
}

func binaryEntropy(lambda float64) penalty {
	return penalty{
		func(x float64) float64 { return lambda * (xlogx(x) + xlogx(1-x)) },
		func(x float64) float64 { return lambda * math.Log(x/(1-x)) },
		4 * lambda,
	}
}

func (g penalty) sum(x []float64) (sum float64) {
	for _, v := range x {
		sum += g.value(v)
	}
	return sum
}

// bisect returns the point in [low, high] at which an increasing f passes 0.
func bisect(low, high float64, f func(float64) float64) float64 {
	for range 45 {
		if middle := (low + high) / 2; f(middle) > 0 {
			high = middle
		} else {
			low = middle
		}
	}
	return (low + high) / 2
}

// argmin solves one pixel's subproblem from c + g′(p) = τ and Σp = 1.
func (g penalty) argmin(c []float64) []float64 {
	p := make([]float64, len(c))
	if g.slope(0.5) == g.slope(0.25) {
		p[floats.MinIdx(c)] = 1
		return p
	}
	least := floats.Min(c)
	bisect(g.slope(0.5/float64(len(c))), g.slope(1-1e-13), func(tau float64) float64 {
		for k := range p {
			p[k] = bisect(0, 1, func(x float64) float64 { return c[k] - least + g.slope(x) - tau })
		}
		return floats.Sum(p) - 1
	})
	return p
}

// perPixel applies f to the labels of each pixel.
func (q problem) perPixel(x []float64, f func([]float64) []float64) []float64 {
	result, pixel := make([]float64, len(x)), make([]float64, q.k)
	for i := range q.n {
		for k := range pixel {
			pixel[k] = x[k*q.n+i]
		}
		for k, v := range f(pixel) {
			result[k*q.n+i] = v
		}
	}
	return result
}

func softmin(c []float64) []float64 {
	p := make([]float64, len(c))
	for k := range c {
		p[k] = math.Exp(floats.Min(c) - c[k])
	}
	floats.Scale(1/floats.Sum(p), p)
	return p
}

func project(v []float64) []float64 {
	p := make([]float64, len(v))
	bisect(floats.Max(v)-1, floats.Max(v), func(tau float64) float64 {
		for k := range p {
			p[k] = max(0, v[k]-tau)
		}
		return 1 - floats.Sum(p)
	})
	return p
}

// objective is F = f + g, with f = E + Σ (a/2)x² + bx.
type objective struct {
	problem
	g    penalty
	a, b []float64
}

func (q problem) objective(o solver.Options) objective {
	f := objective{q, power(0, 2), make([]float64, len(q.u)), make([]float64, len(q.u))}
	switch o.Method {
	case solver.MeanField:
		f.g = entropy(1, 0)
	case solver.EntropicFW:
		f.g = entropy(o.Lambda, 0)
	case solver.EuclideanFW:
		f.g = euclidean(o.Lambda)
	case solver.PowerFW:
		f.g = power(o.Lambda, o.Exponent)
		f.g.convexity = solver.Power{Lambda: o.Lambda, Exponent: o.Exponent}.Convexity()
	case solver.BinaryEntropyFW:
		f.g = binaryEntropy(o.Lambda)
	case solver.PGD:
		f.g = euclidean(1)
		floats.AddConst(-1, f.a)
	case solver.CCCP:
		f.g = entropy(1, o.Curvature)
		floats.AddConst(-o.Curvature, f.a)
	case solver.ConvexFW:
		for row := range f.a {
			f.a[row] = floats.Norm(mat.Row(nil, row, q.p), 1)
			f.b[row] = -f.a[row] / 2
		}
	}
	return f
}

func (f objective) value(x []float64) float64 {
	sum := f.energy(x) + f.g.sum(x)
	for i, v := range x {
		sum += f.a[i]/2*v*v + f.b[i]*v
	}
	return sum
}

// direction returns p − x and the gap.
func (f objective) direction(x []float64) (d []float64, gap float64) {
	c := f.gradient(x)
	for i, v := range x {
		c[i] += f.a[i]*v + f.b[i]
	}
	p := f.perPixel(c, f.g.argmin)
	d = mix(1, p, -1, x)
	return d, f.g.sum(x) - f.g.sum(p) - floats.Dot(c, d)
}

func (f objective) smoothness(top float64) float64 { return max(0, top+floats.Max(f.a)) }

func scheduledStep(o solver.Options, k int) float64 {
	switch {
	case o.Steps != nil:
		return o.Steps[min(k, len(o.Steps)-1)]
	case o.StepRule == solver.Harmonic:
		return o.Step * 2 / float64(k+2)
	case o.StepRule == solver.InverseSqrt:
		return o.Step / math.Sqrt(float64(k+1))
	}
	return o.Step
}

func (f objective) step(o solver.Options, k int, x, d []float64, gap float64) float64 {
	length, sigma := floats.Norm(d, 2), f.g.convexity
	switch o.StepRule {
	case solver.Length:
		return min(1, o.Step/length)
	case solver.Adaptive:
		return min(1, (gap/(length*length)+sigma/2)/(f.smoothness(o.Curvature)+sigma))
	case solver.LineSearch:
		at := func(step float64) float64 { return f.value(mix(1, x, step, d)) }
		step := bisect(1e-7, 1-1e-7, func(s float64) float64 { return at(s+1e-7) - at(s-1e-7) })
		if at(1) <= at(step) {
			return 1
		}
		return step
	}
	return scheduledStep(o, k)
}

// iterates returns x⁰ to the last. Every option that matters must be given.
func (q problem) iterates(o solver.Options) [][]float64 {
	x := q.perPixel(q.u, softmin)
	if o.Start != nil {
		x = widen(o.Start.(*field.Field).Data)
	}
	path := [][]float64{x}
	f, extrapolated, t, dual := q.objective(o), x, 1.0, make([]float64, len(x))
	for k := range o.Iterations {
		step := scheduledStep(o, k)
		switch o.Method {
		case solver.PGM:
			next := q.perPixel(mix(1, extrapolated, -step, q.gradient(extrapolated)), project)
			tNext := (1 + math.Sqrt(1+4*t*t)) / 2
			x, extrapolated, t = next, mix(1, next, (t-1)/tNext, mix(1, next, -1, x)), tNext
		case solver.ADMM:
			first := q.perPixel(mix(1, x, -step, mix(0.5, q.gradient(x), 1, dual)), project)
			x = q.perPixel(mix(1, first, -step, mix(0.5, q.gradient(first), -1, dual)), project)
			dual = mix(1, dual, 1/step, mix(1, first, -1, x))
		case solver.EMD:
			c := q.gradient(x)
			for i := range c {
				c[i] = step*c[i] - math.Log(x[i])
			}
			x = q.perPixel(c, softmin)
		default:
			d, gap := f.direction(x)
			x = mix(1, x, f.step(o, k, x, d, gap), d)
		}
		path = append(path, x)
	}
	return path
}
