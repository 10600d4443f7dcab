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
	define("embed", "(words, keys []uint32, features []float32, axes, constants []uint32, most float32)", embed)
	define("pack", "(packed []float32, kept []uint32, peaks, row0, row1, row2, row3 []float32, floor float32, count []uint32, slot int)", eachSlot(slots.pack))
	define("blurRow", "(dst, own, before, after []float32)", func(e emitter) {
		dst, own, before, after, half := e.Data("dst"), e.Data("own"), e.Data("before"), e.Data("after"), e.Const(0.5)
		e.Elements("dst", func(i Int) {
			e.Prefetch(Mem{own, i, 4096})
			e.Prefetch(Mem{dst, i, 2048})
			e.Store(at(dst, i), e.MulAdd(half, e.Add(e.Load(at(before, i)), e.Load(at(after, i))), e.Load(at(own, i))))
		})
	})
	const simplices = "cells, coming, corners, format []uint32, norms []float32, size, normSize, slot int)"
	define("splat", "(values, packed, shares []float32, kept, "+simplices, eachSlot(slots.splat))
	define("slice", "(row0, row1, row2, row3, scales, values []float32, "+simplices, eachSlot(slots.slice))
	define("blur", "(dst, own, values []float32, before, after []uint32, slot int)", eachSlot(slots.blur))
	define("scatter", "(values, from []float32, to []uint32, slot int)", eachSlot(func(s slots, e emitter) {
		values, from, to := e.Data("values"), e.Data("from"), e.Data("to")
		e.Walk(e.Bytes("to"), cellBytes, func(i Int) {
			for j := range cell {
				e.AddToSlot(Indexed{values, nil, Mem{to, i, 4 * j}, 4, int(s)}, Mem{Base: from, Offset: 4 * int(s) * j})
			}
			e.Advance(from, cellBytes*int(s))
		})
	}))
	define("gather", "(dst, values []float32, from []uint32, slot int)", eachSlot(func(s slots, e emitter) {
		dst, values, from := e.Data("dst"), e.Data("values"), e.Data("from")
		e.Walk(e.Bytes("from"), 4*e.Width()/int(s), func(i Int) {
			e.Store(Mem{Base: dst}, s.gather(e, values, at(from, i)))
			e.Advance(dst, 4*e.Width())
		})
	}))
}

// slots describes the kernels for slots of so many channels.
type slots int

// eachSlot emits a kernel for slots of 1, 2 and 4 channels, each in a loop that
// runs once if the parameter slot has its size, and otherwise not at all.
func eachSlot(kernel func(slots, emitter)) func(emitter) {
	return func(e emitter) {
		for _, s := range []slots{1, 2, 4} {
			difference := e.Number("slot")
			e.Advance(difference, -int(s))
			rounds := e.Scaled(e.Product(difference, difference), -1)
			e.Advance(rounds, 1)
			e.Walk(rounds, 1, func(Int) { kernel(s, e) })
		}
	}
}

// gather fills a vector with the slots that a list names.
func (s slots) gather(e emitter, values Int, list Mem) Vector {
	switch s {
	case 1:
		return e.GatherLanes(Indexed{values, nil, list, 4, 1})
	case 4:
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

// perPart returns a vector for each of a cell's parts.
func perPart(e emitter, vector func(p int) Vector) (vectors []Vector) {
	for p := range parts(e) {
		vectors = append(vectors, vector(p))
	}
	return vectors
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

// embed overwrites features with each axis's tagged fraction, then takes the
// fractions from the greatest down, one corner at a time.
func embed(e emitter) {
	const axisBytes, step, tag = 8, 0, 4
	const keep, origin, shift = 0, 4, 8
	constants := e.Data("constants")
	constant := func(offset int) Vector { return e.Broadcast(Mem{Base: constants, Offset: offset}) }
	words, keys, size, cornersSize, one := e.Data("words"), e.Data("keys"), e.Bytes("features"), e.Bytes("words"), e.Const(1)
	e.Walk(e.Integer(rowBytes), cellBytes, func(column Int) {
		features := e.Sum(e.Data("features"), column)
		eachAxis := func(body func(p int, feature Mem, step Vector, axis Int)) {
			axis := e.Data("axes")
			e.Rows(size, func(row Int) {
				step := e.Broadcast(Mem{Base: axis, Offset: step})
				for p, part := range parts(e) {
					body(p, Mem{features, row, part}, step, axis)
				}
				e.Advance(axis, axisBytes)
			})
		}
		bases, thresholds := perPart(e, func(int) Vector { return constant(origin) }), perPart(e, func(int) Vector { return e.Const(4) })
		eachAxis(func(p int, feature Mem, step Vector, axis Int) {
			z := e.Load(feature)
			floor := e.Unary(opFloor, z)
			e.Set(bases[p], e.Binary(opAddInt, bases[p], e.Binary(opMulInt, e.Unary(opToInt, floor), step)))
			e.Store(feature, e.Binary(opOr, e.And(e.Add(e.Sub(z, floor), one), constant(keep)), e.Broadcast(Mem{Base: axis, Offset: tag})))
		})
		e.Rows(cornersSize, func(Int) {
			key, next := perPart(e, func(p int) Vector { return e.Copy(bases[p]) }), perPart(e, func(int) Vector { return e.Copy(one) })
			eachAxis(func(p int, feature Mem, step Vector, _ Int) {
				fraction := e.Load(feature)
				waiting := e.Less(fraction, thresholds[p])
				e.Set(next[p], e.Max(next[p], e.Keep(waiting, fraction)))
				e.Set(key[p], e.Binary(opAddInt, key[p], e.Drop(waiting, step)))
			})
			for p, part := range parts(e) {
				weight := e.Max(e.Const(0), e.Sub(e.Min(thresholds[p], e.Const(2)), next[p]))
				e.Store(Mem{Base: words, Offset: part}, e.Binary(opShiftLeftInt, e.Unary(opToInt, e.Mul(e.Float("most"), weight)), constant(shift)))
				e.Store(Mem{Base: keys, Offset: part}, key[p])
				e.Set(thresholds[p], next[p])
			}
			e.Advance(words, cellBytes)
			e.Advance(keys, cellBytes)
		})
	})
}

// pack stores the pixels of each vector in the order that splat takes them.
func (s slots) pack(e emitter) {
	floor, magnitude := e.Float("floor"), e.Bits(math.MaxInt32)
	packed, kept, count := e.Data("packed"), e.Data("kept"), e.Integer(0)
	var rows []Int
	var peaks []Vector
	for c := range int(s) {
		rows, peaks = append(rows, e.Data(fmt.Sprint("row", c))), append(peaks, e.Load(Mem{Base: e.Data("peaks"), Offset: cellBytes * c}))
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
				if s == 1 {
					e.Store(Mem{Base: packed, Offset: part}, e.Load(Mem{rows[0], column, part}))
					continue
				}
				var channels [4]Vector
				for c := range channels {
					channels[c] = e.Load(Mem{rows[c%len(rows)], column, part})
				}
				for j, pixels := range e.Transpose(channels) {
					e.Store(Mem{Base: packed, Offset: 4*part + 4*e.Width()*j}, pixels)
				}
			}
			e.StoreInt(Mem{Base: kept}, i)
			e.Advance(packed, 4*cellBytes)
			e.Advance(kept, 4)
			e.Advance(count, 1)
		})
	})
	for c, peak := range peaks {
		e.Store(Mem{Base: e.Data("peaks"), Offset: cellBytes * c}, peak)
	}
	e.StoreInt(Mem{Base: e.Data("count")}, count)
}

