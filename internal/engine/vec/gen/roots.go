package main

import "math"

// Kernels that find a root for each column. Their twins in ../roots.go explain
// the methods. Constants are loaded where they are used, as AVX2 has too few
// registers to hold them.
func init() {
	define("powerSimplex", "(dst, x []float32, scale, power float32)", powerSimplex)
	define("sigmoidSimplex", "(dst, x []float32, scale float32)", sigmoidSimplex)
	define("omegaSimplex", "(dst, x, scratch []float32, scale, rho float32)", omegaSimplex)
}

// Exp is eˣ.
func (e emitter) Exp(x Vector) Vector {
	x = e.Mul(x, e.Const(math.Log2E))
	return e.Exp2()(x)
}

// Accumulate adds v to sum.
func (e emitter) Accumulate(sum, v Vector) { e.Set(sum, e.Add(sum, v)) }

// belowTop runs body for each row with scale·x, less its greatest value.
func belowTop(e emitter, x, size Int, body func(row Int, v Vector)) {
	best := top(e, x, size, e.Float("scale"))
	e.Rows(size, func(row Int) { body(row, e.Sub(e.Mul(e.Float("scale"), e.Load(at(x, row))), best)) })
}

// storeNormalized stores each row's value, divided by their sum.
func storeNormalized(e emitter, to, size Int, value func(row Int) Vector) {
	sum := e.Const(0)
	e.Rows(size, func(row Int) {
		p := value(row)
		e.Store(at(to, row), p)
		e.Accumulate(sum, p)
	})
	share := e.Div(e.Const(1), sum)
	e.Rows(size, func(row Int) { e.Store(at(to, row), e.Mul(share, e.Load(at(to, row)))) })
}

func powerSimplex(e emitter) {
	dst, x, size := e.Data("dst"), e.Data("x"), e.Bytes("x")
	e.Columns(func(column Int) {
		to, mass := e.Sum(dst, column), e.Const(0)
		belowTop(e, e.Sum(x, column), size, func(row Int, v Vector) {
			e.Store(at(to, row), v)
			e.Accumulate(mass, e.Max(e.Const(0), e.Add(v, e.Const(1))))
		})
		// The last pass takes max(0, 1 + v), which is right for settled pixels.
		shift := e.Const(1)
		e.IfAny(e.Less(shift, mass), func() {
			solvePower(e, to, size)
			e.Set(shift, e.Const(0))
		})
		e.Rows(size, func(row Int) { e.Store(at(to, row), e.Max(e.Const(0), e.Add(shift, e.Load(at(to, row))))) })
	})
}

func solvePower(e emitter, to, size Int) {
	t, low, high, sum, slope := e.Const(1), e.Const(0), e.Const(1), e.Const(0), e.Const(0)
	term := func(row Int) (p, derivative Vector) {
		base := func() Vector { return e.Add(t, e.Load(at(to, row))) }
		raised := e.Exp(e.Mul(e.Log(base()), e.Float("power")))
		p = e.Select(e.Less(e.Const(0), base()), raised, e.Const(0))
		return p, e.Div(p, e.Max(base(), e.Const(0x1p-60)))
	}
	e.Repeat(func() Mask {
		e.Set(sum, e.Const(0))
		e.Set(slope, e.Const(0))
		e.Rows(size, func(row Int) {
			p, derivative := term(row)
			e.Accumulate(sum, p)
			e.Accumulate(slope, derivative)
		})
		root := e.Exp(e.Div(e.Log(sum), e.Float("power")))
		next := e.Sub(t, e.Mul(e.Div(sum, slope), e.Sub(e.Const(1), e.Div(e.Const(1), root))))
		short := e.Less(sum, e.Const(1))
		e.Set(low, e.Select(short, t, low))
		e.Set(high, e.Select(short, high, t))
		middle := e.Mul(e.Add(low, high), e.Const(0.5))
		next = e.Select(e.Less(low, next), e.Select(e.Less(next, high), next, middle), middle)
		next = e.Select(e.Less(low, e.Mul(high, e.Const(1-0x1p-22))), next, high)
		next = e.Select(e.Less(e.Const(3e-5), e.Abs(e.Sub(sum, e.Const(1)))), next, t)
		moved := e.Less(e.Const(0), e.Abs(e.Sub(next, t)))
		e.Set(t, next)
		return moved
	})
	correction := e.Div(e.Sub(e.Const(1), sum), slope)
	storeNormalized(e, to, size, func(row Int) Vector {
		p, derivative := term(row)
		return e.Max(e.Const(0), e.MulAdd(correction, derivative, p))
	})
}

