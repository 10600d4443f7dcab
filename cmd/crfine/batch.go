package main

import (
	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
)

// batchFlags holds the flags of a command that makes masks from files or folders.
type batchFlags struct {
	shard         batch.Shard
	force, asJSON bool
}

func addBatchFlags(cmd *cobra.Command) *batchFlags {
	f := &batchFlags{}
	cmd.Flags().Var(&f.shard, "shard", "do only part I of N of the folders; I may count from 0 or from 1")
	cmd.Flags().BoolVar(&f.force, "force", false, "redo what is up to date, and replace files that crfine did not write")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the whole summary to stdout as JSON")
	complete(cmd, "shard")
	return f
}

// addForce gives the flag to a command that writes to a folder, and has nothing to resume.
func addForce(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("force", false, "replace files in the folder that crfine did not write")
}

// run does a job and prints its summary, which a failure does not withhold.
func (f *batchFlags) run(cmd *cobra.Command, job *batch.Job) error {
	job.Shard, job.Force = f.shard, f.force
	limitHeap(job.Budget)
	putOffCollecting()

	summary, err := job.Run(cmd.Context())
	if summary == nil {
		return err
	}
	summary.Print(cmd.ErrOrStderr())
	if f.asJSON {
		if printing := printJSON(cmd, summary); err == nil {
			return printing
		}
	}
	return err
}
