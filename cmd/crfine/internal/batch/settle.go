package batch

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/files"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/input"
)

// leaveAbove is the size from which an array is read by parts.
func leaveAbove(p crfine.Params) int64 { return min(64<<20, int64(p.Budget())/32) }

// settle finds how the sets of some folders are read, and tells messages. It looks at the
// whole list, so that shards and resumed runs agree. Single files keep that of the settings.
func settle(ctx context.Context, pairing *paired, pathsOf func(fileSet) formats.Paths, r formats.Reading, p crfine.Params, messages io.Writer) (*field.Dataset, error) {
	if !pairing.Folders {
		return p.Dataset, nil
	}
	var stored *field.Layout
	dataset, err := crfine.Settle(ctx, len(pairing.Sets), func(i int, look func(crfine.Input, crfine.Params) error) error {
		set := pairing.Sets[i]
		if set.Err != nil {
			return set.Err
		}
		return safely(set.Paths[0], func() error {
			c, err := files.Open(ctx, files.Request{Paths: pathsOf(set), Reading: r, Reserve: fileio.Limit(int64(p.Budget())), LeaveAbove: leaveAbove(p)}, p)
			if err != nil {
				return err
			}
			stored = cmp.Or(stored, &c.Stored)
			return cmp.Or(look(c.Input, c.Adapt(p)), c.Close())
		})
	})
	if err != nil {
		return nil, fmt.Errorf("%s and the files beside it: %w", pairing.Sets[0].Paths[1], err)
	}
	if dataset != nil {
		input.SetAxes(&dataset.Account, *stored)
		printReading(messages, dataset.Account)
	}
	return dataset, nil
}

// SettleFiles finds how pairs of an image and its scores are read, for runs that each refine one.
func SettleFiles(ctx context.Context, pairs [][2]string, p crfine.Params) (*field.Dataset, error) {
	list := &paired{Folders: true}
	for _, pair := range pairs {
		list.Sets = append(list.Sets, fileSet{Paths: pair[:]})
	}
	return settle(ctx, list, fileSet.files, formats.Reading{}, p, io.Discard)
}

func printReading(w io.Writer, a field.Account) { fmt.Fprintf(w, "reading: %v\n", a) }