func sigmoidSimplex(e emitter) {
	dst, x, size := e.Data("dst"), e.Data("x"), e.Bytes("x")
	e.Columns(func(column Int) {
		to, rest, ties := e.Sum(dst, column), e.Const(0), e.Const(-1)
		belowTop(e, e.Sum(x, column), size, func(row Int, v Vector) {
			odds := e.Exp(v)
			odds = e.Select(e.Less(e.Const(0x1p-99), odds), odds, e.Const(0))
			e.Store(at(to, row), odds)
			lesser := e.Select(e.Less(odds, e.Const(1)), odds, e.Const(0))
			e.Accumulate(rest, lesser)
			e.Accumulate(ties, e.Sub(odds, lesser))
		})
		one := e.Const(1)
		rest = e.Max(e.Add(rest, ties), e.Const(0x1p-100))
		s := e.Div(e.Const(2), e.Add(rest, e.Unary(opSqrt, e.Mul(rest, e.Add(rest, e.Const(4))))))
		term := func(row Int) Vector {
			odds := e.Mul(s, e.Load(at(to, row)))
			return e.Div(odds, e.Add(one, odds))
		}
		e.Repeat(func() Mask {
			sum, slope := e.Const(0), e.Const(0)
			e.Rows(size, func(row Int) {
				p := term(row)
				e.Accumulate(sum, p)
				e.Set(slope, e.MulAdd(p, e.Sub(one, p), slope))
			})
			missing := e.Sub(one, sum)
			short := e.Less(e.Const(1e-6), missing)
			e.Set(s, e.Select(short, e.MulAdd(s, e.Div(missing, slope), s), s))
			return short
		})
		storeNormalized(e, to, size, term)
	})
}

func omegaSimplex(e emitter) {
	dst, x, size, scratch := e.Data("dst"), e.Data("x"), e.Bytes("x"), e.Data("scratch")
	e.Columns(func(column Int) {
		to, targets := e.Sum(dst, column), e.Sum(scratch, column)
		gains := e.Sum(targets, size)
		belowTop(e, e.Sum(x, column), size, func(row Int, v Vector) {
			target := e.Add(v, e.Float("rho"))
			e.Store(at(targets, row), target)
			e.Store(at(to, row), e.Min(target, e.Const(0)))
			e.Store(at(gains, row), e.Const(0))
		})
		tau, change, left := e.Const(0), e.Const(0), e.Const(64)
		logarithm := func(row Int) Vector { return e.MulAdd(change, e.Load(at(gains, row)), e.Load(at(to, row))) }
		e.Repeat(func() Mask {
			sum, predicted, slope := e.Const(0), e.Const(0), e.Const(0)
			e.Rows(size, func(row Int) {
				p := e.Exp(logarithm(row))
				y, w := logarithm(row), e.Mul(p, e.Float("rho"))
				gain := e.Div(e.Const(1), e.Add(e.Const(1), w))
				goal := e.Add(e.Load(at(targets, row)), tau)
				// y + gain·(goal − w − y), in a form that keeps its precision for any y.
				next := e.Mul(gain, e.MulAdd(w, y, e.Sub(goal, w)))
				e.Store(at(to, row), next)
				e.Store(at(gains, row), gain)
				e.Accumulate(sum, p)
				e.Set(predicted, e.MulAdd(p, e.Sub(next, y), predicted))
				e.Set(slope, e.MulAdd(p, gain, slope))
			})
			excess := e.Sub(sum, e.Const(1))
			e.Set(change, e.Div(e.Sub(e.Const(0), e.Add(excess, predicted)), slope))
			e.Accumulate(tau, change)
			e.Accumulate(left, e.Const(-1))
			return e.Less(e.Const(1e-5), e.Min(excess, left))
		})
		storeNormalized(e, to, size, func(row Int) Vector { return e.Exp(logarithm(row)) })
	})
}
