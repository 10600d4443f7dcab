package main

import "math"

// emitter is what kernels are written in: an isa, and shorthand built on it.
type emitter struct{ isa }

func (e emitter) Const(x float32) Vector { return e.Bits(math.Float32bits(x)) }
func (e emitter) Add(a, b Vector) Vector { return e.Binary(opAdd, a, b) }
func (e emitter) Sub(a, b Vector) Vector { return e.Binary(opSub, a, b) }
func (e emitter) Mul(a, b Vector) Vector { return e.Binary(opMul, a, b) }
func (e emitter) Div(a, b Vector) Vector { return e.Binary(opDiv, a, b) }
func (e emitter) Min(a, b Vector) Vector { return e.Binary(opMin, a, b) }
func (e emitter) Max(a, b Vector) Vector { return e.Binary(opMax, a, b) }
func (e emitter) And(a, b Vector) Vector { return e.Binary(opAnd, a, b) }
func (e emitter) Abs(a Vector) Vector    { return e.And(a, e.Bits(math.MaxInt32)) }

// Copy returns a register that Set can change without changing v.
func (e emitter) Copy(v Vector) Vector { return e.Binary(opOr, v, v) }

// Bytes returns the size of a slice parameter with 32-bit elements.
func (e emitter) Bytes(param string) Int { return e.Scaled(e.Len(param), 4) }

// Elements runs body at the byte offset of each vector of a slice parameter.
func (e emitter) Elements(param string, body func(offset Int)) {
	e.Walk(e.Bytes(param), 4*e.Width(), body)
}

// Columns runs body at the byte offset of each vector in a block's row.
func (e emitter) Columns(body func(column Int)) {
	e.Walk(e.Integer(rowBytes), 4*e.Width(), body)
}

// Rows runs body at the byte offset of each row in a block of the given size.
func (e emitter) Rows(bytes Int, body func(row Int)) { e.Walk(bytes, rowBytes, body) }

func at(base, index Int) Mem { return Mem{Base: base, Index: index} }

// polynomial loads the coefficients, highest power first, and returns a
// function that evaluates it. Calling it outside a loop hoists the loads.
func (e emitter) polynomial(coefficients ...float32) func(x Vector) Vector {
	loaded := make([]Vector, len(coefficients))
	for i, c := range coefficients {
		loaded[i] = e.Const(c)
	}
	return func(x Vector) Vector {
		sum := loaded[0]
		for _, c := range loaded[1:] {
			sum = e.MulAdd(sum, x, c)
		}
		return sum
	}
}

// Exp2 loads its constants and returns the function 2^x, for x below 127. It
// gives 2^−100 for any less, which keeps later products clear of denormals.
func (e emitter) Exp2() func(x Vector) Vector {
	// Adding this leaves x's nearest integer in the low bits.
	rounder := e.Const(1.5 * (1 << 23))
	least := e.Const(-100)
	// A fit on [−½, ½] with a relative error of 2e-7.
	fraction := e.polynomial(1.3264727e-3, 9.6715126e-3, 5.5507336e-2, 2.4022242e-1, 6.9314698e-1, 1)
	return func(x Vector) Vector {
		x = e.Max(x, least)
		whole := e.Add(x, rounder)
		return e.Binary(opAddInt, fraction(e.Sub(x, e.Sub(whole, rounder))), e.ShiftLeft(whole, 23))
	}
}

// Log is the natural logarithm of x, or of the least normal float if x is less.
func (e emitter) Log(x Vector) Vector {
	// x = m·2^n with m in [√½, √2), and log m = 2·atanh((m−1)/(m+1)).
	rootHalf := math.Float32bits(math.Sqrt2 / 2)
	shifted := e.Binary(opAddInt, e.Max(x, e.Bits(1<<23)), e.Bits(math.Float32bits(1)-rootHalf))
	n := e.Sub(e.Unary(opToFloat, e.ShiftRight(shifted, 23)), e.Const(127))
	m := e.Binary(opAddInt, e.And(shifted, e.Bits(1<<23-1)), e.Bits(rootHalf))
	s := e.Div(e.Sub(m, e.Const(1)), e.Add(m, e.Const(1)))
	series := e.polynomial(2./9, 2./7, 2./5, 2./3, 2)(e.Mul(s, s))
	return e.MulAdd(n, e.Const(math.Ln2), e.Mul(s, series))
}
