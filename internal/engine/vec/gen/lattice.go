package main

import "math"

// group is the number of pixels that splatting takes or skips together.
const group = 16

// Kernels of the permutohedral lattice. Package vec documents their layouts.
func init() {
	define("embed", "(weights []float32, low, high []uint32, features []float32, axes []uint32, keep []uint32)", embed)
	define("pack", "(quads []float32, groups []uint32, peaks, row0, row1, row2, row3 []float32, floor float32) int", pack)
	define("encode", "(corners []uint32, weights []float32, format []uint32, most float32)", func(e emitter) {
		corners, weights, most, shift := e.Data("corners"), e.Data("weights"), e.Float("most"), slotBits(e)
		e.Elements("corners", func(i Int) {
			weight := e.Binary(opShiftLeftInt, e.Unary(opToInt, e.Mul(most, e.Load(at(weights, i)))), shift)
			e.Store(at(corners, i), e.Binary(opOr, weight, e.Load(at(corners, i))))
		})
	})
	define("splat", "(values, quads []float32, groups, corners, format []uint32, norms []float32)", splat)
	define("slice", "(row0, row1, row2, row3, scales, values []float32, corners, format []uint32, norms []float32)", slice)
	define("blur", "(dst, own, values []float32, before, after []uint32)", blur)
	define("blurRow", "(dst, own, before, after []float32)", func(e emitter) {
		dst, own, before, after, half := e.Data("dst"), e.Data("own"), e.Data("before"), e.Data("after"), e.Const(0.5)
		e.Elements("dst", func(i Int) {
			e.Prefetch(Mem{own, i, 4096})
			e.Prefetch(Mem{dst, i, 2048})
			e.Store(at(dst, i), e.MulAdd(half, e.Add(e.Load(at(before, i)), e.Load(at(after, i))), e.Load(at(own, i))))
		})
	})
	define("addLinks", "(values []float32, to, from []uint32)", func(e emitter) {
		values, to, from := e.Data("values"), e.Data("to"), e.Data("from")
		e.Walk(e.Bytes("to"), e.Width(), func(i Int) {
			e.AddToQuads(listed(values, to, i), e.GatherQuads(listed(values, from, i)))
		})
	})
	define("gather", "(dst, values []float32, from []uint32)", func(e emitter) {
		dst, values, from := e.Data("dst"), e.Data("values"), e.Data("from")
		e.Walk(e.Bytes("from"), e.Width(), func(i Int) {
			e.Store(Mem{Base: dst}, e.GatherQuads(listed(values, from, i)))
			e.Advance(dst, 4*e.Width())
		})
	})
}

func listed(values, list, offset Int) Indexed {
	return Indexed{Base: values, Indices: at(list, offset), Step: 4}
}

// slotBits and weightMask read the two words of a format.
func slotBits(e emitter) Vector { return e.Broadcast(Mem{Base: e.Data("format")}) }
func weightMask(e emitter) Int  { return e.LoadInt(Mem{Base: e.Data("format"), Offset: 4}) }

func weightsAt(e emitter, corners Mem, shift Vector) Vector {
	return e.Unary(opToFloat, e.Binary(opShiftRightInt, e.Load(corners), shift))
}

func blur(e emitter) {
	const ahead = 2048
	dst, own, values, before, after := e.Data("dst"), e.Data("own"), e.Data("values"), e.Data("before"), e.Data("after")
	half := e.Const(0.5)
	e.Walk(e.Bytes("before"), e.Width(), func(i Int) {
		e.Prefetch(Mem{before, i, ahead})
		e.Prefetch(Mem{after, i, ahead})
		e.Prefetch(Mem{Base: own, Offset: 4 * ahead})
		e.Prefetch(Mem{Base: dst, Offset: 2 * ahead})
		neighbours := e.Add(e.GatherQuads(listed(values, before, i)), e.GatherQuads(listed(values, after, i)))
		e.Store(Mem{Base: dst}, e.MulAdd(half, neighbours, e.Load(Mem{Base: own})))
		e.Advance(dst, 4*e.Width())
		e.Advance(own, 4*e.Width())
	})
}

func rowsOfPanel(e emitter) [4]Int {
	return [4]Int{e.Data("row0"), e.Data("row1"), e.Data("row2"), e.Data("row3")}
}

// embed overwrites features with each axis's tagged fraction, then takes the
// fractions from the greatest down, one corner at a time.
func embed(e emitter) {
	const axisBytes, lowStep, highStep, tag = 12, 0, 4, 8
	size, cornersSize := e.Bytes("features"), e.Bytes("weights")
	keep, one := e.Broadcast(Mem{Base: e.Data("keep")}), e.Const(1)
	e.Columns(func(column Int) {
		features := e.Sum(e.Data("features"), column)
		eachAxis := func(body func(feature Mem, step func(field int) Vector)) {
			axis := e.Data("axes")
			e.Rows(size, func(row Int) {
				body(at(features, row), func(field int) Vector { return e.Broadcast(Mem{Base: axis, Offset: field}) })
				e.Advance(axis, axisBytes)
			})
		}
		baseLow, baseHigh := e.Bits(0), e.Bits(0)
		eachAxis(func(feature Mem, step func(int) Vector) {
			z := e.Load(feature)
			floor := e.Unary(opFloor, z)
			cell := e.Unary(opToInt, floor)
			e.Set(baseLow, e.Binary(opAddInt, baseLow, e.Binary(opMulInt, cell, step(lowStep))))
			e.Set(baseHigh, e.Binary(opAddInt, baseHigh, e.Binary(opMulInt, cell, step(highStep))))
			e.Store(feature, e.Binary(opOr, e.And(e.Add(e.Sub(z, floor), one), keep), step(tag)))
		})
		weights, lows, highs := e.Sum(e.Data("weights"), column), e.Sum(e.Data("low"), column), e.Sum(e.Data("high"), column)
		threshold := e.Const(4)
		e.Rows(cornersSize, func(corner Int) {
			low, high, next := e.Copy(baseLow), e.Copy(baseHigh), e.Copy(one)
			eachAxis(func(feature Mem, step func(int) Vector) {
				fraction := e.Load(feature)
				waiting := e.Less(fraction, threshold)
				e.Set(next, e.Max(next, e.Select(waiting, fraction, one)))
				e.Set(low, e.Select(waiting, low, e.Binary(opAddInt, low, step(lowStep))))
				e.Set(high, e.Select(waiting, high, e.Binary(opAddInt, high, step(highStep))))
			})
			e.Store(at(lows, corner), low)
			e.Store(at(highs, corner), high)
			e.Store(at(weights, corner), e.Max(e.Const(0), e.Sub(e.Min(threshold, e.Const(2)), next)))
			e.Set(threshold, next)
		})
	})
}

