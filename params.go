package crfine

import (
	"cmp"
	"fmt"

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
	WeighingParams  `section:"Weighing the scores"`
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
		p.WeighingParams.validate(),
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
	o.Trusted = o.Trusted && !p.measures() // scores that are read anyway cost nothing to check
	return o
}

// Bytes is an amount of memory. As text it is a size such as 2GiB, 500MB or 1e9.
type Bytes = tiling.Bytes
