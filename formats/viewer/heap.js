// A heap profile's three answers, and its two charts: live bytes over time, and allocations by size.
import { ranked, sumOf } from "./amounts.js";
import { byId, fillList, make, withAction, withBar } from "./dom.js";
import { amountText, bytesText, percentText, timeText, valueText } from "./format.js";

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

/**
 * @param {Heap} heap
 * @param {number[]} live by step
 * @param {number[]} kept the same, with what processes had as they exited
 * @param {number[]} resident likewise, or nothing
 */
function showLevels({ step, duration, moment }, live, kept, resident) {
  const chart = byId("levels");
  const [left, right, top, bottom] = [64, Math.max(chart.clientWidth - 36, 200), 24, 205];
  const peak = Math.max(0, ...live);
  const highest = Math.max(peak, ...kept, ...resident, 1);
  const peakTime = live.indexOf(peak) * step;
  const gridStep = 2 ** Math.ceil(Math.log2(Math.max(highest, 4) / 5));
  const span = Math.max(duration, live.length * step, 1);
  const x = (/** @type {number} */ time) => left + ((right - left) * time) / span;
  const y = (/** @type {number} */ bytes) => bottom - ((bottom - top) * bytes) / highest;
  const shapes = [];
  for (let bytes = 0; bytes <= highest; bytes += gridStep) {
    shapes.push(shape("path", { class: "grid", d: `M${left} ${y(bytes)}H${right}` }));
    shapes.push(shape("text", { x: left - 6, y: y(bytes) + 3, "text-anchor": "end" }, bytesText(bytes)));
  }
  for (let tick = 0; tick <= 5; tick++) {
    shapes.push(
      shape("text", { x: x((span * tick) / 5), y: bottom + 16, "text-anchor": "middle" }, timeText((span * tick) / 5)),
    );
  }
  const stairs = (/** @type {number[]} */ levels) =>
    `M${left} ${bottom}${levels.map((level, index) => `V${y(level)}H${x((index + 1) * step)}`).join("")}`;
  const last = kept.at(-1) ?? 0;
  const outline = `${stairs(live.map((level, index) => Math.max(level, kept[index])))}V${y(last)}H${right}`;
  const peakPlace = { x: x(peakTime), y: y(peak) - 9, "text-anchor": peakTime > span / 2 ? "end" : "start" };
  const lastPlace = { x: right - 6, y: bottom - 8, "text-anchor": "end" };
  if (resident.length > 0) {
    const most = Math.max(...resident);
    const isLate = peakTime > span / 2;
    const place = { x: isLate ? left + 6 : right - 6, y: top - 9, "text-anchor": isLate ? "start" : "end" };
    shapes.push(shape("path", { class: "resident", d: `${stairs(resident)}H${right}` }));
    shapes.push(shape("text", place, `dashed: resident, at most ${bytesText(most)}`));
  }
  chart.replaceChildren(
    ...shapes,
    shape("path", { class: "area", d: `${outline}V${bottom}Z` }),
    shape("path", { class: "area", d: `${stairs(live)}V${bottom}Z` }),
    shape("path", { class: "level", d: outline }),
    shape("circle", { class: "peak", cx: x(peakTime), cy: y(peak), r: 3.5 }),
    shape("text", { class: "peak", ...peakPlace }, `peak: ${bytesText(peak)} after ${timeText(peakTime)}`),
    shape("text", { class: "last", ...lastPlace }, `${bytesText(last)} live ${moment}`),
  );
}

/** @param {number[][]} sizes limit, objects and bytes */
function showSizes(sizes) {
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

/**
 * For all of the run, a step has the most that was live in it. For a part of the samples, it has what was at its end.
 * @param {import("./data.js").Profile} profile
 * @param {Heap} heap
 * @param {Uint8Array | undefined} isChosen by sample
 */
export function showHeap({ heapPoints }, heap, isChosen) {
  const [changes, left, objects, bytes] = [0, 1, 2, 3].map(() => new Float64Array(256));
  for (let point = 0; point < heapPoints.length; point += 4) {
    const [sample, kind, bin, amount] = heapPoints.slice(point, point + 4);
    if (isChosen?.[sample] !== 0) [changes, left, objects, bytes][kind][bin] += amount;
  }
  const isPart = isChosen !== undefined || heap.isExcerpt;
  const hasPoints = heapPoints.length > 0;
  let [level, leaked] = [0, 0];
  const levels = heap.timeline.map((_, step) => [(level += changes[step]), (leaked += left[step])]);
  const kept = hasPoints ? levels.map(([own, others]) => own + others) : heap.timeline;
  const sizes = [...objects.keys()]
    .filter((bin) => objects[bin] > 0)
    .map((bin) => [2 ** bin, objects[bin], bytes[bin]]);
  const live = isPart && hasPoints ? levels.map(([own], step) => own + left[step]) : heap.timeline;
  showLevels(heap, live, kept, isPart ? [] : heap.resident);
  showSizes(hasPoints ? sizes : heap.sizes);
  byId("heap-note").textContent = !isPart
    ? ""
    : hasPoints
      ? "Of the chosen allocations, at the end of each step."
      : "This profile has the charts only for the whole run.";
}

/**
 * @param {import("./data.js").Profile} profile
 * @param {(value: number) => Float64Array} amountsOf by sample
 * @param {string} chosen the name of a value
 * @param {(name: string) => void} choose
 */
export function showAnswers({ header, cause }, amountsOf, chosen, choose) {
  const cards = ["inuse_space", "peak_space", "alloc_space"].flatMap((name) => {
    const value = header.values.findIndex((each) => each.name === name);
    if (value < 0) return [];
    const amounts = amountsOf(value);
    const [total, top] = [sumOf(amounts), ranked(amounts, (sample) => cause[sample]).at(0)];
    const site = make("span", "name", top ? `${percentText(top.amount, total)} from ${header.texts[top.key]}` : "");
    const title = make("span", "faint", valueText(name, header.heap?.moment));
    const card = make("button", "", title, make("b", "", bytesText(total)), site);
    card.ariaPressed = String(name === chosen);
    return withAction(card, () => choose(name));
  });
  fillList(byId("answers"), cards, { current: cards.find((card) => card.ariaPressed === "true") });
}
