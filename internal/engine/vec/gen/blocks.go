package main

import "math"

// Kernels on blocks, which work down the rows of one vector of pixels at a time.
func init() {
	define("softmax", "(dst, x []float32, scale float32)", softmax)
	define("projectSimplex", "(dst, x []float32, scale float32)", projectSimplex)
	define("argMax", "(labels []uint16, x []float32, scale float32)", func(e emitter) {
		labels, x, size, scale := e.Data("labels"), e.Data("x"), e.Bytes("x"), e.Float("scale")
		e.Columns(func(column Int) {
			e.StoreUint16(Mem{Base: labels}, e.Unary(opToInt, bestRow(e, e.Sum(x, column), size, scale)))
			e.Advance(labels, 2*e.Width())
		})
	})
	define("vertex", "(dst, x []float32, scale float32)", func(e emitter) {
		dst, x, size, scale := e.Data("dst"), e.Data("x"), e.Bytes("x"), e.Float("scale")
		zero, one := e.Const(0), e.Const(1)
		e.Columns(func(column Int) {
			distance, to := bestRow(e, e.Sum(x, column), size, scale), e.Sum(dst, column)
			e.Rows(size, func(row Int) {
				e.Store(at(to, row), e.Max(zero, e.Sub(one, e.Abs(distance))))
				e.Set(distance, e.Sub(distance, one))
			})
		})
	})
	define("lump", "(sums, gaps, x, base []float32)", lump)
	define("extremes", "(state, x []float32)", func(e emitter) {
		state, x := e.Data("state"), e.Data("x")
		e.Rows(e.Bytes("x"), func(row Int) {
			for i, op := range []Op{opMin, opMax, opAdd} {
				totals := perPart(e, func(p int) Vector { return e.Load(Mem{Base: state, Offset: i*cellBytes + parts(e)[p]}) })
				for column := 0; column < rowBytes; column += 4 * e.Width() {
					p := column % cellBytes / (4 * e.Width())
					totals[p] = e.Binary(op, totals[p], e.Load(Mem{x, row, column}))
				}
				for p, part := range parts(e) {
					e.Store(Mem{Base: state, Offset: i*cellBytes + part}, totals[p])
				}
			}
			e.Advance(state, 3*cellBytes)
		})
	})
	define("leads", "(dst, x []float32)", leads)
	define("addCells", "(dst, x []float32, cells []uint32, origin, stride, size int)", func(e emitter) {
		dst, size, stride, x := e.Data("dst"), e.Number("size"), e.Number("stride"), e.Sum(e.Data("x"), e.Number("origin"))
		e.Walk(e.Bytes("cells"), 4, func(i Int) {
			from := e.Sum(x, e.Scaled(e.LoadInt(at(e.Data("cells"), i)), cellBytes))
			e.Rows(size, func(row Int) {
				for _, part := range parts(e) {
					e.Store(Mem{dst, row, part}, e.Add(e.Load(Mem{dst, row, part}), e.Load(Mem{Base: from, Offset: part})))
				}
				e.Prefetch(Mem{Base: from, Offset: rowBytes})
				e.Stride(from, stride)
			})
			e.Advance(dst, cellBytes)
		})
	})
	foldRows("sumRows", opAdd)
	foldRows("minRows", opMin)
	foldRows("maxRows", opMax)
	define("combineRows", "(dst, x, weights []float32)", func(e emitter) {
		dst, x, size := e.Data("dst"), e.Data("x"), e.Bytes("x")
		// Several sums at once hide the latency of each.
		var sums [6]Vector
		e.Walk(e.Integer(rowBytes), len(sums)*4*e.Width(), func(column Int) {
			from, weight := e.Sum(x, column), e.Data("weights")
			for i := range sums {
				sums[i] = e.Load(Mem{dst, column, 4 * e.Width() * i})
			}
			e.Rows(size, func(row Int) {
				w := e.Broadcast(Mem{Base: weight})
				e.Advance(weight, 4)
				for i, sum := range sums {
					e.Set(sum, e.MulAdd(w, e.Load(Mem{from, row, 4 * e.Width() * i}), sum))
				}
			})
			for i, sum := range sums {
				e.Store(Mem{dst, column, 4 * e.Width() * i}, sum)
			}
		})
	})
}

func foldRows(name string, op Op) {
	define(name, "(dst, x []float32)", func(e emitter) {
		dst, x, rest := e.Data("dst"), e.Data("x"), e.Bytes("x")
		e.Advance(rest, -rowBytes)
		e.Columns(func(column Int) {
			from := e.Sum(x, column)
			total := e.Load(Mem{Base: from})
			e.Rows(rest, func(row Int) { e.Set(total, e.Binary(op, total, e.Load(Mem{from, row, rowBytes}))) })
			e.Store(at(dst, column), total)
		})
	})
}

// top returns the greatest of scale·x down the rows.
func top(e emitter, x, size Int, scale Vector) Vector {
	best := e.Const(-math.MaxFloat32)
	e.Rows(size, func(row Int) { e.Set(best, e.Max(best, e.Mul(scale, e.Load(at(x, row))))) })
	return best
}

