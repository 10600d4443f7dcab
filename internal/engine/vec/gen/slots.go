package main

import "math"

// Kernels on a lattice's slots. Package vec documents their layouts.
func init() {
	const simplices = "cells, coming, corners, format []uint32, norms []float32, size, normSize, slot int)"
	define("pack", "(packed []float32, kept, count []uint32, peaks, block []float32, rows []uint32, floor float32, slot int)", eachSlot(slots.pack))
	define("splat", "(values, packed, shares []float32, kept, "+simplices, eachSlot(slots.splat))
	define("slice", "(block []float32, rows []uint32, scales, values []float32, "+simplices, eachSlot(slots.slice))
	define("blur", "(dst, own, values []float32, before, after []uint32, slot int)", eachSlot(slots.blur))
	define("scatter", "(values, from []float32, to []uint32, slot int)", eachSlot(slots.scatter))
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

// eachSlot emits a kernel for each size of slot, in a loop that runs once if the
// parameter slot has that size, and otherwise not at all.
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

func (s slots) scatter(e emitter) {
	values, from, to := e.Data("values"), e.Data("from"), e.Data("to")
	e.Walk(e.Bytes("to"), cellBytes, func(i Int) {
		for j := range cell {
			e.AddToSlot(Indexed{values, nil, Mem{to, i, 4 * j}, 4, int(s)}, Mem{Base: from, Offset: 4 * int(s) * j})
		}
		e.Advance(from, cellBytes*int(s))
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

// transpose turns a vector for each channel into vectors of whole pixels, and back.
// Quad q of vector j is then pixel 4q+j.
func (s slots) transpose(e emitter, v []Vector) []Vector {
	if s == 1 {
		return v
	}
	whole := e.Transpose([4]Vector(v))
	return whole[:]
}

// vectors is how many vectors hold all channels of one vector of pixels.
func (s slots) vectors() int {
	if s == 2 {
		return 4
	}
	return int(s)
}

// rowAt returns the address of a column in a channel's row.
func rowAt(e emitter, column Int, channel int) Int {
	return e.Sum(column, e.LoadInt(Mem{Base: e.Data("rows"), Offset: 4 * channel}))
}

// pack stores the pixels of each vector in the order that splat takes them.
func (s slots) pack(e emitter) {
	floor, magnitude := e.Float("floor"), e.Bits(math.MaxInt32)
	packed, kept, peaks, count := e.Data("packed"), e.Data("kept"), e.Data("peaks"), e.Integer(0)
	e.Walk(e.Integer(4*lanes/cell), 4, func(i Int) {
		column, largest := e.Sum(e.Data("block"), e.Scaled(i, cell)), e.Const(0)
		for c := range int(s) {
			row, peak := rowAt(e, column, c), Mem{Base: peaks, Offset: cellBytes * c}
			sizes := perPart(e, func(p int) Vector { return e.And(e.Load(Mem{Base: row, Offset: parts(e)[p]}), magnitude) })
			size := e.Max(sizes[0], sizes[len(sizes)-1])
			e.Store(peak, e.Max(e.Load(peak), size))
			largest = e.Max(largest, size)
		}
		e.IfAny(e.Less(floor, largest), func() {
			for _, part := range parts(e) {
				channels := make([]Vector, s.vectors())
				for c := range channels {
					channels[c] = e.Load(Mem{Base: rowAt(e, column, c%int(s)), Offset: part})
				}
				for j, pixels := range s.transpose(e, channels) {
					e.Store(Mem{Base: packed, Offset: s.vectors()*part + 4*e.Width()*j}, pixels)
				}
			}
			e.StoreInt(Mem{Base: kept}, i)
			e.Advance(packed, s.vectors()*cellBytes)
			e.Advance(kept, 4)
			e.Advance(count, 1)
		})
	})
	e.StoreInt(Mem{Base: e.Data("count")}, count)
}

// simplices reads the corners of one cell.
type simplices struct {
	emitter
	size, mask Int
	shift      Vector
	// These are set for each cell.
	corners, norms Int
}

func newSimplices(e emitter) *simplices {
	format := e.Data("format")
	return &simplices{emitter: e, size: e.Number("size"), shift: e.Broadcast(Mem{Base: format}), mask: e.LoadInt(Mem{Base: format, Offset: 4})}
}

// enter goes to a listed cell. It fetches a coming one, since the processor cannot foresee which those are.
func (c *simplices) enter(i Int) {
	find := func(list string) (corners, norms Int) {
		number := c.LoadInt(at(c.Data(list), i))
		return c.Sum(c.Data("corners"), c.Product(number, c.size)), c.Sum(c.Data("norms"), c.Product(number, c.Number("normSize")))
	}
	corners, norms := find("coming")
	c.Prefetch(Mem{Base: norms})
	c.eachCorner(func(row Int) { c.Prefetch(at(corners, row)) })
	c.corners, c.norms = find("cells")
}

func (c *simplices) eachCorner(body func(row Int)) { c.Walk(c.size, cellBytes, body) }

func (c *simplices) norm(p int) Vector {
	return c.Load(Mem{Base: c.norms, Offset: parts(c.emitter)[p]})
}

func (c *simplices) weights(row Int, p int) Vector {
	return c.Unary(opToFloat, c.Binary(opShiftRightInt, c.Load(Mem{c.corners, row, parts(c.emitter)[p]}), c.shift))
}

// slots lists a corner's slots, from one pixel on, at a step of so many.
func (c *simplices) slots(values, row Int, pixel, step int, s slots) Indexed {
	return Indexed{values, c.mask, Mem{c.corners, row, 4 * pixel}, 4 * step, int(s)}
}

// splat changes corner after every few pixels, since neighbours share vertices
// and each addition to one waits for the last.
func (s slots) splat(e emitter) {
	c, values, packed := newSimplices(e), e.Data("values"), e.Data("packed")
	e.Walk(e.Bytes("kept"), 4, func(k Int) {
		c.enter(e.LoadInt(at(e.Data("kept"), k)))
		if norms := perPart(e, c.norm); s == 1 {
			splatSingles(c, values, perPart(e, func(p int) Vector { return e.Mul(norms[p], e.Load(Mem{Base: packed, Offset: parts(e)[p]})) }))
		} else {
			for j := range 4 {
				pixels := perPart(e, func(p int) Vector {
					return e.Mul(e.SpreadLane(norms[p], j), e.Load(Mem{Base: packed, Offset: 4*parts(e)[p] + 4*e.Width()*j}))
				})
				c.eachCorner(func(row Int) {
					shares := perPart(e, func(p int) Vector { return e.Mul(pixels[p], e.SpreadLane(c.weights(row, p), j)) })
					e.AddToSlots(c.slots(values, row, j, 4, s), shares...)
				})
			}
		}
		e.Advance(packed, s.vectors()*cellBytes)
	})
}

// splatSingles writes out each corner's share of its pixel, to read them back one at a time.
func splatSingles(c *simplices, values Int, pixels []Vector) {
	shares := c.Data("shares")
	c.eachCorner(func(row Int) {
		for p, part := range parts(c.emitter) {
			c.Store(Mem{shares, row, part}, c.Mul(pixels[p], c.weights(row, p)))
		}
	})
	for j := range 4 {
		c.eachCorner(func(row Int) {
			for pixel := j; pixel < cell; pixel += 4 {
				c.AddToSlot(c.slots(values, row, pixel, 1, 1), Mem{shares, row, 4 * pixel})
			}
		})
	}
}

func (s slots) slice(e emitter) {
	c, values := newSimplices(e), e.Data("values")
	e.Walk(e.Bytes("cells"), 4, func(i Int) {
		c.enter(i)
		sums := make([][]Vector, len(parts(e)))
		for p := range sums {
			for range s.vectors() {
				sums[p] = append(sums[p], e.Const(0))
			}
		}
		c.eachCorner(func(row Int) {
			for p := range sums {
				weights := c.weights(row, p)
				for j, sum := range sums[p] {
					if s == 1 {
						e.AddProduct(sum, weights, e.GatherLanes(c.slots(values, row, e.Width()*p, 1, s)))
					} else {
						e.AddProduct(sum, e.SpreadLane(weights, j), e.GatherQuads(c.slots(values, row, e.Width()*p+j, 4, s)))
					}
				}
			}
		})
		column := e.Sum(e.Data("block"), e.Scaled(i, cell))
		for p, part := range parts(e) {
			norm := c.norm(p)
			for channel, sum := range s.transpose(e, sums[p])[:s] {
				to, scale := Mem{Base: rowAt(e, column, channel), Offset: part}, e.Broadcast(Mem{Base: e.Data("scales"), Offset: 4 * channel})
				e.Store(to, e.MulAdd(scale, e.Mul(norm, sum), e.Load(to)))
			}
		}
	})
}
