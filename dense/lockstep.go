package dense

import (
	"context"
	"iter"
	"math"
	"slices"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/engine/parallel"
	"github.com/crfine/crfine/internal/engine/pool"
	"github.com/crfine/crfine/internal/engine/vec"
)

// Lockstep calls solve for each of so many problems of two labels. They take turns,
// and the models that they join share their sweeps if they have the same kernels.
// Each problem gives its solver the model that join returns.
//
// A lattice filters four channels for the price of one, and a problem of two labels
// needs only one: the other's product is the kernel's row sums less that.
func Lockstep(ctx context.Context, problems int, solve func(i int, join func(*Model) solverModel) error) error {
	var failure error
	resumes := make([]func() (*member, bool), problems)
	for i := range resumes {
		var stop func()
		resumes[i], stop = iter.Pull(func(wait func(*member) bool) {
			if err := solve(i, (&seat{wait: wait}).join); failure == nil {
				failure = err
			}
		})
		defer stop()
	}
	for {
		var teams []*team
		for _, resume := range resumes {
			if m, waits := resume(); waits {
				teams = m.enrol(teams)
			} else if failure != nil {
				return failure
			}
		}
		if teams == nil {
			return nil
		}
		for _, t := range teams {
			if err := t.sweep(ctx); err != nil {
				return err
			}
		}
	}
}

// seat is one problem's place in a lockstep.
type seat struct {
	wait func(*member) bool
	// taken says that one of its operators is open. Any other works alone.
	taken bool
}

func (s *seat) join(m *Model) solverModel { return joined{m, s} }

type joined struct {
	*Model
	seat *seat
}

func (j joined) Operator(options field.OperatorOptions) field.Operator {
	potts, factors := j.asPotts()
	if j.labels != 2 || potts == nil || !options.SumsToOne || options.Transpose || j.seat.taken {
		return j.Model.Operator(options)
	}
	j.seat.taken = true
	m := &member{seat: j.seat, pixels: j.pixels, threads: options.Threads}
	strength := potts.strength()
	for _, term := range potts.terms {
		m.terms = append(m.terms, Term{term.Kernel, Potts(term.Compatibility.weight / strength)})
	}
	m.scales, m.floor = [2]float32{float32(strength * factors[0]), float32(strength * factors[1])}, float32(lockstepTolerance/max(1, strength))
	return m
}

// lockstepTolerance is the most by which flushing small values to 0 changes an entry of Px.
const lockstepTolerance = 1e-3

// member is the operator of one problem.
type member struct {
	seat            *seat
	team            *team
	pixels, threads int
	// terms are Potts terms of strength 1, and scales each label's multiple of them.
	terms  []Term
	scales [2]float32
	floor  float32

	// visit is set while the member waits for a sweep.
	visit field.Visit
	// sent says that its last sweep returned a vector, and sending that this one does.
	sent, sending bool
}

func (m *member) Workers() int { return parallel.Workers(m.threads, vec.Blocks(m.pixels)) }

func (m *member) Sweep(_ context.Context, visit field.Visit) error {
	if m.visit = visit; !m.seat.wait(m) {
		return context.Canceled // another problem has failed
	}
	return nil
}

func (m *member) Close() {
	if m.seat.taken = false; m.team != nil {
		m.team.leave()
	}
}

// enrol adds the member's team to those that are about to sweep.
func (m *member) enrol(teams []*team) []*team {
	if m.team == nil {
		alike := func(a, b Term) bool {
			return a.Kernel == b.Kernel && math.Abs(a.Compatibility.weight-b.Compatibility.weight) <= 1e-6*math.Abs(a.Compatibility.weight)
		}
		m.team = new(team)
		for _, t := range teams {
			if t.operator == nil && slices.EqualFunc(t.members[0].terms, m.terms, alike) {
				m.team = t
			}
		}
		m.team.members = append(m.team.members, m)
		m.team.open++
	}
	if slices.Contains(teams, m.team) {
		return teams
	}
	return append(teams, m.team)
}

// team is one operator with a channel for each member's label 1. Its first vector
// has ones in a further channel, whose product is the row sums.
type team struct {
	members  []*member
	open     int
	operator field.Operator
	sweeps   int // that have returned a vector
	sums     []float32
	scratch  []float32 // for each worker, a block of the team's vector and one of a member's
}

func (t *team) leave() {
	if t.open--; t.open == 0 && t.operator != nil {
		t.operator.Close()
		pool.Put(t.sums)
		pool.Put(t.scratch)
	}
}

func (t *team) sweep(ctx context.Context) error {
	first, count := t.members[0], len(t.members)
	size := (count + 3) * field.BlockSize
	if t.operator == nil {
		model, err := NewModel(first.pixels, count+1, first.terms...)
		if err != nil {
			return err
		}
		t.operator = model.Operator(field.OperatorOptions{Threads: first.threads})
		t.sums, t.scratch = pool.Get[float32](vec.Blocks(first.pixels)*field.BlockSize), pool.Get[float32](t.operator.Workers()*size)
	}
	err := t.operator.Sweep(ctx, func(worker, block int, products []float32) []float32 {
		scratch := t.scratch[worker*size:][:size]
		return t.visit(worker, block, products, scratch[2*field.BlockSize:], scratch[:2*field.BlockSize])
	})
	if slices.ContainsFunc(t.members, func(m *member) bool { return m.sending }) {
		t.sweeps++
	}
	for _, m := range t.members {
		m.visit, m.sent, m.sending = nil, m.sending, false
	}
	return err
}

func (t *team) visit(worker, block int, products, next, own []float32) []float32 {
	sums, last, sending := vec.Row(t.sums, block), len(t.members), false
	if t.sweeps == 1 && products != nil {
		copy(sums, vec.Row(products, last))
	}
	for k, m := range t.members {
		var x []float32
		switch {
		case m.visit == nil: // it has finished
		case m.sent:
			vec.Axpby(vec.Row(own, 0), m.scales[0], sums, -m.scales[0], vec.Row(products, k))
			vec.Scale(vec.Row(own, 1), m.scales[1], vec.Row(products, k))
			x = m.visit(worker, block, own)
		default:
			x = m.visit(worker, block, nil)
		}
		row := vec.Row(next, k)
		if x == nil {
			clear(row)
			continue
		}
		// Exact zeros are not splatted, and most of an image is background.
		vec.Clamp(row, vec.Row(x, 1), -m.floor, m.floor)
		vec.Sub(row, vec.Row(x, 1), row)
		if sending = true; block == 0 {
			m.sending = true
		}
	}
	if !sending {
		return nil
	}
	if clear(vec.Row(next, last)); t.sweeps == 0 {
		vec.Affine(vec.Row(next, last), 0, vec.Row(next, last), 1)
	}
	return next
}
