package batch

import (
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/crfine/crfine/internal/fileio"
)

// finish puts the drafts in place if err, the outcome of the work, is nil, and
// deletes them otherwise.
func (o *Outputs) finish(err error) error {
	if err == nil {
		err = o.commit()
	}
	for _, d := range o.drafts {
		err = d.Explain(err)
		d.Discard()
	}
	return err
}

// commit saves the record first. As that also names the files that are replaced,
// whatever a kill leaves is known to be crfine's.
func (o *Outputs) commit() error {
	var places []place
	for _, d := range o.drafts {
		if err := d.Flush(); err != nil {
			return err
		}
		places = append(places, d.place)
	}
	if o.folder == "" {
		if err := o.mayReplaceAll(existing(places), nil); err != nil {
			return err
		}
		return o.place(nil)
	}
	o.made.Version, o.made.Outputs = recordVersion, map[string]output{}
	for _, d := range o.drafts {
		sum, err := digestOf(io.NewSectionReader(d, 0, 1<<62))
		if err != nil {
			return err
		}
		o.made.Outputs[d.role] = output{Extension: d.extension, Digest: sum, Path: o.relative(d.path)}
	}

	// Another run may be at work on the same set, and much may have changed since the check.
	unlock, err := fileio.Lock(o.recordPath())
	if err != nil {
		return err
	}
	defer unlock()
	earlier, taken := o.readRecord(), existing(places)
	if err := o.mayReplaceAll(taken, earlier); err != nil {
		return err
	}
	stale := o.stale(earlier)
	o.carryOver(earlier, append(taken, stale...))
	if err := o.made.save(o.recordPath()); err != nil {
		return err
	}
	if err := o.place(stale); err != nil || o.made.Replaced == nil {
		return err
	}
	o.made.Replaced = nil
	return o.made.save(o.recordPath())
}

// stale returns the surplus files that may be removed. A kill may have left gaps among them.
func (o *Outputs) stale(earlier *record) (stale []place) {
	for i := 0; o.surplus != nil; i++ {
		p := o.surplus(i)
		where := o.relative(p.path)
		if !exists(p.path) && !slices.ContainsFunc(earlier.all(), func(made output) bool { return made.Path == where }) {
			break
		}
		if exists(p.path) && o.mayReplace(p, earlier) == nil {
			stale = append(stale, p)
		}
	}
	return stale
}

// carryOver notes in the new record the files that are about to go, and the earlier
// outputs that stay, such as the probabilities after a run without --probs.
func (o *Outputs) carryOver(earlier *record, going []place) {
	gone := map[string]bool{} // paths, and digests for the outputs that have no path
	for _, p := range going {
		sum, err := digest(p.path)
		old := output{Digest: sum, Path: o.relative(p.path)}
		gone[old.Path], gone[old.Digest] = true, true
		if err == nil && sum != o.made.Outputs[p.role].Digest {
			o.made.Replaced = append(o.made.Replaced, old)
		}
	}
	o.made.Kept = slices.DeleteFunc(earlier.all(), func(made output) bool {
		return gone[cmp.Or(made.Path, made.Digest)] || made.Path != "" && !exists(o.absolute(made.Path))
	})
}

// place goes backwards, so that the mask comes last: whoever sees it can rely on the rest.
func (o *Outputs) place(stale []place) error {
	for _, p := range slices.Backward(stale) {
		if err := os.Remove(p.path); err != nil {
			return err
		}
	}
	for _, d := range slices.Backward(o.drafts) {
		if err := d.Place(); err != nil {
			return err
		}
	}
	return nil
}
