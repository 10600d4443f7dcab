package crfine

import (
	"cmp"
	"fmt"

	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fault"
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

	// adaptive marks the default preset, whose numbers depend on the input.
	adaptive bool
	// assigned has a bit for each setting that Set has been given.
	assigned uint64
}

// ResourceParams limits what a refinement may use.
type ResourceParams struct {
	Threads int   `toml:"threads" help:"cores to use; 0 is all of them"`
	Memory  Bytes `toml:"memory" help:"memory budget, such as 2GiB, past which work is done in tiles; 0 is half of what the machine or container has"`
}

// Validate reports the first setting that is out of range.
func (p Params) Validate() error {
	err := cmp.Or(
		p.KernelParams.validate(),
		p.SolverParams.validate(),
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
