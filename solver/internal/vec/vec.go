// Package vec holds the solvers' block kernels in portable Go.
package vec

import "math"

const lanes = 192

func Add(dst, a, b []float32)           { Axpby(dst, 1, a, 1, b) }
func Sub(dst, a, b []float32)           { Axpby(dst, 1, a, -1, b) }
func Scale(dst, a []float32, s float32) { Axpby(dst, s, a, 0, a) }
func Axpby(dst []float32, s float32, a []float32, t float32, b []float32) {
	for i := range dst {
		dst[i] = s*a[i] + t*b[i]
	}
}
func Dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}
func Log(dst, a []float32) {
	for i := range dst {
		dst[i] = float32(math.Log(float64(max(a[i], 1e-37))))
	}
}
func XLogX(a []float32) (sum float64) {
	for _, x := range a {
		if x > 0 {
			sum += float64(x) * math.Log(float64(x))
		}
	}
	return sum
}
func best(x []float32, j int, s float32) int {
	b := j
	for i := j; i < len(x); i += lanes {
		if s*x[i] > s*x[b] {
			b = i
		}
	}
	return b
}
func ArgMax(dst []uint16, x []float32) {
	for j := range dst {
		dst[j] = uint16(best(x, j, 1) / lanes)
	}
}
func Vertex(dst, x []float32) {
	for j := range lanes {
		b := best(x, j, -1)
		for i := j; i < len(x); i += lanes {
			dst[i] = 0
		}
		dst[b] = 1
	}
}
func Softmax(dst, x []float32, s float32) {
	for j := range lanes {
		top, sum := x[best(x, j, s)], float32(0)
		for i := j; i < len(x); i += lanes {
			dst[i] = float32(math.Exp(float64(max(s*(x[i]-top), -60))))
			sum += dst[i]
		}
		for i := j; i < len(x); i += lanes {
			dst[i] /= sum
		}
	}
}
func Project(dst, x []float32, s float32) {
	for j := range lanes {
		top, tau := x[best(x, j, s)], float32(-1)
		for {
			var sum, count float32
			for i := j; i < len(x); i += lanes {
				if v := s * (x[i] - top); v > tau {
					sum, count = sum+v, count+1
				}
			}
			if !((sum-1)/count > tau) {
				break
			}
			tau = (sum - 1) / count
		}
		for i := j; i < len(x); i += lanes {
			dst[i] = max(0, s*(x[i]-top)-tau)
		}
	}
}
