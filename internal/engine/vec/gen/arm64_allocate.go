package main

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// Go keeps R18 for the platform, R27 for the assembler, R28 for the goroutine,
// and R29 and R30 for the frame and the return address.
const (
	platformRegister = 18
	integerRegisters = 27
	vectorRegisters  = 32
)

type registerSet map[*register]bool

func (r *register) root() *register {
	for r.merged != nil {
		r = r.merged
	}
	return r
}

// allocate gives each virtual register a real one, by colouring the graph of
// those that are live at once. Nothing is spilled.
func (c *code) allocate() error {
	for c.dropUnused() {
	}
	conflicts := c.conflicts()
	c.mergeMoves(conflicts)

	done := registerSet{}
	for _, line := range c.lines {
		for _, r := range line.writes {
			if r = r.root(); done[r] {
				continue
			}
			free := freeNumbers(r, conflicts[r], done)
			if len(free) == 0 {
				return errors.New("out of registers")
			}
			r.number, done[r] = free[0], true
			// A selection is one instruction only if it overwrites a source.
			for _, source := range line.reads {
				if source = source.root(); source.vector == r.vector && slices.Contains(free, source.number) {
					r.number = source.number
				}
			}
		}
	}
	return nil
}

func freeNumbers(r *register, conflicts, done registerSet) []int {
	count, taken := vectorRegisters, map[int]bool{}
	if !r.vector {
		count, taken[platformRegister] = integerRegisters, true
	}
	for other := range conflicts {
		if done[other] {
			taken[other.number] = true
		}
	}
	var free []int
	for number := range count {
		if !taken[number] {
			free = append(free, number)
		}
	}
	return free
}

// liveAfter returns, for each instruction, the registers whose values some later
// one may read. It follows jumps, so a value that a loop reads lives through it.
func (c *code) liveAfter() []registerSet {
	places := map[string]int{}
	before, after := make([]registerSet, len(c.lines)+1), make([]registerSet, len(c.lines))
	for i, line := range c.lines {
		places[line.label], after[i] = i, registerSet{}
	}
	for grown := true; grown; {
		grown = false
		for i, line := range slices.Backward(c.lines) {
			if !line.always {
				maps.Copy(after[i], before[i+1])
			}
			if line.jump != "" {
				maps.Copy(after[i], before[places[line.jump]])
			}
			live := maps.Clone(after[i])
			for _, r := range line.writes {
				delete(live, r)
			}
			for _, r := range line.reads {
				live[r] = true
			}
			grown = grown || len(live) > len(before[i])
			before[i] = live
		}
	}
	return after
}

// dropUnused removes instructions whose results nothing reads, such as those
// that a fold has replaced. It reports whether there were any.
func (c *code) dropUnused() bool {
	var kept []*instruction
	for i, live := range c.liveAfter() {
		if line := c.lines[i]; line.effect || slices.ContainsFunc(line.writes, func(r *register) bool { return live[r] }) {
			kept = append(kept, line)
		}
	}
	dropped := len(kept) < len(c.lines)
	c.lines = kept
	return dropped
}

// conflicts returns, for each register, those that it may not share with. A move
// alone does not set its two apart, since they hold the same value.
func (c *code) conflicts() map[*register]registerSet {
	conflicts := map[*register]registerSet{}
	for _, line := range c.lines {
		for _, r := range line.writes {
			conflicts[r] = registerSet{}
		}
	}
	for i, live := range c.liveAfter() {
		line := c.lines[i]
		for _, r := range line.writes {
			for _, other := range slices.AppendSeq(slices.Clone(line.writes), maps.Keys(live)) {
				if same := other == r || line.move && other == line.reads[0]; !same && other.vector == r.vector {
					conflicts[r][other], conflicts[other][r] = true, true
				}
			}
		}
	}
	return conflicts
}

// mergeMoves lets the two sides of a move share a register where they can, which
// makes the move vanish. Those in inner loops choose first.
func (c *code) mergeMoves(conflicts map[*register]registerSet) {
	moves := slices.DeleteFunc(slices.Clone(c.lines), func(line *instruction) bool { return !line.move })
	slices.SortStableFunc(moves, func(a, b *instruction) int { return cmp.Compare(b.depth, a.depth) })
	for _, move := range moves {
		dst, src := move.writes[0].root(), move.reads[0].root()
		if dst == src || conflicts[dst][src] {
			continue
		}
		dst.merged = src
		for other := range conflicts[dst] {
			delete(conflicts[other], dst)
			conflicts[src][other], conflicts[other][src] = true, true
		}
	}
}