// cellAt returns the addresses of the corners and norms of a listed cell.
func cellAt(e emitter, list string, i, size Int) (corners, norms Int) {
	number := e.LoadInt(at(e.Data(list), i))
	return e.Sum(e.Data("corners"), e.Product(number, size)), e.Sum(e.Data("norms"), e.Product(number, e.Number("normSize")))
}

// splat changes corner after every few pixels, since neighbours share vertices
// and each addition to one waits for the last.
func (s slots) splat(e emitter) {
	values, packed, size := e.Data("values"), e.Data("packed"), e.Number("size")
	shift, mask := slotBits(e), weightMask(e)
	e.Walk(e.Bytes("kept"), 4, func(k Int) {
		i := e.LoadInt(at(e.Data("kept"), k))
		next, nextNorms := cellAt(e, "coming", i, size)
		e.Prefetch(Mem{Base: nextNorms})
		e.Walk(size, cellBytes, func(row Int) { e.Prefetch(at(next, row)) })
		corners, norms := cellAt(e, "cells", i, size)
		factors := perPart(e, func(p int) Vector { return e.Load(Mem{Base: norms, Offset: parts(e)[p]}) })
		if s == 1 {
			shares := e.Data("shares")
			pixels := perPart(e, func(p int) Vector { return e.Mul(factors[p], e.Load(Mem{Base: packed, Offset: parts(e)[p]})) })
			e.Walk(size, cellBytes, func(row Int) {
				for p, part := range parts(e) {
					e.Store(Mem{shares, row, part}, e.Mul(pixels[p], weightsAt(e, Mem{corners, row, part}, shift)))
				}
			})
			for j := range 4 {
				e.Walk(size, cellBytes, func(row Int) {
					for pixel := j; pixel < cell; pixel += 4 {
						e.AddToSlot(Indexed{values, mask, Mem{corners, row, 4 * pixel}, 4, 1}, Mem{shares, row, 4 * pixel})
					}
				})
			}
		}
		for j := 0; j < 4 && s > 1; j++ {
			pixels := perPart(e, func(p int) Vector {
				return e.Mul(e.SpreadLane(factors[p], j), e.Load(Mem{Base: packed, Offset: 4*parts(e)[p] + 4*e.Width()*j}))
			})
			e.Walk(size, cellBytes, func(row Int) {
				shares := perPart(e, func(p int) Vector {
					return e.Mul(pixels[p], e.SpreadLane(weightsAt(e, Mem{corners, row, parts(e)[p]}, shift), j))
				})
				e.AddToSlots(Indexed{values, mask, Mem{corners, row, 4 * j}, 16, int(s)}, shares...)
			})
		}
		e.Advance(packed, 4*cellBytes)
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
				if s == 1 {
					e.AddProduct(sums[p][0], weight, e.GatherLanes(Indexed{values, mask, Mem{corners, row, part}, 4, 1}))
					continue
				}
				for j, sum := range sums[p] {
					quads := e.GatherQuads(Indexed{values, mask, Mem{corners, row, part + 4*j}, 16, int(s)})
					e.AddProduct(sum, e.SpreadLane(weight, j), quads)
				}
			}
		})
		column := e.Scaled(i, cell)
		for p, part := range parts(e) {
			norm := e.Load(Mem{Base: norms, Offset: part})
			channels := sums[p]
			if s > 1 {
				channels = e.Transpose(channels)
			}
			for c, channel := range channels[:s] {
				to, scale := Mem{e.Data(fmt.Sprint("row", c)), column, part}, e.Broadcast(Mem{Base: e.Data("scales"), Offset: 4 * c})
				e.Store(to, e.MulAdd(scale, e.Mul(norm, channel), e.Load(to)))
			}
		}
	})
}
