package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/crfine/crfine"
	"github.com/crfine/crfine/field"
	"github.com/crfine/crfine/internal/settings"
)

// Choice is how Python's keywords choose the settings. Handlers embed it in
// their arguments, and Python makes it with crfine._settings.choose.
type Choice struct {
	Preset string `json:"preset"`
	// Config is the text of a parameter file, and ConfigName its path.
	Config     *string         `json:"config"`
	ConfigName string          `json:"config_name"`
	Settings   json.RawMessage `json:"settings"`
	// Dataset, if set, is what the call "settle" returned.
	Dataset *field.Dataset `json:"dataset"`
}

// Params returns the preset or the parameter file, with the settings applied.
func (c Choice) Params() (crfine.Params, error) {
	p, err := c.base()
	if err != nil {
		return p, err
	}
	if c.Settings != nil {
		if err := p.UnmarshalJSON(c.Settings); err != nil {
			return p, err
		}
	}
	p.Dataset = c.Dataset
	return p, p.Validate()
}

// withParams is [withArgs] for arguments with a Choice, and adds its settings.
func withParams[A interface{ Params() (crfine.Params, error) }](handle func(context.Context, *Call, A, crfine.Params) (any, error)) Handler {
	return withArgs(func(ctx context.Context, call *Call, args A) (any, error) {
		p, err := args.Params()
		if err != nil {
			return nil, err
		}
		return handle(ctx, call, args, p)
	})
}

func (c Choice) base() (crfine.Params, error) {
	switch {
	case c.Config == nil:
		return crfine.Preset(c.Preset)
	case c.Preset != "":
		return crfine.Params{}, errors.New("found both preset and config; give one, and override it with keywords")
	}
	p, err := crfine.ParseTOML([]byte(*c.Config))
	if err != nil {
		return p, fmt.Errorf("%s: %w", c.ConfigName, err)
	}
	return p, nil
}

func init() {
	Register("settings", func(context.Context, *Call) (any, error) { return settings.Of[crfine.Params](), nil })
	Register("parameter-file", withParams(parameterFile))
}

// parameterFile returns a choice as the text of one parameter file.
func parameterFile(_ context.Context, _ *Call, _ Choice, p crfine.Params) (any, error) {
	text, err := p.TOML("")
	return string(text), err
}
