package main

import (
	"fmt"
	"slices"
	"strings"
)

// register is a virtual arm64 register.
type register struct {
	vector bool
	number int       // of the real register, once allocated
	merged *register // the one whose real register it shares, if any
}

// instruction is a line of arm64 assembly, on virtual registers.
type instruction struct {
	writes, reads []*register
	// text takes the real numbers of writes, then of reads.
	text func(numbers ...any) string

	label, jump string
	always      bool // the jump has no condition
	effect      bool // it matters even if nothing reads what it writes
	depth       int  // of loops around it

	// What the folds and the allocator need to recognise.
	move   bool
	spread *lane
	hoist  bool // it computes a function of its one source, which seldom changes
	// postIndexed is a memory access's other form, which then advances its last
	// register. It is nil if there is none.
	postIndexed func(by int) string
}

// lane is one 32-bit lane of a vector register.
type lane struct {
	of    *register
	index int
}

// code is a function's instructions, in order.
type code struct {
	lines         []*instruction
	labels, depth int
}

func list(registers ...*register) []*register { return registers }

func formatted(format string) func(...any) string {
	return func(numbers ...any) string { return fmt.Sprintf(format, numbers...) }
}

// add appends an instruction whose format names registers by their position in
// writes and reads, as in "ADD R%[3]d, R%[2]d, R%[1]d".
func (c *code) add(format string, writes []*register, reads ...*register) *instruction {
	line := &instruction{writes: writes, reads: reads, text: formatted(format), effect: len(writes) == 0, depth: c.depth}
	c.lines = append(c.lines, line)
	return line
}

// integer and vector append an instruction that writes a new register.
func (c *code) integer(format string, reads ...*register) *register {
	return c.add(format, list(&register{}), reads...).writes[0]
}

func (c *code) vector(format string, reads ...*register) *register {
	return c.add(format, list(&register{vector: true}), reads...).writes[0]
}

func (c *code) last() *instruction { return c.lines[len(c.lines)-1] }

const moveFormat = "VMOV V%[2]d.B16, V%[1]d.B16"

func (c *code) move(dst, src *register) *register {
	c.add(moveFormat, list(dst), src).move = true
	return dst
}

func (c *code) copy(src *register) *register { return c.move(&register{vector: true}, src) }

func (c *code) newLabel(name string) string {
	c.labels++
	return fmt.Sprint(name, c.labels)
}

func (c *code) mark(label string) { c.add(label+":", nil).label = label }

// recent returns the instructions since the last label or jump, latest first.
func (c *code) recent() []*instruction {
	var lines []*instruction
	for _, line := range slices.Backward(c.lines) {
		if line.label != "" || line.jump != "" {
			break
		}
		lines = append(lines, line)
	}
	return lines
}

// spreadFrom returns a lane that is known to hold what every lane of r holds, or nil.
func (c *code) spreadFrom(r *register) *lane {
	var written []*register
	for _, line := range c.recent() {
		switch {
		case !slices.Contains(line.writes, r):
		case line.move:
			r = line.reads[0]
		case line.spread != nil && !slices.Contains(written, line.spread.of):
			return line.spread
		default:
			return nil
		}
		written = append(written, line.writes...)
	}
	return nil
}

// foldAdvance makes the latest use of base advance it too, if that use can.
func (c *code) foldAdvance(base *register, by int) bool {
	const reach, alignment = 256, 16 // what every kind of access can encode
	lines := c.recent()
	i := slices.IndexFunc(lines, func(line *instruction) bool {
		return slices.Contains(line.reads, base) || slices.Contains(line.writes, base)
	})
	if i < 0 || lines[i].postIndexed == nil || by <= -reach || by >= reach {
		return false
	}
	line := lines[i]
	operands := slices.Concat(line.writes, line.reads)
	if pair := len(operands) == 3; slices.Index(operands, base) != len(operands)-1 || pair && by%alignment != 0 {
		return false
	}
	// The format counts its registers without the one that is added here.
	text, at := formatted(line.postIndexed(by)), len(line.writes)
	line.text = func(numbers ...any) string { return text(slices.Delete(numbers, at, at+1)...) }
	line.writes, line.postIndexed = append(line.writes, base), nil
	return true
}

// origin returns the instruction that gives r its value, looking through moves. It
// returns nil if more than one may.
func (c *code) origin(r *register) *instruction {
	writers := slices.DeleteFunc(slices.Clone(c.lines), func(line *instruction) bool { return !slices.Contains(line.writes, r) })
	switch {
	case len(writers) != 1:
		return nil
	case writers[0].move:
		return c.origin(writers[0].reads[0])
	}
	return writers[0]
}

// hoist runs the instructions so marked once, where their source is made, and
// leaves moves in their place.
func (c *code) hoist() {
	results := map[*instruction]*register{}
	for _, line := range slices.Clone(c.lines) {
		if !line.hoist {
			continue
		}
		source := c.origin(line.reads[0])
		if source == nil || len(source.writes) != 1 {
			continue
		}
		if results[source] == nil {
			results[source] = &register{vector: true}
			early := &instruction{writes: list(results[source]), reads: source.writes, text: line.text}
			c.lines = slices.Insert(c.lines, slices.Index(c.lines, source)+1, early)
		}
		line.reads, line.text, line.move = list(results[source]), formatted(moveFormat), true
	}
}

// String returns the assembly, once registers are allocated.
func (c *code) String() string {
	var text strings.Builder
	for _, line := range c.lines {
		var numbers []any
		for _, r := range slices.Concat(line.writes, line.reads) {
			numbers = append(numbers, r.root().number)
		}
		switch {
		case line.label != "":
			fmt.Fprintf(&text, "\n%s\n", line.text())
		case !line.move || numbers[0] != numbers[1]:
			fmt.Fprintf(&text, "\t%s\n", line.text(numbers...))
		}
	}
	return text.String()
}
