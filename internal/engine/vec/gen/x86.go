package main

import (
	"fmt"

	avo "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is AVX2 with FMA at a width of 8, and AVX-512 at 16.
type x86 struct {
	width  int
	labels int
}

// x86Constants holds each constant's place in the data section.
var x86Constants = map[uint32]operand.Mem{}

func (x *x86) Width() int { return x.width }

func (x *x86) vector() reg.VecVirtual {
	if x.width == 16 {
		return avo.ZMM()
	}
	return avo.YMM()
}

func vec(v Vector) reg.VecVirtual { return v.(reg.VecVirtual) }
func gp(i Int) reg.GPVirtual      { return i.(reg.GPVirtual) }
func imm(n int) operand.U8        { return operand.U8(n) }

func address(m Mem) operand.Mem {
	mem := operand.Mem{Base: gp(m.Base), Disp: m.Offset}
	if m.Index != nil {
		mem = mem.Idx(gp(m.Index), 1)
	}
	return mem
}

func (x *x86) label(name string) string {
	x.labels++
	return fmt.Sprint(name, x.labels)
}

func (x *x86) Data(param string) Int   { return avo.Load(avo.Param(param).Base(), avo.GP64()) }
func (x *x86) Len(param string) Int    { return avo.Load(avo.Param(param).Len(), avo.GP64()) }
func (x *x86) Number(param string) Int { return avo.Load(avo.Param(param), avo.GP64()) }
func (x *x86) ReturnInt(value Int)     { avo.Store(gp(value), avo.ReturnIndex(0)) }

func (x *x86) Float(param string) Vector {
	component, err := avo.Param(param).Resolve()
	check(err)
	return x.broadcast(component.Addr)
}

func (x *x86) ReturnFolded(op Op, v Vector) {
	result, err := avo.ReturnIndex(0).Resolve()
	check(err)
	avo.VMOVSS(x.fold(op, v), result.Addr)
}

func (x *x86) StoreFolded(to Mem, op Op, v Vector) { avo.VMOVSS(x.fold(op, v), address(to)) }

func (x *x86) fold(op Op, v Vector) reg.Register {
	fold, upper, sum := x86Binary[op], avo.YMM(), x.copy(v)
	if x.width == 16 {
		avo.VEXTRACTF32X8(imm(1), sum, upper)
		fold(upper, sum.AsY(), sum.AsY())
	}
	avo.VEXTRACTF128(imm(1), sum.AsY(), upper.AsX())
	fold(upper.AsX(), sum.AsX(), sum.AsX())
	for _, swap := range []int{0b01001110, 0b10110001} {
		avo.VPERMILPS(imm(swap), sum.AsX(), upper.AsX())
		fold(upper.AsX(), sum.AsX(), sum.AsX())
	}
	return sum.AsX()
}

func (x *x86) Integer(value int) Int {
	r := avo.GP64()
	avo.MOVQ(operand.I32(value), r)
	return r
}

func (x *x86) Sum(a, b Int) Int {
	r := avo.GP64()
	avo.LEAQ(address(at(a, b)), r)
	return r
}

func (x *x86) Product(a, b Int) Int {
	r := avo.GP64()
	avo.MOVQ(gp(a), r)
	avo.IMULQ(gp(b), r)
	return r
}

func (x *x86) Scaled(a Int, factor int) Int {
	r := avo.GP64()
	avo.IMUL3Q(operand.I32(factor), gp(a), r)
	return r
}

func (x *x86) Advance(a Int, by int) { avo.ADDQ(operand.I32(by), gp(a)) }

func (x *x86) Stride(a, by Int) { avo.ADDQ(gp(by), gp(a)) }

func (x *x86) Walk(limit Int, step int, body func(offset Int)) {
	offset, top, test := x.Integer(0), x.label("loop"), x.label("test")
	avo.JMP(operand.LabelRef(test))
	avo.Label(top)
	body(offset)
	x.Advance(offset, step)
	avo.Label(test)
	avo.CMPQ(gp(offset), gp(limit))
	avo.JLT(operand.LabelRef(top))
}

// test sets the zero flag if no lane of the mask is true.
func (x *x86) test(mask Mask) {
	if x.width == 16 {
		avo.KORTESTW(mask.(operand.Op), mask.(operand.Op))
	} else {
		avo.VTESTPS(vec(mask), vec(mask))
	}
}

func (x *x86) IfAny(mask Mask, body func()) {
	skip := x.label("skip")
	x.test(mask)
	avo.JZ(operand.LabelRef(skip))
	body()
	avo.Label(skip)
}

func (x *x86) Repeat(body func() Mask) {
	again := x.label("again")
	avo.Label(again)
	x.test(body())
	avo.JNZ(operand.LabelRef(again))
}

func (x *x86) broadcast(from operand.Mem) Vector {
	v := x.vector()
	avo.VBROADCASTSS(from, v)
	return v
}

func (x *x86) Bits(pattern uint32) Vector {
	if _, ok := x86Constants[pattern]; !ok {
		x86Constants[pattern] = avo.ConstData(fmt.Sprintf("bits%08x", pattern), operand.U32(pattern))
	}
	return x.broadcast(x86Constants[pattern])
}

func (x *x86) Load(from Mem) Vector {
	v := x.vector()
	avo.VMOVUPS(address(from), v)
	return v
}

func (x *x86) Broadcast(from Mem) Vector  { return x.broadcast(address(from)) }
func (x *x86) Store(to Mem, v Vector)     { avo.VMOVUPS(vec(v), address(to)) }
func (x *x86) StoreInt(to Mem, value Int) { avo.MOVL(gp(value).As32(), address(to)) }
func (x *x86) Set(dst, src Vector)        { avo.VMOVAPS(vec(src), vec(dst)) }

func (x *x86) Prefetch(from Mem) { avo.PREFETCHT0(address(from)) }

func (x *x86) LoadInt(from Mem) Int {
	r := avo.GP64()
	avo.MOVLQZX(address(from), r)
	return r
}

func (x *x86) StoreUint16(to Mem, v Vector) {
	if x.width == 16 {
		avo.VPMOVDW(vec(v), address(to))
		return
	}
	packed := avo.XMM()
	avo.VEXTRACTI128(imm(1), vec(v), packed)
	avo.VPACKUSDW(packed, vec(v).AsX(), packed)
	avo.VMOVDQU(packed, address(to))
}

func (x *x86) copy(v Vector) reg.VecVirtual {
	c := x.vector()
	x.Set(c, v)
	return c
}

var x86Binary = map[Op]func(...operand.Op){
	opAdd: avo.VADDPS, opSub: avo.VSUBPS, opMul: avo.VMULPS, opDiv: avo.VDIVPS, opMin: avo.VMINPS, opMax: avo.VMAXPS,
	opAnd: avo.VANDPS, opOr: avo.VORPS, opAddInt: avo.VPADDD, opMulInt: avo.VPMULLD,
	opShiftLeftInt: avo.VPSLLVD, opShiftRightInt: avo.VPSRLVD,
}

func (x *x86) Binary(op Op, a, b Vector) Vector { return x.emit(x86Binary[op], vec(b), vec(a)) }

// emit appends an instruction whose last operand is a new vector.
func (x *x86) emit(instruction func(...operand.Op), sources ...operand.Op) Vector {
	v := x.vector()
	instruction(append(sources, v)...)
	return v
}

func (x *x86) Unary(op Op, a Vector) Vector {
	const down = 0b1001 // towards −∞, with no exception
	switch {
	case op == opFloor && x.width == 16:
		return x.emit(avo.VRNDSCALEPS, imm(down), vec(a))
	case op == opFloor:
		v := x.vector()
		avo.VROUNDPS(imm(down), vec(a), v)
		return v
	}
	return x.emit(map[Op]func(...operand.Op){opSqrt: avo.VSQRTPS, opToInt: avo.VCVTPS2DQ, opToFloat: avo.VCVTDQ2PS}[op], vec(a))
}

func (x *x86) MulAdd(a, b, c Vector) Vector {
	sum := x.copy(c)
	avo.VFMADD231PS(vec(a), vec(b), sum)
	return sum
}

func (x *x86) AddProduct(sum, a, b Vector) { avo.VFMADD231PS(vec(a), vec(b), vec(sum)) }

func (x *x86) ShiftLeft(a Vector, bits int) Vector  { return x.emit(avo.VPSLLD, imm(bits), vec(a)) }
func (x *x86) ShiftRight(a Vector, bits int) Vector { return x.emit(avo.VPSRLD, imm(bits), vec(a)) }

func (x *x86) Less(a, b Vector) Mask {
	const less = 1
	if x.width == 8 {
		return x.emit(avo.VCMPPS, imm(less), vec(b), vec(a))
	}
	mask := avo.K()
	avo.VCMPPS(imm(less), vec(b), vec(a), mask)
	return mask
}

func (x *x86) Select(mask Mask, yes, no Vector) Vector {
	if x.width == 16 {
		return x.emit(avo.VBLENDMPS, vec(yes), vec(no), mask.(operand.Op))
	}
	v := x.vector()
	avo.VBLENDVPS(vec(mask), vec(yes), vec(no), v)
	return v
}

func (x *x86) Keep(mask Mask, v Vector) Vector {
	if x.width == 16 {
		return x.Select(mask, v, x.Bits(0))
	}
	return x.Binary(opAnd, mask, v)
}

func (x *x86) Drop(mask Mask, v Vector) Vector {
	if x.width == 16 {
		return x.Select(mask, x.Bits(0), v)
	}
	return x.emit(avo.VANDNPS, vec(v), vec(mask))
}

func (x *x86) SpreadLane(v Vector, j int) Vector {
	return x.emit(avo.VPERMILPS, imm(j*0b01010101), vec(v))
}

func (x *x86) Transpose(v [4]Vector) [4]Vector {
	pair := func(instruction func(...operand.Op), a, b Vector) Vector { return x.emit(instruction, vec(b), vec(a)) }
	low01, low23 := pair(avo.VUNPCKLPS, v[0], v[1]), pair(avo.VUNPCKLPS, v[2], v[3])
	high01, high23 := pair(avo.VUNPCKHPS, v[0], v[1]), pair(avo.VUNPCKHPS, v[2], v[3])
	return [4]Vector{
		pair(avo.VUNPCKLPD, low01, low23), pair(avo.VUNPCKHPD, low01, low23),
		pair(avo.VUNPCKLPD, high01, high23), pair(avo.VUNPCKHPD, high01, high23),
	}
}

func (x *x86) JoinPairs(a, b Vector) Vector { return x.emit(avo.VUNPCKLPD, vec(b), vec(a)) }

func (x *x86) slotAddress(at Indexed, q int) operand.Mem {
	at.Indices.Offset += q * at.Step
	index := avo.GP64()
	if at.Ignore == nil {
		avo.MOVL(address(at.Indices), index.As32())
	} else {
		avo.ANDNL(address(at.Indices), gp(at.Ignore).As32(), index.As32())
	}
	return operand.Mem{Base: gp(at.Base)}.Idx(index, uint8(2*at.Channels))
}

func (x *x86) GatherQuads(at Indexed) Vector {
	v := x.vector()
	// A load of the first quad alone would leave avo thinking the rest still in use.
	if from := x.slotAddress(at, 0); x.width == 16 {
		avo.VBROADCASTF32X4(from, v)
	} else {
		avo.VBROADCASTF128(from, v)
	}
	for q := 1; q < x.width/4; q++ {
		if from := x.slotAddress(at, q); x.width == 16 {
			avo.VINSERTF32X4(imm(q), from, v, v)
		} else {
			avo.VINSERTF128(imm(q), from, v, v)
		}
	}
	return v
}

func (x *x86) GatherLanes(at Indexed) Vector {
	v := x.broadcast(x.slotAddress(at, 0))
	for q := range x.width / 4 {
		quad := vec(v).AsX()
		if q > 0 {
			quad = avo.XMM()
			avo.VMOVSS(x.slotAddress(at, 4*q), quad)
		}
		for j := 1; j < 4; j++ {
			avo.VINSERTPS(imm(j<<4), x.slotAddress(at, 4*q+j), quad, quad)
		}
		if q > 0 && x.width == 16 {
			avo.VINSERTF32X4(imm(q), quad, vec(v), vec(v))
		} else if q > 0 {
			avo.VINSERTF128(imm(q), quad, vec(v), vec(v))
		}
	}
	return v
}

func (x *x86) AddToSlot(at Indexed, from Mem) {
	share := avo.XMM()
	x86Moves[at.Channels](address(from), share)
	addToSlot(x.slotAddress(at, 0), at.Channels, share)
}

// x86Moves load or store a slot of so many channels.
var x86Moves = map[int]func(...operand.Op){1: avo.VMOVSS, 2: func(o ...operand.Op) { avo.VMOVQ(o[0], o[1]) }, 4: avo.VMOVUPS}

func addToSlot(to operand.Mem, channels int, share reg.Register) {
	sum := avo.XMM()
	switch channels {
	case 1:
		avo.VADDSS(to, share, sum)
	case 2:
		avo.VMOVQ(to, sum)
		avo.VADDPS(sum, share, sum)
	default:
		avo.VADDPS(to, share, sum)
	}
	x86Moves[channels](sum, to)
}

func (x *x86) AddToSlots(at Indexed, vectors ...Vector) {
	var slots []operand.Mem
	for i := range len(vectors) * x.width / 4 {
		slots = append(slots, x.slotAddress(at, i))
	}
	for i, to := range slots {
		v, q := vec(vectors[4*i/x.width]), i%(x.width/4)
		quad := reg.Register(avo.XMM())
		switch {
		case q == 0:
			quad = v.AsX()
		case x.width == 16:
			avo.VEXTRACTF32X4(imm(q), v, quad)
		default:
			avo.VEXTRACTF128(imm(q), v, quad)
		}
		addToSlot(to, at.Channels, quad)
	}
}
