package field

import "math"

func extremes(x []float32) (low, high float32, nan bool) {
	low, high = float32(math.Inf(1)), float32(math.Inf(-1))
	for _, v := range x {
		if v < low {
			low = v
		}
		if v > high {
			high = v
		}
		if v != v {
			nan = true
		}
	}
	return low, high, nan
}

func blend(dst, a, b []float32, wa, wb float32) {
	a, b = a[:len(dst)], b[:len(dst)]
	for j := range dst {
		dst[j] = wa*a[j] + wb*b[j]
	}
}

func scale(dst, src []float32, s float32) {
	src = src[:len(dst)]
	for j := range dst {
		dst[j] = s * src[j]
	}
}

// scaledLog sets x to s*log(max(x, floor)).
func scaledLog(x []float32, floor, s float32) {
	for j, v := range x {
		x[j] = s * float32(math.Log(float64(max(v, floor))))
	}
}

// softmin turns a block of energies into probabilities.
func softmin(block []float32) {
	for j := range BlockSize {
		least, sum := block[j], float32(0)
		for i := j; i < len(block); i += BlockSize {
			least = min(least, block[i])
		}
		for i := j; i < len(block); i += BlockSize {
			block[i] = float32(math.Exp(float64(least - block[i])))
			sum += block[i]
		}
		for i := j; i < len(block); i += BlockSize {
			block[i] /= sum
		}
	}
}
