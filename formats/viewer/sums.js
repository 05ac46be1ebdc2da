// The call tree's sums for one choice of value, time and threads, and how an amount of them is put into words.
import { amountText, percentText } from "./format.js";

/**
 * An amount is a size, which is what is drawn. In a comparison it also has a before, an after and a variance.
 * @typedef {number[]} Amount
 *
 * @typedef {object} Measure
 * @property {string} unit
 * @property {number} whole what shares are of
 * @property {{isAbsolute: boolean, significant: number, drift: number, scale: number}} [comparison]
 */

/** Each of its sums has one column for each part of an Amount. */
export class Sums {
  /** @type {{self: Float64Array[], total: Float64Array[]} | undefined} */
  #byFrame;

  /**
   * @param {import("./data.js").Profile} profile
   * @param {Float64Array[]} self by node
   * @param {Measure} measure
   */
  constructor(profile, self, measure) {
    const { parent } = profile;
    this.profile = profile;
    this.measure = measure;
    this.self = self;
    this.total = self.map((column) => {
      const total = column.slice();
      for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
      return total;
    });
  }

  /**
   * @param {import("./data.js").Profile} profile
   * @param {Float64Array[]} columns by sample
   * @param {Int32Array} leaves by sample
   * @param {Measure} measure
   */
  static ofSamples(profile, columns, leaves, measure) {
    const self = columns.map((column) => {
      const sums = new Float64Array(profile.parent.length);
      for (let sample = 0; sample < column.length; sample++) sums[leaves[sample]] += column[sample];
      return sums;
    });
    return new Sums(profile, self, measure);
  }

  /**
   * @param {Float64Array[]} columns
   * @param {ArrayLike<number>} nodes
   * @returns {Amount}
   */
  static add(columns, nodes) {
    return columns.map((column) => {
      let sum = 0;
      for (let index = 0; index < nodes.length; index++) sum += column[nodes[index]];
      return sum;
    });
  }

  /**
   * Only what is under `nodes`, with shares that are still of the whole.
   * @param {number[]} nodes
   */
  within(nodes) {
    if (nodes[0] === 0) return this;
    const self = this.self.map((column) => {
      const part = new Float64Array(column.length);
      for (const node of nodes) part.set(column.subarray(node, this.profile.end[node]), node);
      return part;
    });
    return new Sums(this.profile, self, this.measure);
  }

  /**
   * The nodes that match and have no ancestor that does, so that each sample counts once.
   * @param {(frame: number) => boolean} matches
   */
  outermost(matches) {
    const { frame, end } = this.profile;
    const [total] = this.total;
    const nodes = [];
    for (let node = 1; node < frame.length;) {
      const isEmpty = total[node] === 0;
      const isFound = !isEmpty && matches(frame[node]);
      if (isFound) nodes.push(node);
      node = isEmpty || isFound ? end[node] : node + 1;
    }
    return nodes;
  }

  /** Self and total by frame. */
  get byFrame() {
    if (this.#byFrame) return this.#byFrame;
    const { frame, sameAbove, frames } = this.profile;
    const fresh = () => this.self.map(() => new Float64Array(frames.length));
    const sums = { self: fresh(), total: fresh() };
    this.self.forEach((self, part) => {
      const [total, selves, totals] = [this.total[part], sums.self[part], sums.total[part]];
      for (let node = 1; node < frame.length; node++) {
        selves[frame[node]] += self[node];
        if (sameAbove[node] === 0) totals[frame[node]] += total[node];
      }
    });
    return (this.#byFrame = sums);
  }

  /**
   * By frame, all its nodes that have an amount.
   * @param {number[]} frames
   */
  nodesOf(frames) {
    const { frame } = this.profile;
    const [total] = this.total;
    /** @type {(number[] | undefined)[]} */
    const lists = new Array(this.profile.frames.length);
    const found = frames.map((each) => (lists[each] = /** @type {number[]} */ ([])));
    for (let node = 1; node < frame.length; node++) {
      if (total[node] > 0) lists[frame[node]]?.push(node);
    }
    return found;
  }

  /**
   * The line at which `nodes` cost the most, or 0. Where they are the levels of a recursion, the innermost counts.
   * @param {number[]} nodes
   */
  heaviestLine(nodes) {
    const { line, sameAbove } = this.profile;
    const isAmongThem = new Set(nodes.some((node) => sameAbove[node] !== 0) ? nodes : []);
    /** @type {Map<number, number>} */
    const costs = new Map();
    /** @type {(at: number, amount: number) => void} */
    const add = (at, amount) => void costs.set(at, (costs.get(at) ?? 0) + amount);
    for (const node of nodes) {
      add(line[node], this.total[0][node]);
      if (isAmongThem.has(sameAbove[node])) add(line[sameAbove[node]], -this.total[0][node]);
    }
    costs.delete(0);
    return [...costs].reduce((best, each) => (each[1] > best[1] ? each : best), [0, 0])[0];
  }

  /**
   * How much it has changed, from -1 (gone) to 1 (new); 0 within the noise of sampling and of runs.
   * @param {Amount} amount
   */
  trend([, before, after, variance]) {
    const { isAbsolute = true, significant = 0, drift = 0 } = this.measure.comparison ?? {};
    const room = isAbsolute ? 1 : Math.max(0, 1 - (before + after) / 2 / this.measure.whole);
    const drifted = isAbsolute ? drift * Math.min(before, after) : 0;
    const isReal =
      Math.abs(after - before) > significant * Math.sqrt(variance * room + drifted ** 2) + 1e-5 * Math.abs(after);
    return isReal ? (after - before) / Math.max(before, after) : 0;
  }

  /**
   * The main figure, the detail behind it, and the one figure for where there is room for no more.
   * @param {Amount} amount
   */
  describe(amount) {
    const { comparison, unit, whole } = this.measure;
    if (!comparison) {
      const [main, detail] = [percentText(amount[0], whole), amountText(amount[0], unit)];
      return { main, detail, short: unit === "bytes" ? detail : main, style: "" };
    }
    /** @param {number} part */
    const text = (part) =>
      comparison.isAbsolute ? amountText(part, unit) : `${((100 * part) / whole || 0).toFixed(1)}%`;
    const [, before, after] = amount;
    const trend = this.trend(amount);
    const size = text(Math.abs(after - before));
    const main = size === text(0) ? size : `${trend === 0 ? "~" : ""}${after < before ? "\u2212" : "+"}${size}`;
    const amounts = `${amountText(before / comparison.scale, unit)} \u2192 ${amountText(after, unit)}`;
    return {
      main,
      detail: comparison.isAbsolute ? amounts : `${text(before)} \u2192 ${text(after)} (${amounts})`,
      short: main,
      style: trend === 0 ? "faint" : trend > 0 ? "more" : "less",
    };
  }
}
