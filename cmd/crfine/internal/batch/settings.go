package batch

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/crfine/crfine"
)

// settingValues holds settings by name, as JSON.
type settingValues map[string]json.RawMessage

func valuesOf(p crfine.Params) (values settingValues) {
	text, _ := json.Marshal(p) // they have been validated
	_ = json.Unmarshal(text, &values)
	return values
}

// unlike returns the values that differ from the others.
func (v settingValues) unlike(others settingValues) settingValues {
	v = maps.Clone(v)
	maps.DeleteFunc(v, func(name string, value json.RawMessage) bool { return bytes.Equal(value, others[name]) })
	return v
}

// adapted returns, for a set's notes, the settings that followed its input.
func adapted(given, inForce crfine.Params) json.RawMessage {
	text, _ := json.Marshal(valuesOf(inForce).unlike(valuesOf(given)))
	return text
}

// settingsInForce is the part of a [Summary] that says what the masks were made with.
type settingsInForce struct {
	// Settings are those of the first set that has a mask.
	Settings settingValues `json:"settings,omitempty"`
	// SettingsByImage has, for the sets whose settings differ from those, the ones that do.
	SettingsByImage map[string]settingValues `json:"settings_by_image,omitempty"`
}

func summarizeSettings(given *crfine.Params, sets []fileSet, outcomes []outcome) (s settingsInForce) {
	first := slices.IndexFunc(outcomes, func(o outcome) bool { return o.notes.Adapted != nil })
	if given == nil || first < 0 {
		return s
	}
	base := valuesOf(*given)
	inForce := func(o outcome) settingValues {
		values := maps.Clone(base)
		_ = json.Unmarshal(o.notes.Adapted, &values) // it was JSON in the record too
		return values
	}
	s.Settings, s.SettingsByImage = inForce(outcomes[first]), map[string]settingValues{}
	for i, o := range outcomes {
		if o.notes.Adapted != nil && !bytes.Equal(o.notes.Adapted, outcomes[first].notes.Adapted) {
			s.SettingsByImage[JSONName(sets[i].Name)] = inForce(o).unlike(s.Settings)
		}
	}
	return s
}