// bestRow returns, as a float, the first row where scale·x is greatest.
func bestRow(e emitter, x, size Int, scale Vector) Vector {
	best, where, here, one := e.Const(float32(math.Inf(-1))), e.Const(0), e.Const(0), e.Const(1)
	e.Rows(size, func(row Int) {
		value := e.Mul(scale, e.Load(at(x, row)))
		e.Set(where, e.Select(e.Less(best, value), here, where))
		e.Set(best, e.Max(best, value))
		e.Set(here, e.Add(here, one))
	})
	return where
}

func softmax(e emitter) {
	dst, x, size := e.Data("dst"), e.Data("x"), e.Bytes("x")
	exp2, scale := e.Exp2(), e.Mul(e.Float("scale"), e.Const(math.Log2E))
	e.Columns(func(column Int) {
		from, to := e.Sum(x, column), e.Sum(dst, column)
		best, sum := top(e, from, size, scale), e.Const(0)
		e.Rows(size, func(row Int) {
			power := exp2(e.Sub(e.Mul(scale, e.Load(at(from, row))), best))
			e.Store(at(to, row), power)
			e.Set(sum, e.Add(sum, power))
		})
		share := e.Div(e.Const(1), sum)
		e.Rows(size, func(row Int) { e.Store(at(to, row), e.Mul(share, e.Load(at(to, row)))) })
	})
}

// projectSimplex finds the threshold by Michelot's method, starting from the
// bound that the greatest value gives. That is exact for a settled pixel. Values
// are measured from the greatest, so that many close ones add up precisely.
func projectSimplex(e emitter) {
	dst, x, size := e.Data("dst"), e.Data("x"), e.Bytes("x")
	scale, zero, one := e.Float("scale"), e.Const(0), e.Const(1)
	e.Columns(func(column Int) {
		from, to := e.Sum(x, column), e.Sum(dst, column)
		best, mass, threshold := top(e, from, size, scale), e.Const(0), e.Const(-1)
		e.Rows(size, func(row Int) {
			value := e.Max(threshold, e.Sub(e.Mul(scale, e.Load(at(from, row))), best))
			e.Store(at(to, row), value)
			e.Set(mass, e.Add(mass, e.Add(value, one)))
		})
		e.IfAny(e.Less(one, mass), func() {
			e.Repeat(func() Mask {
				sum, count := e.Const(0), e.Const(0)
				e.Rows(size, func(row Int) {
					value := e.Load(at(to, row))
					above := e.Select(e.Less(threshold, value), one, zero)
					e.Set(sum, e.MulAdd(above, value, sum))
					e.Set(count, e.Add(count, above))
				})
				next := e.Div(e.Sub(sum, one), count)
				rising := e.Less(threshold, next)
				e.Set(threshold, e.Select(rising, next, threshold))
				return rising
			})
		})
		e.Rows(size, func(row Int) { e.Store(at(to, row), e.Max(zero, e.Sub(e.Load(at(to, row)), threshold))) })
	})
}

func lump(e emitter) {
	sums, gaps, x, base := e.Data("sums"), e.Data("gaps"), e.Data("x"), e.Data("base")
	exp2, scale := e.Exp2(), e.Const(-math.Log2E)
	least, total := e.Load(Mem{Base: gaps}), e.Load(Mem{Base: gaps, Offset: cellBytes})
	e.Walk(e.Integer(rowBytes), cellBytes, func(column Int) {
		e.Prefetch(Mem{x, column, rowBytes})
		for _, part := range parts(e) {
			gap := e.Sub(e.Load(Mem{x, column, part}), e.Load(Mem{base, column, part}))
			e.Set(least, e.Min(least, gap))
			e.Set(total, e.Add(total, gap))
			e.Store(Mem{sums, column, part}, e.Add(e.Load(Mem{sums, column, part}), exp2(e.Mul(scale, gap))))
		}
	})
	e.Store(Mem{Base: gaps}, least)
	e.Store(Mem{Base: gaps, Offset: cellBytes}, total)
}

func leads(e emitter) {
	dst, size, one := e.Data("dst"), e.Bytes("x"), e.Const(1)
	e.Walk(e.Integer(rowBytes), cellBytes, func(column Int) {
		x, here := e.Sum(e.Data("x"), column), e.Const(0)
		var best, second, where []Vector
		for range parts(e) {
			best, second = append(best, e.Const(math.MaxFloat32)), append(second, e.Const(math.MaxFloat32))
			where = append(where, e.Const(0))
		}
		e.Rows(size, func(row Int) {
			for p, part := range parts(e) {
				value := e.Load(Mem{x, row, part})
				e.Set(where[p], e.Select(e.Less(value, best[p]), here, where[p]))
				e.Set(second[p], e.Min(second[p], e.Max(best[p], value)))
				e.Set(best[p], e.Min(best[p], value))
			}
			e.Set(here, e.Add(here, one))
		})
		lead, first, last := e.Sub(second[0], best[0]), where[0], where[0]
		for p := 1; p < len(best); p++ {
			lead, first, last = e.Min(lead, e.Sub(second[p], best[p])), e.Min(first, where[p]), e.Max(last, where[p])
		}
		e.StoreFolded(Mem{Base: dst}, opMin, lead)
		e.StoreFolded(Mem{Base: dst, Offset: 4}, opMin, first)
		e.StoreFolded(Mem{Base: dst, Offset: 8}, opMax, last)
		e.Advance(dst, 12)
	})
}
