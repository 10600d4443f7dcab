package main

// The kernel behind the gradient of a compatibility matrix.
func init() {
	define("dotRows", "(sums, x, y []float32, first []uint32)", func(e emitter) {
		sums, x, y, first := e.Data("sums"), e.Data("x"), e.Data("y"), e.Data("first")
		e.Walk(e.Bytes("x"), 4*rowBytes, func(panel Int) {
			from := e.Sum(x, panel)
			var dots [4]Vector
			for k := range dots {
				dots[k] = e.Const(0)
			}
			e.Columns(func(column Int) {
				shared := e.Load(at(y, column))
				for k, dot := range dots {
					e.Set(dot, e.MulAdd(shared, e.Load(Mem{from, column, k * rowBytes}), dot))
				}
			})
			// Each quad now gets a part of all four sums, and adds it to the same place.
			parts := e.Transpose(dots)
			e.AddToSlots(Indexed{Base: sums, Indices: Mem{Base: first}, Channels: 4}, e.Add(e.Add(parts[0], parts[1]), e.Add(parts[2], parts[3])))
			e.Advance(sums, 16)
		})
	})
}
