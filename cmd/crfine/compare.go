package main

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/internal/formats"
)

func init() { register(newCompare) }

func newCompare() *cobra.Command {
	return &cobra.Command{
		Use:   "compare",
		Short: "Compare solvers or predictors on your own data",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return wrongCall("say what to compare: solvers or predictors") },
	}
}

// comparisonFlags says where a comparison's results go.
type comparisonFlags struct {
	folder string
	json   bool
	force  *bool
	files  *batch.Outputs
}

func addComparisonFlags(cmd *cobra.Command) *comparisonFlags {
	f := &comparisonFlags{force: addForce(cmd)}
	cmd.Flags().StringVarP(&f.folder, "output", "o", "", "`folder` for "+cmd.Name()+".html and "+cmd.Name()+".json")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the results as JSON, in place of a table")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cobra.CheckErr(cmd.MarkFlagDirname("output"))
	return f
}

// prepare refuses a folder that cannot take the results, before the work is done.
func (f *comparisonFlags) prepare(cmd *cobra.Command, inputs []string) (err error) {
	f.files, err = batch.ToFolder(f.folder, cmd.Name(), []string{".html", ".json"}, *f.force, inputs...)
	return err
}

// comparison is results that can be shown as a page and as a table, besides JSON.
type comparison interface {
	WriteHTML(io.Writer) error
	WriteTable(io.Writer) error
}

// publish saves the page and the results under the command's name, and prints
// either the table or the results.
func (f *comparisonFlags) publish(cmd *cobra.Command, results comparison) error {
	if err := f.files.Write(func(file formats.File) error { return results.WriteHTML(file) }, batch.JSON(results)); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s.html\n", filepath.Join(f.folder, cmd.Name()))
	if f.json {
		return printJSON(cmd, results)
	}
	return results.WriteTable(cmd.OutOrStdout())
}
