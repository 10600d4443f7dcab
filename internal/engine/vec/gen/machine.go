package main

// lanes is the length of a block's row, and rowBytes its size.
const (
	lanes    = 192
	rowBytes = 4 * lanes
)

// Virtual registers, whose contents only the machine that made them knows.
type (
	Vector any // Width 32-bit lanes
	Mask   any // one truth value per lane
	Int    any // an integer or an address
)

// Mem is the address Base + Index + Offset, in bytes. Index may be nil.
type Mem struct {
	Base, Index Int
	Offset      int
}

// Op is an operation on the lanes of one or two vectors.
type Op int

// The operations. Those named Int treat lanes as integers.
const (
	opAdd Op = iota
	opSub
	opMul
	opDiv
	opMin
	opMax
	opAnd
	opOr
	opAddInt
	opMulInt
	opShiftLeftInt
	opShiftRightInt
	opFloor
	opSqrt
	opToInt // rounding to the nearest
	opToFloat
)

// isa is what an instruction set supplies. A quad is four neighbouring lanes.
type isa interface {
	// Width is the number of lanes in a vector: 8 or 16.
	Width() int

	// Data and Len give a slice parameter's address and length. Number gives an
	// int parameter, and Float a float32 one in every lane.
	Data(param string) Int
	Len(param string) Int
	Number(param string) Int
	Float(param string) Vector
	// ReturnInt sets the result. ReturnFolded sets it to the lanes combined by op.
	ReturnInt(value Int)
	ReturnFolded(op Op, v Vector)

	Integer(value int) Int
	// Sum, Product and Scaled return new registers. Advance and Stride change one.
	Sum(a, b Int) Int
	Product(a, b Int) Int
	Scaled(a Int, factor int) Int
	Advance(a Int, by int)
	Stride(a, by Int)
	// Walk runs body for offset = 0, step, … while offset < limit.
	Walk(limit Int, step int, body func(offset Int))
	// IfAny runs body if a lane of the mask is true. Repeat runs body until no
	// lane of the mask that it returns is true.
	IfAny(mask Mask, body func())
	Repeat(body func() Mask)

	Bits(pattern uint32) Vector
	Load(from Mem) Vector
	Broadcast(from Mem) Vector
	Prefetch(from Mem)
	Store(to Mem, v Vector)
	// StoreUint16 narrows integer lanes. StoreInt stores 32 bits, and StoreFolded
	// the lanes combined by op.
	StoreFolded(to Mem, op Op, v Vector)
	StoreUint16(to Mem, v Vector)
	StoreInt(to Mem, value Int)
	LoadInt(from Mem) Int
	// Set overwrites dst, which is how a value is carried around a loop.
	Set(dst, src Vector)

	Unary(op Op, a Vector) Vector
	Binary(op Op, a, b Vector) Vector
	// MulAdd is a·b + c. AddProduct changes sum.
	AddProduct(sum, a, b Vector)
	MulAdd(a, b, c Vector) Vector
	ShiftLeft(a Vector, bits int) Vector
	ShiftRight(a Vector, bits int) Vector
	Less(a, b Vector) Mask
	Select(mask Mask, yes, no Vector) Vector
	// Keep clears the lanes where the mask is false, and Drop those where it is true.
	Keep(mask Mask, v Vector) Vector
	Drop(mask Mask, v Vector) Vector

	// SpreadLane fills each quad with its own lane j.
	SpreadLane(v Vector, j int) Vector
	// Transpose transposes, in each quad, the 4 × 4 matrix whose rows are v.
	Transpose(v [4]Vector) [4]Vector
	// JoinPairs puts, in each quad, the first two lanes of a and then those of b.
	JoinPairs(a, b Vector) Vector
	// GatherQuads loads quad q from the slot that the q-th index names, and from the
	// next if slots are pairs. AddToSlots adds the vectors' quads to those slots, one after
	// another.
	GatherQuads(at Indexed) Vector
	AddToSlots(at Indexed, vectors ...Vector)
	// GatherLanes loads lane j from the j-th slot, where slots have one channel.
	GatherLanes(at Indexed) Vector
	// AddToSlot adds a slot's worth of memory to the first slot.
	AddToSlot(at Indexed, from Mem)
}

// Indexed is a list of slots of so many Channels: 1, 2 or 4. Each is at Base plus half
// its size times an index. The indices are uint32s, Step bytes apart. If Ignore is
// not nil, its bits are cleared in them.
type Indexed struct {
	Base, Ignore   Int
	Indices        Mem
	Step, Channels int
}
