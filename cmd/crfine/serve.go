package main

import (
	"github.com/spf13/cobra"

	"github.com/crfine/crfine/cmd/crfine/internal/service"
)

func init() { register(newServe) }

func newServe() *cobra.Command {
	return &cobra.Command{
		Use:    "serve",
		Short:  "Answer the Python package, which starts this itself",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			conn, err := service.Stdio()
			if err != nil {
				return err
			}
			return service.Serve(cmd.Context(), conn)
		},
	}
}
