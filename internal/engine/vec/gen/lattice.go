package main

// cell is the number of pixels that are taken or skipped together, and cellBytes
// their size in a row.
const (
	cell      = 16
	cellBytes = 4 * cell
)

// Kernels of the permutohedral lattice that do not depend on its slots. Package vec documents their layouts.
func init() {
	define("embed", "(words, keys []uint32, features []float32, axes, constants []uint32, most float32)", embed)
	define("blurRow", "(dst, own, before, after []float32)", func(e emitter) {
		dst, own, before, after, half := e.Data("dst"), e.Data("own"), e.Data("before"), e.Data("after"), e.Const(0.5)
		e.Elements("dst", func(i Int) {
			e.Prefetch(Mem{own, i, 4096})
			e.Prefetch(Mem{dst, i, 2048})
			e.Store(at(dst, i), e.MulAdd(half, e.Add(e.Load(at(before, i)), e.Load(at(after, i))), e.Load(at(own, i))))
		})
	})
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
