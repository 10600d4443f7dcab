package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/cmd/crfine/internal/batch"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/fileio"
	"github.com/crfine/crfine/internal/formats"
	"github.com/crfine/crfine/internal/formats/npy"
	"github.com/crfine/crfine/internal/input"
)

// Saving says where masks go.
type Saving struct {
	Folder string
	// Inputs are never replaced.
	Inputs []string
	// Flags are those that `crfine refine` needs, besides a parameter file, to read the inputs alike.
	Flags    []string
	Messages io.Writer
}

// save is the files of one image: its mask, its parameter file, and any pins.
type save struct {
	Files []string `json:"files"`
	// Command makes the same mask again. It is "" for a file that is refused without its folder.
	Command string `json:"command"`

	stem string
}

func (s *Session) save(ctx context.Context, r request) (*save, error) {
	solved, err := s.solve(ctx, r)
	if err != nil {
		return nil, err
	}
	params, repeatable := s.standAlone(ctx, solved.params)
	toml, err := params.TOML("Chosen with crfine explore. Use it with crfine refine --config.")
	if err != nil {
		return nil, err
	}
	suffixes := []string{s.subject.MaskExtension(), ".toml"}
	contents := []func(formats.File) error{func(file formats.File) error {
		return formats.EncodeMask(file, s.subject.MaskStyle(solved.Meaning), solved.Labels, input.HighestID(solved.Meaning))
	}, batch.Bytes(toml)}
	if solved.pins != nil {
		extension, write := s.pinsFile(solved)
		suffixes, contents = append(suffixes, ".pins"+extension), append(contents, write)
	}
	stem, outputs, err := s.place(suffixes)
	if err != nil {
		return nil, err
	}
	if err := outputs.Write(contents...); err != nil {
		return nil, err
	}
	saved := save{stem: stem}
	for _, suffix := range suffixes {
		saved.Files = append(saved.Files, stem+suffix)
	}
	if s.saves[s.index] = saved; repeatable {
		saved.Command = s.command(saved.Files)
	}
	fmt.Fprintf(s.saving.Messages, "saved %s\n", strings.Join(saved.Files, ", "))
	return &saved, nil
}

// standAlone spells out what the rest of the folder settled about the open image, where
// by itself it would be read otherwise: a nearly black map, say. It reports whether
// the image can then be read alone.
func (s *Session) standAlone(ctx context.Context, p crfine.Params) (crfine.Params, bool) {
	p.Dataset = nil
	together, alone := s.subject.Plan.Account(), field.Account{}
	plan, err := crfine.Inspect(ctx, s.subject.Input, s.subject.Case.Adapt(p))
	if err == nil {
		alone = plan.Account()
	}
	if alone.Kind != together.Kind || alone.Scale != together.Scale {
		p.Kind, p.ScoreScale = together.Kind, float64(together.Scale)
	}
	if (alone.Void == nil) != (together.Void == nil) && together.Kind == field.Labels {
		p.Ignore = cmp.Or(together.Void, new(-1))
	}
	if alone.Alpha != together.Alpha {
		p.Alpha = map[bool]string{true: "last", false: "none"}[together.Alpha]
	}
	if !slices.Equal(alone.IntensityRange, together.IntensityRange) && (err == nil || !s.subject.Plan.Scaling.Stretched) {
		p.IntensityRange = together.IntensityRange
	}
	stated := s.subject.Case.Adapt(p)
	stated.Kind, stated.Ignore = together.Kind, cmp.Or(p.Ignore, stated.Ignore)
	_, err = crfine.Inspect(ctx, s.subject.Input, stated)
	return p, err == nil
}

// place finds a stem for the open image's files: NAME, or NAME-2 and so on if that is taken. Only
// this session's last save of the image is replaced, and only if it is untouched and nothing of it would be left.
func (s *Session) place(suffixes []string) (string, *batch.Outputs, error) {
	at := func(stem string) (*batch.Outputs, error) {
		return batch.ToFolder(filepath.Dir(stem), filepath.Base(stem), suffixes, false, s.saving.Inputs...)
	}
	if last, ok := s.saves[s.index]; ok && len(last.Files) <= len(suffixes) {
		if outputs, err := at(last.stem); !errors.Is(err, batch.ErrCall) {
			return last.stem, outputs, err
		}
	}
	name := filepath.Join(s.saving.Folder, s.data.Sets[s.index].Name)
	stem := name
	taken := func(suffix string) bool {
		_, err := os.Lstat(stem + suffix)
		return err == nil
	}
	for n := 2; slices.ContainsFunc(suffixes, taken); n++ {
		stem = fmt.Sprintf("%s-%d", name, n)
	}
	outputs, err := at(stem)
	return stem, outputs, err
}

// pinsFile returns a file for `crfine refine --pins`. It is a mask, unless no id is left to mean free.
func (s *Session) pinsFile(solved solution) (extension string, write func(formats.File) error) {
	style, unknown := s.subject.Style, solved.Meaning.Unknown
	if unknown < 0 || unknown >= field.MaxLabels {
		return fileio.NumPy, batch.Bytes(append(npy.Header(field.Int32, style.Shape, false), field.FromSlice(solved.pins, style.Shape...).Data...))
	}
	ids := slices.Repeat([]field.Label{field.Label(unknown)}, len(solved.pins))
	for i, pin := range solved.pins {
		if pin != free {
			ids[i] = field.Label(pin)
		}
	}
	style.Palette = nil
	return s.subject.MaskExtension(), func(file formats.File) error {
		return formats.EncodeMask(file, style, ids, max(unknown, input.HighestID(solved.Meaning)))
	}
}

var plainWord = regexp.MustCompile(`^[\w./=:,+@-]+$`)

// command returns a line for a POSIX shell.
func (s *Session) command(files []string) string {
	set := s.data.Sets[s.index]
	words := []string{"crfine", "refine", set.Paths[0], set.Paths[1], "-o", "mask" + s.subject.MaskExtension(), "--config", files[1]}
	for _, pins := range files[2:] {
		words = append(words, "--pins", pins)
	}
	for _, modality := range set.Modalities {
		words = append(words, "--modality", modality)
	}
	words = append(words, s.saving.Flags...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
