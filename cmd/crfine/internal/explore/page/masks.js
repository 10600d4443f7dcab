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

// Returns the label under each screen pixel of view.box.
function sample(mask, { box, x, y, scale, width, height, slice }) {
  const seen = new Uint16Array(box.width * box.height);
  const under = (screen, origin, size) => Math.min(Math.max(Math.floor((screen + 0.5 - origin) / scale), 0), size - 1);
  for (let row = 0; row < box.height; row++) {
    const start = (slice * height + under(box.top + row, y, height)) * width, offset = row * box.width;
    for (let run = runAt(mask, start + under(box.left, x, width)), from = 0; from < box.width; run++) {
      const end = mask.ends[run] - start;
      const to = end >= width ? box.width : Math.min(Math.ceil(x + end * scale - 0.5) - box.left, box.width);
      if (to <= from) continue;
      seen.fill(mask.labels[run], offset + from, offset + to);
      from = to;
    }
  }
  return seen;
}

const pack = ([red, green, blue], opacity) => red | green << 8 | blue << 16 | Math.round(255 * opacity) << 24;

function draw(canvas, { box }, fill) {
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  if (box.width <= 0 || box.height <= 0) return;
  const picture = new ImageData(box.width, box.height);
  fill(new Int32Array(picture.data.buffer));
  context.putImageData(picture, box.left, box.top);
}

// Tints every class but 0, and outlines it.
export function drawMask(canvas, view, mask, classes, opacity) {
  draw(canvas, view, pixels => {
    if (!mask) return;
    const tints = new Int32Array(classes.at(-1).label + 1), outlines = tints.slice();
    for (const { label, color } of classes) [tints[label], outlines[label]] = [pack(color, opacity), pack(color, 1)];
    const seen = sample(mask, view), { width, height } = view.box;
    for (let row = 0, i = 0; row < height; row++) {
      const up = row > 0 ? width : 0, down = row < height - 1 ? width : 0;
      for (let column = 0; column < width; column++, i++) {
        const label = seen[i];
        if (label === 0 || label >= tints.length) continue;
        const inside = seen[i - up] === label && seen[i + down] === label &&
          (column === 0 || seen[i - 1] === label) && (column === width - 1 || seen[i + 1] === label);
        pixels[i] = inside ? tints[label] : outlines[label];
      }
    }
  });
}

// Colours what became of each pixel, and dims the others. Truth may be null.
export function drawFates(canvas, view, masks, opacity) {
  draw(canvas, view, pixels => {
    const [before, after, truth] = masks.map(mask => mask && sample(mask, view));
    const [fixed, broken, stillWrong, changed] = Object.values(FATES).map(color => pack(color, Math.min(2 * opacity, 1)));
    pixels.fill(pack([0, 0, 0], opacity));
    for (let i = 0; after && i < pixels.length; i++) {
      if (!truth) {
        if (before[i] !== after[i]) pixels[i] = changed;
      } else if (truth[i] !== VOID && (before[i] !== truth[i] || after[i] !== truth[i])) {
        pixels[i] = after[i] === truth[i] ? fixed : before[i] === truth[i] ? broken : stillWrong;
      }
    }
  });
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
