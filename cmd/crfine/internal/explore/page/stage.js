// The picture's place on the screen, and what the pointer does there: pan, zoom, wipe and paint.

import { $ } from "./dom.js";

const MOST_ZOOM = 64;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Stage {
  // The image's corner on the stage, and the screen pixels to each of its own.
  x = 0;
  y = 0;
  scale = 1;
  width = 1;
  height = 1;
  slice = 0;
  // The part of the stage that the image covers.
  box = { left: 0, top: 0, width: 0, height: 0 };
  // The diameter of the brush on the screen, or 0 to pan.
  brush = 0;
  #fitted = true;
  #wipe = 0.5;

  // Of on: move() follows any change of place, hover(pixel) gets null outside the image,
  // and stroke(point, radius) returns { extend(point), end() }.
  constructor(on) {
    this.on = on;
    const stage = $("stage");
    new ResizeObserver(() => {
      for (const canvas of stage.querySelectorAll("canvas")) [canvas.width, canvas.height] = [stage.clientWidth, stage.clientHeight];
      this.#fitted ? this.fit() : this.#moved();
    }).observe(stage);
    stage.onwheel = event => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1), -150, 150) / 400), ...this.#onStage(event));
    };
    stage.onpointerdown = event => event.target.closest("#zoom, #error") || this.#drag(event);
    stage.onpointermove = event => this.#hover(event);
    stage.onpointerleave = () => this.#hover(null);
    stage.oncontextmenu = event => event.preventDefault();
    $("wipe").onkeydown = ({ key }) => this.setWipe(this.#wipe + 0.05 * ((key === "ArrowRight") - (key === "ArrowLeft")));
    $("zoom-in").onclick = () => this.zoom(1.5);
    $("zoom-out").onclick = () => this.zoom(1 / 1.5);
    $("fit").onclick = () => this.fit();
    this.setWipe(0.5);
  }

  // An image of the same size as the last keeps the zoom, to compare frames.
  setSize(height, width) {
    if (height === this.height && width === this.width) return this.#moved();
    [this.height, this.width] = [height, width];
    this.fit();
  }

  setWipe(share) {
    this.#wipe = clamp(share, 0, 1);
    $("stage").style.setProperty("--wipe", `${100 * this.#wipe}%`);
    $("wipe").ariaValueNow = Math.round(100 * this.#wipe);
  }

  get #fitScale() {
    const { width, height } = $("right");
    return Math.max(Math.min((width - 24) / this.width, (height - 24) / this.height), 1e-6);
  }

  fit() {
    this.scale = this.#fitScale;
    this.x = ($("right").width - this.width * this.scale) / 2;
    this.y = ($("right").height - this.height * this.scale) / 2;
    this.#fitted = true;
    this.#moved();
  }

  zoom(factor, x = $("right").width / 2, y = $("right").height / 2) {
    const scale = Math.min(this.scale * factor, Math.max(MOST_ZOOM, this.#fitScale));
    if (scale <= this.#fitScale) return this.fit();
    factor = scale / this.scale;
    this.scale = scale;
    this.#place(x + (this.x - x) * factor, y + (this.y - y) * factor);
  }

  // The image always covers the middle of the stage, so it cannot be lost.
  #place(x, y) {
    const { width, height } = $("right");
    this.x = clamp(x, width / 2 - this.width * this.scale, width / 2);
    this.y = clamp(y, height / 2 - this.height * this.scale, height / 2);
    this.#fitted = false;
    this.#moved();
  }

  #moved() {
    const left = Math.max(Math.round(this.x), 0), top = Math.max(Math.round(this.y), 0);
    this.box = {
      left, top,
      width: Math.min(Math.round(this.x + this.width * this.scale), $("right").width) - left,
      height: Math.min(Math.round(this.y + this.height * this.scale), $("right").height) - top,
    };
    $("photo").style.transform = `translate(${this.x}px, ${this.y}px) scale(${this.scale})`;
    $("photo").classList.toggle("enlarged", this.scale >= 4);
    $("fit").textContent = `${Math.round(100 * this.scale)}%`;
    this.on.move();
  }

  #onStage({ clientX, clientY }) {
    const { left, top } = $("stage").getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #onImage(event) {
    const [x, y] = this.#onStage(event);
    return [(x - this.x) / this.scale, (y - this.y) / this.scale].map(value => Math.round(100 * value) / 100);
  }

  #hover(event) {
    $("cursor").hidden = !event || !this.brush;
    if (!event) return this.on.hover(null);
    const [left, top] = this.#onStage(event), [x, y] = this.#onImage(event).map(Math.floor), size = `${this.brush}px`;
    Object.assign($("cursor").style, { left: `${left}px`, top: `${top}px`, width: size, height: size });
    this.on.hover(x >= 0 && x < this.width && y >= 0 && y < this.height ? (this.slice * this.height + y) * this.width + x : null);
  }

  #drag(down) {
    if (!down.isPrimary) return;
    const stage = $("stage"), { x, y } = this, ended = new AbortController();
    let follow = event => this.#place(x + event.clientX - down.clientX, y + event.clientY - down.clientY), end = () => {};
    if (down.target.closest("#wipe")) {
      follow = event => this.setWipe(this.#onStage(event)[0] / stage.clientWidth);
    } else if (this.brush && down.button === 0 && !down.shiftKey) {
      const stroke = this.on.stroke(this.#onImage(down), this.brush / 2 / this.scale);
      if (!stroke) return;
      [follow, end] = [event => stroke.extend(this.#onImage(event)), stroke.end];
    }
    stage.setPointerCapture(down.pointerId);
    stage.addEventListener("pointermove", event => event.isPrimary && follow(event), { signal: ended.signal });
    stage.addEventListener("lostpointercapture", () => (ended.abort(), end()), { signal: ended.signal });
  }
}
