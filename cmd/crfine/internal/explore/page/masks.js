// Drawing masks. They come as runs, and are sampled at the screen's pixels, so that a
// huge image costs no more than a small one and outlines stay thin at any zoom.

const VOID = 65535;

// As in the report. Blue and orange differ for colour-blind readers too.
export const FATES = { fixed: [31, 143, 255], broken: [255, 75, 31], "still wrong": [255, 224, 138], changed: [255, 61, 200] };

function runAt({ ends }, pixel) {
  let low = 0, high = ends.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (ends[middle] > pixel) high = middle;
    else low = middle + 1;
  }
  return low;
}

export const labelAt = (mask, pixel) => mask.labels[runAt(mask, pixel)];

// Returns the runs along one row of view.box, in the screen's pixels.
function spansOf(mask, { box, x, y, scale, width, height, slice }, row) {
  const under = (screen, origin, size) => Math.min(Math.max(Math.floor((screen + 0.5 - origin) / scale), 0), size - 1);
  const start = (slice * height + under(box.top + row, y, height)) * width, spans = [];
  for (let run = runAt(mask, start + under(box.left, x, width)), from = 0; from < box.width; run++) {
    const end = mask.ends[run] - start, label = mask.labels[run];
    const to = end >= width ? box.width : Math.min(Math.ceil(x + end * scale - 0.5) - box.left, box.width);
    if (to <= from) continue;
    if (spans.at(-1)?.label === label) spans.at(-1).to = to;
    else spans.push({ label, from, to });
    from = to;
  }
  return spans;
}

// Calls visit(from, to, labels) for each stretch in which none of several rows of spans changes.
function overlap(rows, visit) {
  const places = rows.map(() => 0), labels = [];
  for (let from = 0, to; places[0] < rows[0].length; from = to) {
    to = Infinity;
    for (let i = 0; i < rows.length; i++) {
      labels[i] = rows[i][places[i]].label;
      to = Math.min(to, rows[i][places[i]].to);
    }
    visit(from, to, labels);
    for (let i = 0; i < rows.length; i++) places[i] += rows[i][places[i]].to === to;
  }
}

const pack = ([red, green, blue], opacity) => red | green << 8 | blue << 16 | Math.round(255 * opacity) << 24;

let picture = null;

// Calls drawRow(row, fill) from the top down. It must cover its row, by fill(color, row, from, to).
function draw(canvas, { box }, drawRow) {
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (!drawRow || box.width <= 0 || box.height <= 0) return;
  if (picture?.width !== box.width || picture.height !== box.height) picture = new ImageData(box.width, box.height);
  const pixels = new Int32Array(picture.data.buffer);
  const fill = (color, row, from, to) => pixels.fill(color ?? 0, row * box.width + from, row * box.width + to);
  for (let row = 0; row < box.height; row++) drawRow(row, fill);
  context.putImageData(picture, box.left, box.top);
}

// Tints every class but 0, and outlines it.
export function drawMask(canvas, view, mask, classes, opacity) {
  const tints = [], outlines = [];
  for (const { label, color } of classes ?? []) if (label) [tints[label], outlines[label]] = [pack(color, opacity), pack(color, 1)];
  let above = null;
  draw(canvas, view, mask && ((row, fill) => {
    const spans = spansOf(mask, view, row);
    for (const { label, from, to } of spans) {
      fill(tints[label], row, from, to);
      if (from > 0) fill(outlines[label], row, from, from + 1);
      if (to < view.box.width) fill(outlines[label], row, to - 1, to);
    }
    overlap([above ?? spans, spans], (from, to, [upper, lower]) => {
      if (upper === lower) return;
      fill(outlines[upper], row - 1, from, to);
      fill(outlines[lower], row, from, to);
    });
    above = spans;
  }));
}

// Colours what became of each pixel, and dims the others. The masks are before, after and perhaps the truth.
export function drawFates(canvas, view, masks, opacity) {
  const [fixed, broken, stillWrong, changed] = Object.values(FATES).map(color => pack(color, Math.min(2 * opacity, 1)));
  const dim = pack([0, 0, 0], opacity);
  const fate = ([before, after, truth]) => {
    if (truth === undefined) return before === after ? dim : changed;
    if (truth === VOID || before === truth && after === truth) return dim;
    return after === truth ? fixed : before === truth ? broken : stillWrong;
  };
  draw(canvas, view, (row, fill) => overlap(masks.map(mask => spansOf(mask, view, row)), (from, to, labels) => fill(fate(labels), row, from, to)));
}

export function drawStrokes(canvas, { x, y, scale, width, height, slice }, strokes, colorOf) {
  const context = canvas.getContext("2d");
  context.reset();
  context.setTransform(scale, 0, 0, scale, x, y);
  context.rect(0, 0, width, height);
  context.clip();
  context.lineCap = context.lineJoin = "round";
  for (const { label, radius, points } of strokes.filter(stroke => stroke.slice === slice)) {
    context.globalCompositeOperation = label === null ? "destination-out" : "source-over";
    context.strokeStyle = label === null ? "#000" : colorOf(label);
    context.lineWidth = 2 * radius;
    context.beginPath();
    context.moveTo(points[0][0] + 0.01, points[0][1]); // a line of no length is not drawn
    for (const point of points) context.lineTo(...point);
    context.stroke();
  }
}