// pack stores the pixels of each vector in the order that splat takes them.
func pack(e emitter) {
	rows, floor, magnitude := rowsOfPanel(e), e.Float("floor"), e.Bits(math.MaxInt32)
	quads, groups, count := e.Data("quads"), e.Data("groups"), e.Integer(0)
	var peaks [4]Vector
	for c := range peaks {
		peaks[c] = e.Load(Mem{Base: e.Data("peaks"), Offset: 4 * group * c})
	}
	e.Walk(e.Integer(rowBytes), 4*group, func(column Int) {
		largest := e.Const(0)
		for c, row := range rows {
			for part := 0; part < 4*group; part += 4 * e.Width() {
				size := e.And(e.Load(Mem{row, column, part}), magnitude)
				e.Set(peaks[c], e.Max(peaks[c], size))
				largest = e.Max(largest, size)
			}
		}
		e.IfAny(e.Less(floor, largest), func() {
			for part := 0; part < 4*group; part += 4 * e.Width() {
				var channels [4]Vector
				for c, row := range rows {
					channels[c] = e.Load(Mem{row, column, part})
				}
				for j, pixels := range e.Transpose(channels) {
					e.Store(Mem{Base: quads, Offset: 4*part + 4*e.Width()*j}, pixels)
				}
			}
			e.StoreInt(Mem{Base: groups}, column)
			e.Advance(quads, 16*group)
			e.Advance(groups, 4)
			e.Advance(count, 1)
		})
	})
	for c, peak := range peaks {
		e.Store(Mem{Base: e.Data("peaks"), Offset: 4 * group * c}, peak)
	}
	e.ReturnInt(count)
}

// splat changes corner after every few pixels, since neighbours share vertices
// and each addition to one waits for the last.
func splat(e emitter) {
	values, quads, groups, size := e.Data("values"), e.Data("quads"), e.Data("groups"), e.Bytes("corners")
	shift, mask := slotBits(e), weightMask(e)
	e.Walk(e.Bytes("groups"), 4, func(i Int) {
		column := e.LoadInt(at(groups, i))
		corners, norms := e.Sum(e.Data("corners"), column), e.Sum(e.Data("norms"), column)
		next := e.Sum(corners, size)
		for j := range 4 {
			var pixels []Vector
			for part := 0; part < 4*group; part += 4 * e.Width() {
				norm := e.SpreadLane(e.Load(Mem{Base: norms, Offset: part}), j)
				pixels = append(pixels, e.Mul(norm, e.Load(Mem{Base: quads, Offset: 4*part + 4*e.Width()*j})))
			}
			e.Rows(size, func(row Int) {
				if j == 0 {
					e.Prefetch(at(next, row))
				}
				for p, v := range pixels {
					part := 4 * e.Width() * p
					weight := e.SpreadLane(weightsAt(e, Mem{corners, row, part}, shift), j)
					e.AddToQuads(Indexed{values, mask, Mem{corners, row, part + 4*j}, 16}, e.Mul(weight, v))
				}
			})
		}
		e.Advance(quads, 16*group)
	})
}

// slice fetches the next block's corners as it goes, since the processor does
// not foresee a walk across rows.
func slice(e emitter) {
	values, size, shift, mask := e.Data("values"), e.Bytes("corners"), slotBits(e), weightMask(e)
	var scales [4]Vector
	for c := range scales {
		scales[c] = e.Broadcast(Mem{Base: e.Data("scales"), Offset: 4 * c})
	}
	e.Columns(func(column Int) {
		corners := e.Sum(e.Data("corners"), column)
		next := e.Sum(corners, size)
		sums := [4]Vector{e.Const(0), e.Const(0), e.Const(0), e.Const(0)}
		e.Rows(size, func(row Int) {
			e.Prefetch(at(next, row))
			weight := weightsAt(e, at(corners, row), shift)
			for j, sum := range sums {
				quads := e.GatherQuads(Indexed{values, mask, Mem{corners, row, 4 * j}, 16})
				e.Set(sum, e.MulAdd(e.SpreadLane(weight, j), quads, sum))
			}
		})
		norms := e.Data("norms")
		e.Prefetch(Mem{norms, column, rowBytes})
		norm, rows := e.Load(at(norms, column)), rowsOfPanel(e)
		for c, channel := range e.Transpose(sums) {
			to := at(rows[c], column)
			e.Store(to, e.MulAdd(scales[c], e.Mul(norm, channel), e.Load(to)))
		}
	})
}
