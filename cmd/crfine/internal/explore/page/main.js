import { showControls } from "./controls.js";
import { $, make } from "./dom.js";
import { FATES, drawFates, drawMask, drawStrokes, labelAt } from "./masks.js";
import { Latest, ask } from "./server.js";
import { Stage } from "./stage.js";

// Settings go with the user from image to image, and strokes stay with theirs.
const settings = {}, strokesByImage = new Map(), unsaved = new Set();
let names = [], index = 0, image = null, mask = null, brushLabel = 0;

const chosen = name => document.querySelector(`[name=${name}]:checked`).value;
const strokes = () => strokesByImage.get(index) ?? [];
const state = () => ({ image: index, settings, strokes: strokes() });
const classOf = label => image.classes.find(entry => entry.label === label);
const colorOf = label => label ? `rgb(${classOf(label).color})` : "#20252b";

function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}

function giveUp(error) {
  showError(error);
  $("stage").ariaBusy = false;
}

// Each layer is drawn at most once a frame.
const layers = {
  left() {
    const show = chosen("show");
    $("left").hidden = $("wipe").hidden = show === "changes";
    $("right").style.clipPath = show === "changes" ? "none" : "";
    $("left-name").textContent = show === "truth" ? "Truth" : "Before";
    drawMask($("left"), stage, show === "truth" ? image?.truth : image?.before, image?.classes, $("opacity").valueAsNumber);
  },
  right() {
    if (mask && chosen("show") === "changes") drawFates($("right"), stage, [image.before, mask, image.truth].filter(Boolean), $("opacity").valueAsNumber);
    else drawMask($("right"), stage, mask, image?.classes, $("opacity").valueAsNumber);
  },
  paint() {
    $("paint").hidden = $("undo").disabled = $("clear").disabled = !image || !strokes().length;
    if (!$("paint").hidden) drawStrokes($("paint"), stage, strokes(), colorOf);
  },
};
const stale = new Set();

function redraw(...only) {
  if (!stale.size) requestAnimationFrame(() => stale.forEach(layer => (stale.delete(layer), layers[layer]())));
  for (const layer of only.length ? only : Object.keys(layers)) stale.add(layer);
}

const stage = new Stage({
  move: redraw,
  hover(pixel) {
    if (($("under").hidden = pixel === null || !mask)) return;
    const nameIn = runs => classOf(labelAt(runs, pixel))?.name ?? "void";
    const [before, after] = [nameIn(image.before), nameIn(mask)];
    $("under").textContent = (before === after ? after : `${before} → ${after}`) + (image.truth ? ` · truth: ${nameIn(image.truth)}` : "");
  },
  stroke(point, radius) {
    if (!image) return null;
    const points = [point];
    setStrokes([...strokes(), { label: chosen("tool") === "eraser" ? null : brushLabel, slice: stage.slice, radius, points }], false);
    return { extend: next => (points.push(next), redraw("paint"), refine(false)), end: () => refine(true) };
  },
});

function setStrokes(list, final = true) {
  strokesByImage.set(index, list);
  list.length ? unsaved.add(index) : unsaved.delete(index);
  redraw("paint");
  refine(final);
}

const refinements = new Latest("refine", {
  answer(outcome) {
    mask = outcome.mask;
    layers.right();
    showError(null);
    $("changed").textContent = `${outcome.changed.toFixed(2)}%`;
    $("time").textContent = `in ${Math.round(outcome.milliseconds)} ms`;
    if (image.score === null) return;
    const gain = Math.round(100 * (outcome.score - image.score)) / 100;
    $("gain").textContent = (gain > 0 ? "+" : gain < 0 ? "−" : "") + Math.abs(gain).toFixed(2);
    $("gain").className = gain > 0 ? "up" : gain < 0 ? "down" : "";
    $("scores").textContent = `${image.score.toFixed(2)} → ${outcome.score.toFixed(2)}`;
  },
  failure: showError,
  busy: busy => $("stage").ariaBusy = busy || !image && $("error").hidden,
});

function refine(final) {
  $("saved").togglePopover(false);
  if (image) refinements.want(state(), final);
}

const pictures = new Latest("picture", {
  answer(picture) {
    URL.revokeObjectURL($("photo").src);
    Object.assign($("photo"), { src: URL.createObjectURL(picture), hidden: false });
    if (!mask) refine(true); // only now, or the picture might wait behind it
  },
  failure: giveUp,
});

function showSlice(slice) {
  stage.slice = $("slice").value = $("slice-number").value = slice;
  pictures.want({ image: index, slice }, false);
  redraw();
}

const descriptions = new Latest("describe", {
  answer(description) {
    image = description;
    const [height, width] = image.shape.slice(-2), depth = image.shape.at(-3) ?? 1;
    $("slices").hidden = depth === 1;
    $("slice").max = depth - 1;
    $("score").hidden = image.score === null;
    $("show-truth").hidden = !image.truth;
    const fates = image.truth ? ["fixed", "broken", "still wrong"] : ["changed"];
    $("fates").replaceChildren(...fates.map(fate => make("span", {}, dot(`rgb(${FATES[fate]})`), fate)));
    if (!classOf(brushLabel)?.paintable) brushLabel = image.classes.find(entry => entry.paintable).label;
    showClasses();
    showControls(image.controls, settings, refine);
    stage.setSize(height, width);
    showSlice(depth >> 1);
  },
  failure: giveUp,
});

