// A heap profile's two charts: live bytes over time, and allocations by size.
import { byId, make, withBar } from "./dom.js";
import { amountText, bytesText, percentText, timeText } from "./format.js";

/** @typedef {import("./data.js").Heap} Heap */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/** @param {Heap} heap */
function showTimeline({ timeline, step, peakTime, duration }) {
  const [left, right, top, bottom] = [60, 975, 24, 205];
  const peak = timeline.reduce((most, level) => Math.max(most, level), 0);
  const gridStep = 2 ** Math.ceil(Math.log2(Math.max(peak, 4) / 5));
  const span = Math.max(duration, timeline.length * step, 1);
  const x = (/** @type {number} */ time) => left + ((right - left) * time) / span;
  const y = (/** @type {number} */ bytes) => bottom - ((bottom - top) * bytes) / Math.max(peak, 1);
  const shapes = [];
  for (let bytes = 0; bytes <= peak; bytes += gridStep) {
    shapes.push(shape("path", { class: "grid", d: `M${left} ${y(bytes)}H${right}` }));
    shapes.push(shape("text", { x: left - 6, y: y(bytes) + 3, "text-anchor": "end" }, bytesText(bytes)));
  }
  for (let tick = 0; tick <= 5; tick++) {
    shapes.push(
      shape("text", { x: x((span * tick) / 5), y: bottom + 16, "text-anchor": "middle" }, timeText((span * tick) / 5)),
    );
  }
  const steps = timeline.map((level, index) => `V${y(level)}H${x((index + 1) * step)}`).join("");
  const isLate = peakTime > span / 2;
  byId("timeline").replaceChildren(
    ...shapes,
    shape("path", { class: "level", d: `M${left} ${bottom}${steps}V${bottom}Z` }),
    shape("circle", { class: "peak", cx: x(peakTime), cy: y(peak), r: 3.5 }),
    shape(
      "text",
      { class: "peak", x: x(peakTime), y: y(peak) - 9, "text-anchor": isLate ? "end" : "start" },
      `peak: ${bytesText(peak)} after ${timeText(peakTime)}`,
    ),
  );
}

/** @param {Heap} heap */
function showSizes({ sizes }) {
  const totals = [0, 1, 2].map((column) => sizes.reduce((sum, size) => sum + size[column], 0));
  const cells = ["Size up to", "Objects", "Bytes"].map((title) => make("span", "faint", title));
  for (const size of sizes) {
    cells.push(make("span", "", bytesText(size[0])));
    for (const column of [1, 2]) {
      const amount = amountText(size[column], column === 1 ? "count" : "bytes");
      const share = make("span", "faint", ` ${percentText(size[column], totals[column])}`);
      cells.push(
        withBar(make("span", "", amount, share), size[column] / Math.max(...sizes.map((each) => each[column]))),
      );
    }
  }
  byId("sizes").replaceChildren(...cells);
}

/** @param {Heap} heap */
export function showHeap(heap) {
  showTimeline(heap);
  showSizes(heap);
}
