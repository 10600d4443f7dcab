package vec

import (
	"math"
	"unsafe"
)

// whole returns how many of n elements the assembly takes; Go does the rest.
func whole(n int) int { return n &^ 15 }

func zip(fast, portable func(dst, x, y []float32), dst, x, y []float32) {
	n := whole(len(dst))
	fast(dst[:n], x[:n], y[:n])
	if n < len(dst) {
		portable(dst[n:], x[n:], y[n:])
	}
}

func apply(fast, portable func(dst, x []float32), dst, x []float32) {
	n := whole(len(dst))
	fast(dst[:n], x[:n])
	if n < len(dst) {
		portable(dst[n:], x[n:])
	}
}

// Add sets dst = x + y.
func Add(dst, x, y []float32) { zip(add, addGo, dst, x, y) }

// Sub sets dst = x − y.
func Sub(dst, x, y []float32) { zip(sub, subGo, dst, x, y) }

// Mul sets dst = x·y.
func Mul(dst, x, y []float32) { zip(mul, mulGo, dst, x, y) }

// Div sets dst = x/y.
func Div(dst, x, y []float32) { zip(div, divGo, dst, x, y) }

// Maximum sets dst = max(x, y).
func Maximum(dst, x, y []float32) { zip(maximum, maximumGo, dst, x, y) }

// Exp sets dst = eˣ, held between 2⁻¹⁰⁰ and 2¹²⁶.
func Exp(dst, x []float32) { apply(exp, expGo, dst, x) }

// ExpBelow sets dst = factors·exp(top − x), with the exponential held between 2⁻¹⁰⁰ and 1.
func ExpBelow(dst, x, top, factors []float32) {
	n := whole(len(dst))
	expBelow(dst[:n], x[:n], top[:n], factors[:n])
	expBelowGo(dst[n:], x[n:], top[n:], factors[n:])
}

// Log sets dst = log x, or −87.3 where x is below 2⁻¹²⁶.
func Log(dst, x []float32) { apply(log, logGo, dst, x) }

// Sqrt sets dst = √x.
func Sqrt(dst, x []float32) { apply(sqrt, sqrtGo, dst, x) }

// Axpby sets dst = a·x + b·y.
func Axpby(dst []float32, a float32, x []float32, b float32, y []float32) {
	n := whole(len(dst))
	axpby(dst[:n], x[:n], y[:n], a, b)
	axpbyGo(dst[n:], x[n:], y[n:], a, b)
}

// Axpy adds a·x to dst.
func Axpy(dst []float32, a float32, x []float32) { Axpby(dst, a, x, 1, dst) }

// Affine sets dst = a·x + b.
func Affine(dst []float32, a float32, x []float32, b float32) {
	n := whole(len(dst))
	affine(dst[:n], x[:n], a, b)
	affineGo(dst[n:], x[n:], a, b)
}

// Scale sets dst = a·x.
func Scale(dst []float32, a float32, x []float32) { Affine(dst, a, x, 0) }

// Clamp sets dst to x, held between low and high.
func Clamp(dst, x []float32, low, high float32) {
	n := whole(len(dst))
	clamp(dst[:n], x[:n], low, high)
	clampGo(dst[n:], x[n:], low, high)
}

// Sum returns Σx. Like the other totals it adds in float32, so it suits a block
// and not a whole image. It is finite only if every element is.
func Sum(x []float32) float32 {
	n := whole(len(x))
	return sum(x[:n]) + sumGo(x[n:])
}

// Dot returns Σx·y.
func Dot(x, y []float32) float32 {
	n := whole(len(x))
	return dot(x[:n], y[:n]) + dotGo(x[n:], y[n:])
}

// XLogX returns Σ x log x over the positive elements.
func XLogX(x []float32) float32 {
	n := whole(len(x))
	return xLogX(x[:n]) + xLogXGo(x[n:])
}

// Min returns the least element. It may pass over NaN.
func Min(x []float32) float32 {
	n := whole(len(x))
	return min(least(x[:n]), leastGo(x[n:]))
}

// Max returns the greatest element. It may pass over NaN.
func Max(x []float32) float32 {
	n := whole(len(x))
	return max(greatest(x[:n]), greatestGo(x[n:]))
}

// Prefetch asks for x to be brought into the cache, and does not wait for it.
func Prefetch[T float32 | uint32](x []T) {
	prefetch(unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(x))), len(x)))
}

func prefetchGo([]float32) {}

func addGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = x[i] + y[i]
	}
}

func subGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = x[i] - y[i]
	}
}

func mulGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = x[i] * y[i]
	}
}

func divGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = x[i] / y[i]
	}
}

func minimumGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = min(x[i], y[i])
	}
}

func maximumGo(dst, x, y []float32) {
	for i := range dst {
		dst[i] = max(x[i], y[i])
	}
}

func axpbyGo(dst, x, y []float32, a, b float32) {
	for i := range dst {
		dst[i] = a*x[i] + b*y[i]
	}
}

func affineGo(dst, x []float32, a, b float32) {
	for i := range dst {
		dst[i] = a*x[i] + b
	}
}

func clampGo(dst, x []float32, low, high float32) {
	for i := range dst {
		dst[i] = min(max(x[i], low), high)
	}
}

func exp2(x float32) float32 { return float32(math.Exp(math.Ln2 * float64(min(max(x, -100), 126)))) }
func ln(x float32) float32   { return float32(math.Log(float64(max(x, 0x1p-126)))) }

func expGo(dst, x []float32) {
	for i := range dst {
		dst[i] = exp2(x[i] * math.Log2E)
	}
}

func expBelowGo(dst, x, top, factors []float32) {
	for i := range dst {
		dst[i] = factors[i] * exp2(min(0, (top[i]-x[i])*math.Log2E))
	}
}

func logGo(dst, x []float32) {
	for i := range dst {
		dst[i] = ln(x[i])
	}
}

func sqrtGo(dst, x []float32) {
	for i := range dst {
		dst[i] = float32(math.Sqrt(float64(x[i])))
	}
}

func sumGo(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(v)
	}
	return float32(total)
}

func dotGo(x, y []float32) float32 {
	var total float64
	for i, v := range x {
		total += float64(v * y[i])
	}
	return float32(total)
}

func xLogXGo(x []float32) float32 {
	var total float64
	for _, v := range x {
		total += float64(max(v, 0) * ln(v))
	}
	return float32(total)
}

func leastGo(x []float32) float32 {
	best := float32(math.Inf(1))
	for _, v := range x {
		best = min(best, v)
	}
	return best
}

func greatestGo(x []float32) float32 {
	best := float32(math.Inf(-1))
	for _, v := range x {
		best = max(best, v)
	}
	return best
}
