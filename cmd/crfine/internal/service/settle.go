package service

import (
	"context"
	"fmt"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/field"
)

func init() { Register("settle", withParams(settle)) }

type settleArgs struct {
	Choice
	Items int
	Files [][2]string
}

// settle finds how a batch is read. Item i is the arrays "image i", "scores i" and perhaps
// "valid i", which stay in Python, or else a pair of files. The result is for the Dataset of later calls' Choice.
func settle(ctx context.Context, call *Call, args settleArgs, p crfine.Params) (any, error) {
	if args.Files != nil {
		return batch.SettleFiles(ctx, args.Files, p)
	}
	return crfine.Settle(ctx, args.Items, func(i int, look func(crfine.Input, crfine.Params) error) (err error) {
		var in crfine.Input
		if in.Image, err = call.Array(fmt.Sprint("image ", i)); err != nil {
			return err
		}
		if in.Scores, err = call.Array(fmt.Sprint("scores ", i)); err != nil {
			return err
		}
		if in.Valid, err = call.optional(fmt.Sprint("valid ", i)); err != nil {
			return err
		}
		return look(in, p)
	})
}

// readingOf returns the arguments of Python's Reading.
func readingOf(r field.Reading) map[string]any {
	account := r.Account()
	return map[string]any{"fields": account, "line": account.String()}
}
