package main

import (
	"fmt"
	"math"
)

// cell is the number of pixels that are taken or skipped together, and cellBytes
// their size in a row.
const (
	cell      = 16
	cellBytes = 4 * cell
)

// Kernels of the permutohedral lattice. Package vec documents their layouts.
func init() {
	define("embed", "(weights []float32, low, high []uint32, features []float32, axes []uint32, keep []uint32)", embed)
	define("pack", "(quads []float32, kept []uint32, peaks, row0, row1, row2, row3 []float32, floor float32) int", pack)
	define("encode", "(corners, places []uint32, weights []float32, format []uint32, most float32)", encode)
	define("blurRow", "(dst, own, before, after []float32)", func(e emitter) {
		dst, own, before, after, half := e.Data("dst"), e.Data("own"), e.Data("before"), e.Data("after"), e.Const(0.5)
		e.Elements("dst", func(i Int) {
			e.Prefetch(Mem{own, i, 4096})
			e.Prefetch(Mem{dst, i, 2048})
			e.Store(at(dst, i), e.MulAdd(half, e.Add(e.Load(at(before, i)), e.Load(at(after, i))), e.Load(at(own, i))))
		})
	})
	const simplices = "cells, coming, corners, format []uint32, norms []float32, size, normSize, slot int)"
	define("splat", "(values, quads []float32, kept, "+simplices, eitherSlot(slots.splat))
	define("slice", "(row0, row1, row2, row3, scales, values []float32, "+simplices, eitherSlot(slots.slice))
	define("blur", "(dst, own, values []float32, before, after []uint32, slot int)", eitherSlot(slots.blur))
	define("addLinks", "(values []float32, to, from []uint32, slot int)", eitherSlot(func(s slots, e emitter) {
		values, to, from := e.Data("values"), e.Data("to"), e.Data("from")
		e.Walk(e.Bytes("to"), e.Width(), func(i Int) {
			e.AddToSlots(Indexed{values, nil, at(to, i), 4, int(s)}, e.GatherQuads(Indexed{values, nil, at(from, i), 4, int(s)}))
		})
	}))
	define("gather", "(dst, values []float32, from []uint32, slot int)", eitherSlot(func(s slots, e emitter) {
		dst, values, from := e.Data("dst"), e.Data("values"), e.Data("from")
		e.Walk(e.Bytes("from"), 4*e.Width()/int(s), func(i Int) {
			e.Store(Mem{Base: dst}, s.gather(e, values, at(from, i)))
			e.Advance(dst, 4*e.Width())
		})
	}))
}

// slots describes the kernels for slots of so many channels.
type slots int

// eitherSlot emits a kernel for slots of 2 channels and of 4, each in a loop that
// runs once if the parameter slot has its size, and otherwise not at all.
func eitherSlot(kernel func(slots, emitter)) func(emitter) {
	return func(e emitter) {
		belowFour := e.Scaled(e.Number("slot"), -1)
		e.Advance(belowFour, 4)
		e.Walk(belowFour, 2, func(Int) { kernel(2, e) })
		aboveTwo := e.Number("slot")
		e.Advance(aboveTwo, -2)
		e.Walk(aboveTwo, 2, func(Int) { kernel(4, e) })
	}
}

// gather fills a vector with the slots that a list names.
func (s slots) gather(e emitter, values Int, list Mem) Vector {
	if s == 4 {
		return e.GatherQuads(Indexed{values, nil, list, 4, 4})
	}
	even := e.GatherQuads(Indexed{values, nil, list, 8, 2})
	list.Offset += 4
	return e.JoinPairs(even, e.GatherQuads(Indexed{values, nil, list, 8, 2}))
}

// slotBits and weightMask read the two words of a format.
func slotBits(e emitter) Vector { return e.Broadcast(Mem{Base: e.Data("format")}) }
func weightMask(e emitter) Int  { return e.LoadInt(Mem{Base: e.Data("format"), Offset: 4}) }

func weightsAt(e emitter, corners Mem, shift Vector) Vector {
	return e.Unary(opToFloat, e.Binary(opShiftRightInt, e.Load(corners), shift))
}

// parts returns the byte offsets of the vectors in a cell.
func parts(e emitter) (offsets []int) {
	for part := 0; part < cellBytes; part += 4 * e.Width() {
		offsets = append(offsets, part)
	}
	return offsets
}

func encode(e emitter) {
	corners, size, most, shift := e.Data("corners"), e.Bytes("places"), e.Float("most"), slotBits(e)
	e.Walk(e.Integer(rowBytes), cellBytes, func(column Int) {
		places, weights := e.Sum(e.Data("places"), column), e.Sum(e.Data("weights"), column)
		e.Rows(size, func(row Int) {
			for _, part := range parts(e) {
				weight := e.Binary(opShiftLeftInt, e.Unary(opToInt, e.Mul(most, e.Load(Mem{weights, row, part}))), shift)
				e.Store(Mem{Base: corners, Offset: part}, e.Binary(opOr, weight, e.Load(Mem{places, row, part})))
			}
			e.Advance(corners, cellBytes)
		})
	})
}

