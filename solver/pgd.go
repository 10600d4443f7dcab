package solver

import "github.com/crfine/crfine/internal/engine/vec"

// Projected gradient descent, p = Π(x − ∇E(x)), is Frank-Wolfe with
// f = E − ½‖x‖² and g = ½‖x‖². It so gets every step rule and guarantee.
func init() {
	methods[projectedGradient] = definition{split: func(*run) (split, error) {
		return split{g: euclidean{1}, h: spherical(-1), spread: func() float64 { return 0 }}, nil
	}}
}

// spherical is h = (s/2)‖x‖².
type spherical float64

func (s spherical) addGradient(_ *worker, c, x []float32) { vec.Axpy(c, float32(s), x) }

func (s spherical) value(w *worker, x []float32) float64 { return s.curvature(w, x) / 2 }

func (s spherical) curvature(_ *worker, d []float32) float64 {
	return float64(s) * float64(vec.Dot(d, d))
}

func (s spherical) top() float64 { return float64(s) }
