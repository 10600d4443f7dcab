package solver

import (
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Iterate describes one point x of a solver's path. All sums are over the whole
// image, not per pixel.
type Iterate struct {
	Iteration int `json:"iteration"`
	// Energy is the relaxed energy E(x).
	Energy float64 `json:"relaxed_energy"`
	// Objective is what the solver minimises: E(x) plus its regularizer.
	Objective float64 `json:"objective"`
	// Discrete is the energy of x's likeliest labels.
	Discrete float64 `json:"discrete_energy"`
	// Gap is the conditional gradient norm, which is 0 only at a stationary
	// point. For pgm, admm and emd it is that of plain Frank-Wolfe.
	Gap float64 `json:"gap"`
	// Step is the α that led from the iterate before to this one.
	Step float64 `json:"step"`
}

// monitor measures iterates as the sweeps pass over them. The methods that
// algorithms call do nothing on a nil monitor.
type monitor struct {
	*run
	energy, added, gap total
	path               []Iterate
	step               float64
	// rounded multiplies labellings, while the run's operator is busy with x.
	rounded field.Operator
}

func newMonitor(r *run) *monitor {
	m := &monitor{run: r, energy: r.newTotal(), added: r.newTotal(), gap: r.newTotal()}
	if r.Trace {
		m.rounded = r.model.Operator(field.OperatorOptions{Threads: r.Threads, SumsToOne: true})
	}
	return m
}

func (m *monitor) close() {
	if m.rounded != nil {
		m.rounded.Close()
	}
}

// observe is shown a block of the iterate and of ∇E there.
func (m *monitor) observe(w *worker, x, gradient []float32) {
	if m == nil {
		return
	}
	copy(m.solution.at(w.block), x)
	if !m.Trace && !m.Bounds {
		return
	}
	m.energy[w.block] = m.energyOf(w, x, gradient)
	m.added[w.block] = m.split.g.Value(x, w.pixels)
	if m.split.h != nil {
		m.added[w.block] += m.split.h.value(w, x)
	}
}

func (m *monitor) observeGap(w *worker, gap float64) {
	if m != nil {
		m.gap[w.block] = gap
	}
}

// observeUnregularized serves algorithms that have no gap of their own.
func (m *monitor) observeUnregularized(w *worker, x, gradient []float32) {
	if m == nil {
		return
	}
	m.observe(w, x, gradient)
	vec.Vertex(w.spare, gradient)
	vec.ClearPadding(w.spare, w.pixels)
	vec.Sub(w.spare, x, w.spare)
	m.observeGap(w, float64(vec.Dot(gradient, w.spare)))
}

func (m *monitor) stepped(step float64) {
	if m != nil {
		m.step = step
	}
}

// conclude adds up what the last sweep observed.
func (m *monitor) conclude() (converged bool, err error) {
	energy := m.energy.sum()
	point := Iterate{Iteration: m.iteration, Energy: energy, Objective: energy + m.added.sum(), Gap: max(0, m.gap.sum()), Step: m.step}
	if m.Trace {
		point.Discrete, err = m.vertexEnergy(m.rounded, func(w *worker, x []float32) {
			vec.Scale(x, -1, m.solution.at(w.block))
			vec.Vertex(x, x)
		})
	}
	if m.Trace || m.Bounds {
		m.path = append(m.path, point)
	}
	// The gap says nothing about a start that may lie outside the simplex.
	feasible := m.iteration > 0 || m.sumsToOne
	return feasible && m.Tolerance > 0 && point.Gap <= m.Tolerance*float64(m.pixels), err
}

func (m *monitor) report(result *Result) (err error) {
	if m.Trace {
		result.Trace = m.path
	}
	if m.Bounds {
		result.Bounds, err = m.bounds(m.path)
	}
	return err
}