// blur takes a cache line of neighbours at a time, so that no line is asked for twice.
func (s slots) blur(e emitter) {
	const ahead, line = 1024, 64
	dst, own, values, before, after := e.Data("dst"), e.Data("own"), e.Data("values"), e.Data("before"), e.Data("after")
	half := e.Const(0.5)
	e.Walk(e.Bytes("before"), line, func(i Int) {
		e.Prefetch(Mem{before, i, ahead})
		e.Prefetch(Mem{after, i, ahead})
		for done := 0; done < line*int(s); done += 4 * e.Width() {
			if done%line == 0 {
				e.Prefetch(Mem{Base: own, Offset: 4*ahead + done})
				e.Prefetch(Mem{Base: dst, Offset: 2*ahead + done})
			}
			neighbours := e.Add(s.gather(e, values, Mem{before, i, done / int(s)}), s.gather(e, values, Mem{after, i, done / int(s)}))
			e.Store(Mem{Base: dst, Offset: done}, e.MulAdd(half, neighbours, e.Load(Mem{Base: own, Offset: done})))
		}
		e.Advance(dst, line*int(s))
		e.Advance(own, line*int(s))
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
	quads, kept, count := e.Data("quads"), e.Data("kept"), e.Integer(0)
	var peaks [4]Vector
	for c := range peaks {
		peaks[c] = e.Load(Mem{Base: e.Data("peaks"), Offset: cellBytes * c})
	}
	e.Walk(e.Integer(4*lanes/cell), 4, func(i Int) {
		column, largest := e.Scaled(i, cell), e.Const(0)
		for c, row := range rows {
			for _, part := range parts(e) {
				size := e.And(e.Load(Mem{row, column, part}), magnitude)
				e.Set(peaks[c], e.Max(peaks[c], size))
				largest = e.Max(largest, size)
			}
		}
		e.IfAny(e.Less(floor, largest), func() {
			for _, part := range parts(e) {
				var channels [4]Vector
				for c, row := range rows {
					channels[c] = e.Load(Mem{row, column, part})
				}
				for j, pixels := range e.Transpose(channels) {
					e.Store(Mem{Base: quads, Offset: 4*part + 4*e.Width()*j}, pixels)
				}
			}
			e.StoreInt(Mem{Base: kept}, i)
			e.Advance(quads, 4*cellBytes)
			e.Advance(kept, 4)
			e.Advance(count, 1)
		})
	})
	for c, peak := range peaks {
		e.Store(Mem{Base: e.Data("peaks"), Offset: cellBytes * c}, peak)
	}
	e.ReturnInt(count)
}

// cellAt returns the addresses of the corners and norms of a listed cell.
func cellAt(e emitter, list string, i, size Int) (corners, norms Int) {
	number := e.LoadInt(at(e.Data(list), i))
	return e.Sum(e.Data("corners"), e.Product(number, size)), e.Sum(e.Data("norms"), e.Product(number, e.Number("normSize")))
}

// splat changes corner after every few pixels, since neighbours share vertices
// and each addition to one waits for the last.
func (s slots) splat(e emitter) {
	values, quads, size := e.Data("values"), e.Data("quads"), e.Number("size")
	shift, mask := slotBits(e), weightMask(e)
	e.Walk(e.Bytes("kept"), 4, func(k Int) {
		i := e.LoadInt(at(e.Data("kept"), k))
		next, nextNorms := cellAt(e, "coming", i, size)
		e.Prefetch(Mem{Base: nextNorms})
		e.Walk(size, cellBytes, func(row Int) { e.Prefetch(at(next, row)) })
		corners, norms := cellAt(e, "cells", i, size)
		var factors []Vector
		for _, part := range parts(e) {
			factors = append(factors, e.Load(Mem{Base: norms, Offset: part}))
		}
		for j := range 4 {
			var pixels []Vector
			for p, part := range parts(e) {
				norm := e.SpreadLane(factors[p], j)
				pixels = append(pixels, e.Mul(norm, e.Load(Mem{Base: quads, Offset: 4*part + 4*e.Width()*j})))
			}
			e.Walk(size, cellBytes, func(row Int) {
				var shares []Vector
				for p, part := range parts(e) {
					shares = append(shares, e.Mul(pixels[p], e.SpreadLane(weightsAt(e, Mem{corners, row, part}, shift), j)))
				}
				e.AddToSlots(Indexed{values, mask, Mem{corners, row, 4 * j}, 16, int(s)}, shares...)
			})
		}
		e.Advance(quads, 4*cellBytes)
	})
}

// slice fetches the coming cells' corners as it goes, since the processor cannot
// foresee which those are.
func (s slots) slice(e emitter) {
	values, size, shift, mask := e.Data("values"), e.Number("size"), slotBits(e), weightMask(e)
	e.Walk(e.Bytes("cells"), 4, func(i Int) {
		next, nextNorms := cellAt(e, "coming", i, size)
		e.Prefetch(Mem{Base: nextNorms})
		corners, norms := cellAt(e, "cells", i, size)
		sums := make([][4]Vector, len(parts(e)))
		for p := range sums {
			sums[p] = [4]Vector{e.Const(0), e.Const(0), e.Const(0), e.Const(0)}
		}
		e.Walk(size, cellBytes, func(row Int) {
			e.Prefetch(at(next, row))
			for p, part := range parts(e) {
				weight := weightsAt(e, Mem{corners, row, part}, shift)
				for j, sum := range sums[p] {
					quads := e.GatherQuads(Indexed{values, mask, Mem{corners, row, part + 4*j}, 16, int(s)})
					e.AddProduct(sum, e.SpreadLane(weight, j), quads)
				}
			}
		})
		column := e.Scaled(i, cell)
		for p, part := range parts(e) {
			norm := e.Load(Mem{Base: norms, Offset: part})
			channels := e.Transpose(sums[p])
			for c, channel := range channels[:s] {
				to, scale := Mem{e.Data(fmt.Sprint("row", c)), column, part}, e.Broadcast(Mem{Base: e.Data("scales"), Offset: 4 * c})
				e.Store(to, e.MulAdd(scale, e.Mul(norm, channel), e.Load(to)))
			}
		}
	})
}
