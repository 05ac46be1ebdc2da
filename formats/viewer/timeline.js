// The timeline: an axis, the spans, all threads together, and a lane for each. Dragging over it chooses a range.
import { remembering } from "./address.js";
import { byId, make, penFor, showTooltip, themed } from "./dom.js";
import { momentText, percentText, rangeText, timeText } from "./format.js";
import { binParts, binsOf, idleTracks, lanesOf, rowsOfSpans } from "./lanes.js";

/**
 * @typedef {import("./amounts.js").Range} Range
 * @typedef {import("./lanes.js").Lane} Lane
 *
 * @typedef {object} TimelineState
 * @property {Range} axis the part of the time that is drawn
 * @property {Range} [range]
 * @property {number} [pid]
 * @property {number} [tid]
 * @property {Uint8Array} [marks] by sample
 *
 * @typedef {object} TimelineActions
 * @property {(range: Range | undefined, isSlight?: boolean) => void} choose
 * @property {(axis: Range) => void} pan
 * @property {(pid: number | undefined, tid: number | undefined) => void} filter
 */

const laneHeight = 18;
const axisHeight = 18;
const spanHeight = 15;
const loadHeight = 30;
const stateWords = ["running", "waiting for a CPU", "blocked"];

export class Timeline {
  #top = /** @type {HTMLCanvasElement} */ (byId("overview"));
  #canvas = /** @type {HTMLCanvasElement} */ (byId("lanes"));
  #scroller = byId("lanes-scroller");
  /** @type {Set<number>} */
  #unfolded = new Set();
  #focused = 0;
  /** @type {(axis: Range, width: number, marks?: Uint8Array) => Map<unknown, Float32Array[]>} */
  #cacheFor = remembering((...key) => new Map([[key, []]]));

