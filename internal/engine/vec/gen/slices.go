package main

import "math"

// Kernels on slices, whose lengths are multiples of 16.
func init() {
	zip("add", opAdd)
	zip("sub", opSub)
	zip("mul", opMul)
	zip("div", opDiv)
	zip("maximum", opMax)

	define("axpby", "(dst, x, y []float32, a, b float32)", func(e emitter) {
		dst, x, y, a, b := e.Data("dst"), e.Data("x"), e.Data("y"), e.Float("a"), e.Float("b")
		e.Elements("dst", func(i Int) {
			e.Store(at(dst, i), e.MulAdd(a, e.Load(at(x, i)), e.Mul(b, e.Load(at(y, i)))))
		})
	})

	apply("affine", ", a, b float32", func(e emitter) func(Vector) Vector {
		a, b := e.Float("a"), e.Float("b")
		return func(x Vector) Vector { return e.MulAdd(a, x, b) }
	})
	apply("clamp", ", low, high float32", func(e emitter) func(Vector) Vector {
		low, high := e.Float("low"), e.Float("high")
		return func(x Vector) Vector { return e.Min(e.Max(x, low), high) }
	})
	apply("exp", "", func(e emitter) func(Vector) Vector {
		exp2, scale, most := e.Exp2(), e.Const(math.Log2E), e.Const(126)
		return func(x Vector) Vector { return exp2(e.Min(e.Mul(x, scale), most)) }
	})
	define("expBelow", "(dst, x, top, factors []float32)", func(e emitter) {
		dst, x, top, factors := e.Data("dst"), e.Data("x"), e.Data("top"), e.Data("factors")
		exp2, scale, zero := e.Exp2(), e.Const(math.Log2E), e.Const(0)
		e.Walk(e.Bytes("dst"), cellBytes, func(i Int) {
			e.Prefetch(Mem{x, i, rowBytes})
			e.Prefetch(Mem{dst, i, rowBytes})
			for _, part := range parts(e) {
				power := e.Min(e.Mul(scale, e.Sub(e.Load(Mem{top, i, part}), e.Load(Mem{x, i, part}))), zero)
				e.Store(Mem{dst, i, part}, e.Mul(exp2(power), e.Load(Mem{factors, i, part})))
			}
		})
	})
	apply("log", "", func(e emitter) func(Vector) Vector { return e.Log })
	apply("sqrt", "", func(e emitter) func(Vector) Vector {
		return func(x Vector) Vector { return e.Unary(opSqrt, x) }
	})

	define("prefetch", "(x []float32)", func(e emitter) {
		x := e.Data("x")
		e.Walk(e.Bytes("x"), 64, func(i Int) { e.Prefetch(at(x, i)) })
	})

	fold("sum", opAdd, 0, func(_ emitter, x Vector) Vector { return x })
	fold("least", opMin, float32(math.Inf(1)), func(_ emitter, x Vector) Vector { return x })
	fold("greatest", opMax, float32(math.Inf(-1)), func(_ emitter, x Vector) Vector { return x })
	fold("xLogX", opAdd, 0, func(e emitter, x Vector) Vector { return e.Mul(e.Max(x, e.Const(0)), e.Log(x)) })
	define("dot", "(x, y []float32) float32", func(e emitter) {
		x, y, sum := e.Data("x"), e.Data("y"), e.Const(0)
		e.Elements("x", func(i Int) { e.Set(sum, e.Add(sum, e.Mul(e.Load(at(x, i)), e.Load(at(y, i))))) })
		e.ReturnFolded(opAdd, sum)
	})
}

// zip defines dst = x op y.
func zip(name string, op Op) {
	define(name, "(dst, x, y []float32)", func(e emitter) {
		dst, x, y := e.Data("dst"), e.Data("x"), e.Data("y")
		e.Elements("dst", func(i Int) { e.Store(at(dst, i), e.Binary(op, e.Load(at(x, i)), e.Load(at(y, i)))) })
	})
}

// apply defines dst = f(x), where prepare runs before the loop and returns f.
func apply(name, moreParams string, prepare func(e emitter) func(x Vector) Vector) {
	define(name, "(dst, x []float32"+moreParams+")", func(e emitter) {
		dst, x, f := e.Data("dst"), e.Data("x"), prepare(e)
		e.Elements("dst", func(i Int) { e.Store(at(dst, i), f(e.Load(at(x, i)))) })
	})
}

// fold defines the combination by op of every term(x).
func fold(name string, op Op, start float32, term func(e emitter, x Vector) Vector) {
	define(name, "(x []float32) float32", func(e emitter) {
		x, total := e.Data("x"), e.Const(start)
		e.Elements("x", func(i Int) { e.Set(total, e.Binary(op, total, term(e, e.Load(at(x, i))))) })
		e.ReturnFolded(op, total)
	})
}
