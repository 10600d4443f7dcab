package vec

import "math"

// These kernels each turn a column v = scale·x into probabilities p, with one
// number τ for the column that makes them sum to 1.

// PowerSimplex sets dst = max(0, v + τ)^power.
func PowerSimplex(dst, x []float32, scale, power float32) {
	powerSimplex(dst[:len(x)], rows(x), scale, power)
}

// SigmoidSimplex sets dst = sigmoid(v + τ).
func SigmoidSimplex(dst, x []float32, scale float32) { sigmoidSimplex(dst[:len(x)], rows(x), scale) }

// OmegaSimplex sets dst to the solution of rho·p + log p = v + τ, which is
// Wright's ω function. scratch is twice as long as x.
func OmegaSimplex(dst, x, scratch []float32, scale, rho float32) {
	omegaSimplex(dst[:len(x)], rows(x), scratch[:2*len(x)], scale, rho)
}

// lowerColumn sets column j of dst to scale·x, less its greatest value.
func lowerColumn(dst, x []float32, j int, scale float32) {
	_, best := top(x, j, scale)
	for i := j; i < len(x); i += Lanes {
		dst[i] = float32(scale*x[i]) - best
	}
}

// normalizeColumn sets column j of dst to the values, divided by their sum.
func normalizeColumn(dst []float32, j int, value func(i int) float32) {
	var total float32
	for i := j; i < len(dst); i += Lanes {
		dst[i] = value(i)
		total += dst[i]
	}
	for i := j; i < len(dst); i += Lanes {
		dst[i] /= total
	}
}

func natural(x float32) float32 { return exp2(x * math.Log2E) }

// powerSimplexGo runs Newton's method on (Σp)^(1/power), which is nearly linear
// in τ. Below power 1 a label enters with infinite slope, so the steps are kept
// inside a bracket, and the last is taken on p itself, which τ cannot resolve.
func powerSimplexGo(dst, x []float32, scale, power float32) {
	for j := range Lanes {
		lowerColumn(dst, x, j, scale)
		var t, low, high, total, slope float32 = 1, 0, 1, 0, 0
		term := func(i int) (p, derivative float32) {
			base := t + dst[i]
			switch {
			case base == 1:
				return 1, 1
			case base > 0:
				p = natural(power * ln(base))
			}
			return p, p / max(base, 0x1p-60)
		}
		for {
			total, slope = 0, 0
			for i := j; i < len(x); i += Lanes {
				p, derivative := term(i)
				total, slope = total+p, slope+derivative
			}
			if far := total > 1+3e-5 || total < 1-3e-5; !far {
				break
			}
			if total < 1 {
				low = t
			} else {
				high = t
			}
			next := t - total/slope*(1-natural(-ln(total)/power))
			if low >= high*(1-0x1p-22) {
				next = high
			} else if inside := low < next && next < high; !inside {
				next = (low + high) / 2
			}
			if next == t {
				break
			}
			t = next
		}
		normalizeColumn(dst, j, func(i int) float32 {
			p, derivative := term(i)
			return max(0, p+(1-total)/slope*derivative)
		})
	}
}

// sigmoidSimplexGo runs Newton's method on s = exp τ, in which Σp is concave and
// rational. It starts below the root, where s(1+s) times the odds of all labels
// but the best is 1; that is already exact for a settled pixel.
func sigmoidSimplexGo(dst, x []float32, scale float32) {
	for j := range Lanes {
		lowerColumn(dst, x, j, scale)
		var rest, ties float32 = 0, -1
		for i := j; i < len(x); i += Lanes {
			switch dst[i] = natural(dst[i]); {
			case dst[i] <= 0x1p-99: // s would magnify the least value of exp
				dst[i] = 0
			case dst[i] < 1:
				rest += dst[i]
			default:
				ties++
			}
		}
		rest = max(rest+ties, 0x1p-100)
		s := 2 / (rest + float32(math.Sqrt(float64(rest*(rest+4)))))
		term := func(i int) float32 { return s * dst[i] / (1 + s*dst[i]) }
		for short := true; short; {
			var total, slope float32
			for i := j; i < len(x); i += Lanes {
				p := term(i)
				total, slope = total+p, slope+p*(1-p)
			}
			if short = 1-total > 1e-6; short {
				s += s * (1 - total) / slope
			}
		}
		normalizeColumn(dst, j, term)
	}
}

// omegaSimplexGo runs Newton's method on τ and every log p at once. Each
// equation is convex, so Σp stays above 1, by the second-order error of the step.
func omegaSimplexGo(dst, x, scratch []float32, scale, rho float32) {
	targets, gains := scratch[:len(x)], scratch[len(x):]
	for j := range Lanes {
		lowerColumn(dst, x, j, scale)
		for i := j; i < len(x); i += Lanes {
			targets[i] = dst[i] + rho
			dst[i], gains[i] = min(targets[i], 0), 0
		}
		var tau, change float32
		for range 64 {
			var total, predicted, slope float32
			for i := j; i < len(x); i += Lanes {
				y := dst[i] + change*gains[i]
				p := natural(y)
				w := rho * p
				gains[i] = 1 / (1 + w)
				dst[i] = gains[i] * (w*y + (targets[i] + tau - w))
				total, predicted, slope = total+p, predicted+p*(dst[i]-y), slope+p*gains[i]
			}
			change = (1 - total - predicted) / slope
			tau += change
			if total-1 <= 1e-5 {
				break
			}
		}
		normalizeColumn(dst, j, func(i int) float32 { return natural(dst[i] + change*gains[i]) })
	}
}