  /**
   * @param {import("./data.js").Profile} profile
   * @param {TimelineState} state
   * @param {TimelineActions} actions
   */
  constructor(profile, state, actions) {
    this.profile = profile;
    this.state = state;
    this.actions = actions;
    this.idle = idleTracks(profile);
    this.lanes = lanesOf(profile.tracks, this.idle, this.#unfolded);
    this.spanRows = rowsOfSpans(profile.spans, 4);
    this.spanRowCount = this.spanRows.reduce((most, row) => Math.max(most, row + 1), 0);
    for (const canvas of [this.#top, this.#canvas]) {
      canvas.onpointerdown = (event) => this.#drag(canvas, event);
      canvas.onmousemove = (event) => showTooltip(event.buttons === 0 ? this.#cardAt(event) : undefined, event);
      canvas.onmouseleave = () => showTooltip(undefined);
      canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    }
    this.#canvas.onkeydown = (event) => this.#press(event);
    this.#canvas.onfocus = this.#canvas.onblur = this.#scroller.onscroll = () => this.#drawLanes();
    new ResizeObserver(() => this.show(this.state)).observe(this.#scroller);
  }

  /** @param {TimelineState} state */
  show(state) {
    this.state = state;
    byId("lanes-extent").style.height = `${this.lanes.length * laneHeight}px`;
    if (this.#width <= 0) return;
    this.#drawTop();
    this.#drawLanes();
    this.#showRange(state.range);
  }

  get #left() {
    return Math.round(Math.min(210, 0.34 * byId("lanes-extent").clientWidth));
  }

  get #width() {
    return byId("lanes-extent").clientWidth - this.#left;
  }

  /** @param {number} x */
  #timeAt(x) {
    const { from, to } = this.state.axis;
    return from + (to - from) * Math.max(0, Math.min((x - this.#left) / this.#width, 1));
  }

  /** Gives the x of a time, within what is drawn. */
  #placer() {
    const [{ from, to }, left, width] = [this.state.axis, this.#left, this.#width];
    return (/** @type {number} */ time) => left + width * Math.max(0, Math.min((time - from) / (to - from), 1));
  }

  /** @param {import("./data.js").Track[]} tracks */
  #bins(tracks) {
    const { axis, marks } = this.state;
    const cache = this.#cacheFor(axis, this.#width, marks);
    const key = tracks.length === 1 ? tracks[0] : tracks;
    const bins = cache.get(key) ?? binsOf(this.profile, tracks, axis, this.#width, marks);
    cache.set(key, bins);
    return bins;
  }

  /** @param {Range | undefined} range */
  #showRange(range) {
    const [shade, xOf] = [byId("range"), this.#placer()];
    shade.hidden = !range;
    if (!range) return;
    shade.style.left = `${xOf(range.from)}px`;
    shade.style.width = `${xOf(range.to) - xOf(range.from)}px`;
  }

  /**
   * The states are stacked from the bottom. Neighbouring pixels that are alike are drawn as one.
   * @param {CanvasRenderingContext2D} pen
   * @param {Float32Array[]} bins
   * @param {{bottom: number, height: number, full: number, states: number}} shape
   * @param {string[]} colours by part
   */
  #drawBins(pen, bins, { bottom, height, full, states }, colours) {
    const left = this.#left;
    for (const part of [2, 1, 0, 3].filter((each) => each < states || each === 3)) {
      pen.fillStyle = colours[part];
      for (let pixel = 0, start = 0, level = 0; pixel <= bins[0].length; pixel++) {
        let share = 0;
        for (let under = 0; under <= part && part < 3; under++) share += bins[under][pixel] / full;
        const next = part === 3 ? 3 * Number(bins[3][pixel] > 0) : Math.ceil(Math.min(share || 0, 1) * height - 0.05);
        if (next === level) continue;
        if (level > 0) pen.fillRect(left + start, bottom - level, pixel - start, level);
        [start, level] = [pixel, next];
      }
    }
  }

  #drawTop() {
    const { from, to } = this.state.axis;
    const bottom = axisHeight + this.spanRowCount * spanHeight + loadHeight;
    const [left, width, xOf] = [this.#left, this.#width, this.#placer()];
    const pen = penFor(this.#top, left + width, bottom + 3);
    const rough = (to - from) / Math.max(width / 110, 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const [line, faint] = ["line", "faint"].map(themed);
    for (let tick = Math.ceil(from / step); tick * step < to; tick++) {
      pen.fillStyle = line;
      pen.fillRect(Math.round(xOf(tick * step)), 0, 1, bottom);
      pen.fillStyle = faint;
      pen.fillText(momentText(tick * step, step), xOf(tick * step) + 4, axisHeight / 2);
    }
    const bins = this.#bins(this.profile.tracks);
    const full = bins[0].reduce((most, share, pixel) => Math.max(most, share + bins[1][pixel]), 1);
    pen.fillText("all threads", 0, bottom - loadHeight / 2, left - 8);
    if (this.spanRowCount > 0) pen.fillText("spans", 0, axisHeight + spanHeight / 2);
    this.#drawBins(pen, bins, { bottom, height: loadHeight - 2, full, states: 2 }, binParts.map(themed));
    this.#drawSpans(pen);
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawSpans(pen) {
    const { from, to } = this.state.axis;
    const [xOf, fill, text, letter] = [this.#placer(), themed("span"), themed("text"), pen.measureText("m").width];
    const drawnUntil = new Array(this.spanRowCount).fill(0);
    this.profile.spans.forEach(({ start, end, name }, index) => {
      const row = this.spanRows[index];
      if (end < from || start > to || xOf(end) < drawnUntil[row]) return;
      const [x, y, width] = [xOf(start), axisHeight + row * spanHeight, Math.max(xOf(end) - xOf(start), 1)];
      drawnUntil[row] = x + width;
      pen.fillStyle = fill;
      pen.fillRect(x, y, width > 3 ? width - 1 : width, spanHeight - 2);
      pen.fillStyle = text;
      if (width > 4 * letter) pen.fillText(name.slice(0, (width - 6) / letter), x + 3, y + spanHeight / 2 - 0.5);
    });
  }

  #drawLanes() {
    if (this.#width <= 0) return;
    const [left, width, top] = [this.#left, this.#width, this.#scroller.scrollTop];
    const height = Math.min(this.#scroller.clientHeight, this.lanes.length * laneHeight);
    const pen = penFor(this.#canvas, left + width, height);
    const [colours, letter] = [binParts.map(themed), pen.measureText("m").width];
    const [text, faint, accent] = ["text", "faint", "accent"].map(themed);
    const { pid, tid } = this.state;
    const last = Math.min(Math.ceil((top + height) / laneHeight), this.lanes.length);
    for (let index = Math.floor(top / laneHeight); index < last; index++) {
      const [lane, y] = [this.lanes[index], index * laneHeight - top];
      const isLeftOut = (pid ?? lane.pid) !== lane.pid || (lane.tid !== 0 && (tid ?? lane.tid) !== lane.tid);
      const indent = lane.kind === "process" ? 0 : 10;
      const room = Math.floor((left - indent - 6) / letter);
      pen.globalAlpha = isLeftOut ? 0.35 : 1;
      pen.fillStyle = this.#isChosen(lane) ? accent : lane.kind === "process" ? text : faint;
      const title = lane.title.length > room ? `${lane.title.slice(0, room - 1)}\u2026` : lane.title;
      pen.fillText(title, indent, y + laneHeight / 2);
      const shape = { bottom: y + laneHeight - 2, height: laneHeight - 4, full: 1, states: 3 };
      if (lane.tracks.length > 0) this.#drawBins(pen, this.#bins(lane.tracks), shape, colours);
      pen.globalAlpha = 1;
      pen.strokeStyle = accent;
      if (index === this.#focused && this.#canvas.matches(":focus-visible"))
        pen.strokeRect(0.5, y + 0.5, left + width - 1, laneHeight - 1);
    }
  }

  /** @param {Lane} lane */
  #isChosen({ kind, pid, tid }) {
    return kind !== "idle" && this.state.pid === pid && (this.state.tid ?? 0) === tid;
  }

  /** @param {Lane | undefined} lane */
  #activate(lane) {
    if (!lane) return;
    if (this.#isChosen(lane)) return this.actions.filter(undefined, undefined);
    if (lane.kind !== "idle") return this.actions.filter(lane.pid, lane.tid || undefined);
    if (!this.#unfolded.delete(lane.pid)) this.#unfolded.add(lane.pid);
    this.lanes = lanesOf(this.profile.tracks, this.idle, this.#unfolded);
    this.show(this.state);
  }

  /** @param {MouseEvent} event */
  #laneAt({ target, offsetY }) {
    if (target === this.#canvas) return this.lanes[Math.floor((offsetY + this.#scroller.scrollTop) / laneHeight)];
  }

  /** @param {MouseEvent} event */
  #spanAt({ target, offsetX, offsetY }) {
    const row = Math.floor((offsetY - axisHeight) / spanHeight);
    if (target !== this.#top || offsetX < this.#left || row < 0 || row >= this.spanRowCount) return undefined;
    const [from, to] = [this.#timeAt(offsetX - 1), this.#timeAt(offsetX + 1)];
    const near = this.profile.spans.filter((span, index) => {
      return this.spanRows[index] === row && span.start <= to && span.end >= from;
    });
    return near.sort((a, b) => b.end - b.start - (a.end - a.start)).at(0);
  }

  /** @param {MouseEvent} event */
  #cardAt(event) {
    const card = (/** @type {string} */ title, /** @type {string} */ text) =>
      make("div", "card", make("div", "name", title), make("div", "faint", text));
    const [span, lane] = [this.#spanAt(event), this.#laneAt(event)];
    if (span)
      return card(span.name, `${timeText(span.end - span.start)}, ${rangeText({ from: span.start, to: span.end })}`);
    if (!lane || lane.kind === "idle") return undefined;
    const pixel = Math.floor(event.offsetX - this.#left);
    if (pixel < 0 || lane.tracks.length === 0) return card(lane.title, "Click its name to see only this one");
    const bins = this.#bins(lane.tracks);
    const states = stateWords.flatMap((word, part) =>
      bins[part][pixel] > 0.005 ? `${percentText(Math.min(bins[part][pixel], 1), 1)} ${word}` : [],
    );
    const moment = momentText(this.#timeAt(event.offsetX), (this.state.axis.to - this.state.axis.from) / this.#width);
    return card(lane.title, [`at ${moment}`, ...(this.profile.header.time?.isClock ? states : [])].join(", "));
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {PointerEvent} down
   */
  #drag(canvas, down) {
    if (down.button !== 0) return;
    const [start, lane, span] = [down.offsetX, this.#laneAt(down), this.#spanAt(down)];
    /** @param {PointerEvent} event */
    const rangeUntil = ({ offsetX }) => {
      const [from, to] = [Math.min(start, offsetX), Math.max(start, offsetX)].map((x) => this.#timeAt(x));
      return Math.abs(offsetX - start) > 2 && to > from ? { from, to } : undefined;
    };
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => this.#showRange(rangeUntil(event) ?? this.state.range);
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      const range = rangeUntil(event);
      if (event.type === "pointercancel") this.#showRange(this.state.range);
      else if (range) this.actions.choose(range);
      else if (start < this.#left || lane?.kind === "idle") this.#activate(lane);
      else this.actions.choose(span && { from: span.start, to: span.end });
    };
  }

  /**
   * @param {number} factor by which the axis grows
   * @param {number} time that stays in its place
   */
  #scale(factor, time) {
    const { from, to } = this.state.axis;
    this.actions.pan({ from: time - (time - from) * factor, to: time + (to - time) * factor });
  }

  /** @param {WheelEvent} event */
  #wheel(event) {
    const { from, to } = this.state.axis;
    const shift = ((to - from) * event.deltaX) / this.#width;
    if (event.ctrlKey) this.#scale(event.deltaY > 0 ? 1.25 : 0.8, this.#timeAt(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.actions.pan({ from: from + shift, to: to + shift });
    else return;
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { axis, range } = this.state;
    const step = (axis.to - axis.from) / 20;
    const { from, to } = range ?? { from: axis.from - step, to: axis.from };
    /** @param {number} by */
    const move = (by) => {
      const next = { from: event.shiftKey ? Math.max(from, axis.from) : from + by, to: to + by };
      if (next.to > Math.max(next.from, axis.from) && next.from < axis.to) this.actions.choose(next, Boolean(range));
    };
    /** @param {number} by */
    const focus = (by) => {
      this.#focused = Math.max(0, Math.min(this.#focused + by, this.lanes.length - 1));
      const [y, scroller] = [this.#focused * laneHeight, this.#scroller];
      scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, y + laneHeight - scroller.clientHeight), y);
      this.#canvas.ariaLabel = `Timeline, at ${this.lanes[this.#focused]?.title}`;
      this.#drawLanes();
    };
    const middle = range ? (from + to) / 2 : (axis.from + axis.to) / 2;
    /** @type {Map<string, () => void>} */
    const actions = new Map([
      ["ArrowLeft", () => move(-step)],
      ["ArrowRight", () => move(step)],
      ["ArrowUp", () => focus(-1)],
      ["ArrowDown", () => focus(1)],
      ["Enter", () => this.#activate(this.lanes[this.#focused])],
      ["Escape", () => this.actions.choose(undefined)],
      ["+", () => this.#scale(0.5, middle)],
      ["-", () => this.#scale(2, middle)],
    ]);
    if (event.altKey || event.ctrlKey || event.metaKey || !actions.has(event.key)) return;
    event.preventDefault();
    actions.get(event.key)?.();
  }
}
