// The settings, as the server lists them.

import { $, make } from "./dom.js";

// Shows controls, which keep what the user changes in edits. They call change(true) when a move has ended.
export function showControls(controls, edits, change) {
  const count = () => {
    const folded = controls.filter(({ name, section }) => section && name in edits).length;
    $("edits").textContent = folded ? `${folded} changed` : "";
    $("reset").hidden = !Object.keys(edits).length;
  };
  const build = ({ name, help, value, choices, min, max, step }) => {
    const id = `setting-${name}`;
    const box = choices?.length ? make("select", { id }, ...choices.map(choice => new Option(choice))) : make("input", { id, type: "text", placeholder: "auto" });
    const slider = step ? make("input", { type: "range", name, min, max, step, ariaLabel: name }) : "";
    const row = make("div", { className: "control" }, make("label", { htmlFor: id }, name), box, slider, make("p", { className: "soft" }, help));
    const show = () => {
      box.value = edits[name] ?? value;
      if (slider) slider.value = box.value || min;
      row.classList.toggle("edited", name in edits);
    };
    const set = (text, ended) => {
      if (text === "" || text === value) delete edits[name];
      else edits[name] = text;
      show();
      count();
      change(ended);
    };
    box.onchange = () => set(box.value.trim(), true);
    if (slider) [slider.oninput, slider.onchange] = [() => set(slider.value, false), () => change(true)];
    show();
    return row;
  };
  const { "": foremost = [], ...sections } = Object.groupBy(controls, ({ section }) => section);
  $("foremost").replaceChildren(...foremost.map(build));
  const wasOpen = [...$("folded").children].map(({ open }) => open);
  $("folded").replaceChildren(...Object.entries(sections).map(([heading, members], i) =>
    make("details", { open: wasOpen[i] ?? i === 0 }, make("summary", {}, heading), ...members.map(build))));
  $("reset").onclick = () => {
    for (const name in edits) delete edits[name];
    showControls(controls, edits, change);
    change(true);
  };
  count();
}
