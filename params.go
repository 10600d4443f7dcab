package crfine

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
	"github.com/crfine/crfine/internal/tiling"
)

// Params carries every setting. Start from a [Preset] or from [ParseTOML], then
// assign fields or call [Params.Set].
//
// A field's toml tag is its name in parameter files and in Python; its flag has
// dashes for the underscores.
type Params struct {
	KernelParams    `section:"Pairwise terms"`
	SolverParams    `section:"Solver"`
	DecisionParams  `section:"Decision"`
	CandidateParams `section:"Candidates"`
	field.Options   `section:"Reading the input"`
	ResourceParams  `section:"Resources"`
}

// ResourceParams limits what a refinement may use.
type ResourceParams struct {
	Threads int   `toml:"threads" help:"cores to use; 0 is all of them"`
	Memory  Bytes `toml:"memory" help:"memory budget, such as 2GiB, past which work is done in tiles; 0 is half of what the machine or container has"`
}

// Budget returns Memory, or if that is 0, half of what the container or else the
// machine has. It is never more than the container or ulimit -v allows.
func (r ResourceParams) Budget() Bytes { return Bytes(tiling.Budget(int64(r.Memory))) }

// Validate reports the first setting that is out of range.
func (p Params) Validate() error {
	p = p.Fixed()
	_, err := p.SolverOptions()
	err = cmp.Or(
		p.KernelParams.validate(),
		err,
		p.DecisionParams.validate(),
		p.CandidateParams.validate(),
		p.Options.Validate(),
		p.ResourceParams.validate(),
	)
	switch {
	case err != nil:
		return fault.Tag(ErrSetting, err)
	case p.Temperature == 0 || p.Confidence == 0:
		return badSetting("temperature is %g and confidence is %g; expected both above 0", p.Temperature, p.Confidence)
	}
	return nil
}

func (r ResourceParams) validate() error {
	switch {
	case r.Threads < 0:
		return fmt.Errorf("threads is %d; expected 1 or more, or 0 for all cores", r.Threads)
	case r.Memory < 0:
		return fmt.Errorf("memory is %d; expected a size such as 2GiB, or 0 for the default", r.Memory)
	}
	return nil
}

// reading returns the options for package field.
func (p Params) reading() field.Options {
	o := p.Options
	o.Cores = p.Threads
	return o
}

// Bytes is an amount of memory.
type Bytes int64

func (b Bytes) String() string { return humanize.IBytes(uint64(max(b, 0))) }

// MarshalText writes the amount exactly.
func (b Bytes) MarshalText() ([]byte, error) {
	for i, unit := range []string{"GiB", "MiB"} {
		if size := Bytes(1) << (30 - 10*i); b != 0 && b%size == 0 {
			return fmt.Appendf(nil, "%d%s", b/size, unit), nil
		}
	}
	return strconv.AppendInt(nil, int64(b), 10), nil
}

// UnmarshalText reads a size such as 2GiB, 500MB or 1e9.
func (b *Bytes) UnmarshalText(text []byte) error {
	size, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		var whole uint64
		whole, err = humanize.ParseBytes(cmp.Or(string(text), "0"))
		size = float64(whole)
	}
	if err != nil || !(size >= 0 && size < 1<<62) {
		return errors.New("expected a size such as 2GiB or 500MB")
	}
	*b = Bytes(size)
	return nil
}
