package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/crfine/crfine/internal/fileio"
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
}

func addComparisonFlags(cmd *cobra.Command) *comparisonFlags {
	f := new(comparisonFlags)
	cmd.Flags().StringVarP(&f.folder, "output", "o", "", "`folder` for "+cmd.Name()+".html and "+cmd.Name()+".json")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the results as JSON, in place of a table")
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cobra.CheckErr(cmd.MarkFlagDirname("output"))
	return f
}

// prepare makes the folder, so that a bad path fails before the work is done.
func (f *comparisonFlags) prepare() error {
	if f.folder == "" {
		return wrongCall("--output is empty; expected a folder")
	}
	return os.MkdirAll(f.folder, 0o777)
}

// comparison is results that can be shown as a page and as a table, besides JSON.
type comparison interface {
	WriteHTML(io.Writer) error
	WriteTable(io.Writer) error
}

// publish saves the page and the results under the command's name, and prints
// either the table or the results.
func (f *comparisonFlags) publish(cmd *cobra.Command, results comparison) error {
	stem := filepath.Join(f.folder, cmd.Name())
	if err := fileio.WriteJSON(stem+".json", results); err != nil {
		return err
	}
	if err := fileio.Write(stem+".html", func(file *os.File) error { return results.WriteHTML(file) }); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s.html\n", stem)
	if f.json {
		return printJSON(cmd, results)
	}
	return results.WriteTable(cmd.OutOrStdout())
}