function open(place) {
  if (place < 0 || place >= names.length) return;
  [index, image, mask] = [place, null, null];
  for (const question of [refinements, pictures, descriptions]) question.forget();
  $("images").selectedIndex = index;
  $("place").textContent = `${index + 1} of ${names.length}`;
  [$("previous").disabled, $("next").disabled] = [index === 0, index === names.length - 1];
  $("saved").togglePopover(false);
  $("photo").hidden = $("stage").ariaBusy = true;
  $("gain").textContent = $("changed").textContent = "…";
  $("scores").textContent = $("time").textContent = "";
  document.title = `${names[index]} · crfine explore`;
  showError(null);
  redraw();
  descriptions.want({ image: index }, true);
}

function dot(color) {
  const element = make("i", { className: "dot" });
  element.style.background = color;
  return element;
}

// The classes of the image are its legend and the brush's colours. The rest are in a menu.
function showClasses() {
  if (!image) return;
  const present = new Set([brushLabel, ...image.before.labels, ...image.truth?.labels ?? [], ...strokes().map(({ label }) => label)]);
  const pick = label => {
    brushLabel = label;
    setTool("brush");
  };
  const chips = image.classes.filter(({ label }) => present.has(label)).map(({ label, name, paintable }) => make(
    "button", { value: label, disabled: !paintable, ariaPressed: chosen("tool") === "brush" && label === brushLabel, onclick: () => pick(label) },
    dot(colorOf(label)), name));
  const others = image.classes.filter(({ label }) => !present.has(label)).map(({ label, name }) => new Option(name, label));
  const menu = make("select", { ariaLabel: "Another class", hidden: !others.length, onchange: () => pick(Number(menu.value)) }, new Option("another…"), ...others);
  $("classes").replaceChildren(...chips, menu);
}

function setTool(tool) {
  document.querySelector(`[name=tool][value=${tool}]`).checked = true;
  // A stroke's effect would be hidden behind the other side of the wipe.
  if ((tool === "move") !== !stage.brush) stage.setWipe(tool === "move" ? 0.5 : 0);
  stage.brush = tool === "move" ? 0 : $("size").valueAsNumber;
  $("stage").classList.toggle("painting", stage.brush > 0);
  showClasses();
}

async function save() {
  if (!image || $("save").disabled) return;
  const [place, painted] = [index, strokes()];
  $("save").disabled = true;
  try {
    const { files, command } = await ask("save", JSON.stringify(state()));
    if (painted === strokesByImage.get(place)) unsaved.delete(place);
    $("files").replaceChildren(...files.map(file => make("li", {}, file)));
    $("command").textContent = command;
    $("again").hidden = !command;
    $("saved").togglePopover(true);
  } catch (error) {
    showError(error);
  }
  $("save").disabled = false;
}

const undo = () => setStrokes(strokes().slice(0, -1));

$("save").onclick = save;
$("undo").onclick = undo;
$("clear").onclick = () => confirm("Remove every stroke from this image?") && setStrokes([]);
$("previous").onclick = () => open(index - 1);
$("next").onclick = () => open(index + 1);
$("images").onchange = () => open($("images").selectedIndex);
$("opacity").oninput = () => redraw();
$("slice").oninput = () => showSlice($("slice").valueAsNumber);
$("size").oninput = () => setTool(chosen("tool"));
for (const radio of document.getElementsByName("tool")) radio.onchange = () => setTool(radio.value);
for (const radio of document.getElementsByName("show")) radio.onchange = () => ($("fates").hidden = radio.value !== "changes", redraw());
onbeforeunload = event => void (unsaved.size && event.preventDefault());

const shortcuts = {
  "Ctrl+s": save, "Ctrl+z": undo, m: () => setTool("move"), b: () => setTool("brush"), e: () => setTool("eraser"),
  ArrowLeft: () => open(index - 1), ArrowRight: () => open(index + 1), 0: () => stage.fit(), "+": () => stage.zoom(1.5), "-": () => stage.zoom(1 / 1.5),
};
onkeydown = event => {
  const action = shortcuts[(event.ctrlKey || event.metaKey ? "Ctrl+" : "") + event.key];
  const usersOfKey = event.key.startsWith("Arrow") ? "input, select, #wipe" : "[type=text], select";
  if (!action || event.altKey || action !== save && event.target.matches(usersOfKey)) return;
  event.preventDefault();
  action();
};

try {
  names = await ask("names");
  for (const name of names) $("images").add(new Option(name));
  $("previous").hidden = $("next").hidden = $("place").hidden = names.length === 1;
  open(0);
} catch (error) {
  giveUp(error);
}
