// The profile that formats/viewer/html.cpp has packed into the page, and its sums for one choice of value and threads.
import { amountText, percentText } from "./format.js";

/**
 * @typedef {object} Heap
 * @property {number[]} timeline
 * @property {number} step
 * @property {number} peakTime
 * @property {number} duration
 * @property {[number, number, number][]} sizes limit, objects and bytes
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} summary
 * @property {{name: string, unit: string}[]} values
 * @property {number} value
 * @property {[string, number, number, number, number, string?][]} frames name, kind, module, file, line, brief name
 * @property {string[]} places modules and files
 * @property {[number, number, string, string][]} threads pid, tid and their names
 * @property {number} nodeCount
 * @property {number} sampleCount
 * @property {Heap} [heap]
 * @property {{isAbsolute: boolean, significant: number, fine: number}} [comparison]
 *
 * @typedef {{name: string, brief: string, kind: string, module: string, file: string, line: number}} Frame
 *
 * An amount is a size, which is what is drawn. In a comparison it also has a before, an after and a variance.
 * @typedef {number[]} Amount
 */

const kinds = ["native", "inlined", "jit", "kernel", "label", "process"];

/** The call tree is in preorder, so a node's descendants are the nodes from it up to its `end`. */
export class Profile {
  /**
   * @param {Header} header
   * @param {string} base64
   */
  constructor(header, base64) {
    const bytes = atob(base64);
    let offset = 0;
    const next = () => {
      let number = 0;
      for (let factor = 1, byte = 128; byte >= 128; factor *= 128) {
        byte = bytes.charCodeAt(offset++);
        number += (byte & 127) * factor;
      }
      return number;
    };
    const { nodeCount, sampleCount, places } = header;
    this.header = header;
    /** @type {Frame[]} */
    this.frames = header.frames.map(([name, kind, module, file, line, brief]) => ({
      name,
      brief: brief ?? name,
      kind: kinds[kind],
      module: places[module],
      file: places[file],
      line,
    }));
    this.parent = new Int32Array(nodeCount);
    this.frame = new Int32Array(nodeCount);
    this.end = new Int32Array(nodeCount);
    this.frame[0] = this.frames.push({ name: "all", brief: "all", kind: "process", module: "", file: "", line: 0 }) - 1;
    for (let node = 1; node < nodeCount; node++) {
      this.parent[node] = node - next();
      this.frame[node] = next();
    }
    for (let node = nodeCount - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      this.end[this.parent[node]] ||= this.end[node];
    }
    this.leaf = new Int32Array(sampleCount);
    this.thread = new Int32Array(sampleCount);
    this.values = header.values.map(() => new Float64Array(sampleCount));
    for (let sample = 0; sample < sampleCount; sample++) {
      this.leaf[sample] = next();
      this.thread[sample] = next();
      for (const column of this.values) {
        const isNegative = bytes.charCodeAt(offset) % 2 === 1;
        column[sample] = isNegative ? -(next() + 1) / 2 : next() / 2;
      }
    }
  }
}

/** Each of its sums has one column for each part of an Amount. */
export class Sums {
  /**
   * @param {Profile} profile
   * @param {number} value
   * @param {boolean[]} isChosen by thread
   */
  constructor(profile, value, isChosen) {
    const { header, parent, values } = profile;
    const comparison = header.comparison;
    this.profile = profile;
    this.unit = header.values[value].unit;
    this.self = Array.from({ length: comparison ? 4 : 1 }, () => new Float64Array(parent.length));
    for (let sample = 0; sample < header.sampleCount; sample++) {
      if (!isChosen[profile.thread[sample]]) continue;
      const node = profile.leaf[sample];
      if (comparison) {
        const [before, after, deviation] = values.map((column) => column[sample] / comparison.fine);
        [Math.abs(after - before), before, after, deviation ** 2].forEach(
          (part, index) => (this.self[index][node] += part),
        );
      } else {
        this.self[0][node] += Math.max(values[value][sample], 0);
      }
    }
    this.total = this.self.map((self) => {
      const total = self.slice();
      for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
      return total;
    });
    /** What shares are of. */
    this.whole = comparison ? this.total[2][0] || this.total[1][0] : this.total[0][0];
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
   * The nodes that match and have no ancestor that does, so that each sample counts once.
   * @param {(frame: number) => boolean} matches
   */
  outermost(matches) {
    const { frame, end } = this.profile;
    const nodes = [];
    for (let node = 1; node < frame.length;) {
      const isEmpty = this.total[0][node] === 0;
      const isFound = !isEmpty && matches(frame[node]);
      if (isFound) nodes.push(node);
      node = isEmpty || isFound ? end[node] : node + 1;
    }
    return nodes;
  }

  /** Self and total by frame. */
  byFrame() {
    const { frame, end, frames } = this.profile;
    const fresh = () => this.self.map(() => new Float64Array(frames.length));
    const sums = { self: fresh(), total: fresh() };
    this.self.forEach((self, part) => {
      const countedUntil = new Int32Array(frames.length);
      const [total, selves, totals] = [this.total[part], sums.self[part], sums.total[part]];
      for (let node = 1; node < frame.length; node++) {
        selves[frame[node]] += self[node];
        if (node < countedUntil[frame[node]]) continue;
        totals[frame[node]] += total[node];
        countedUntil[frame[node]] = end[node];
      }
    });
    return sums;
  }

  /**
   * How much it has changed, from -1 (gone) to 1 (new); 0 within the noise of sampling.
   * @param {Amount} amount
   */
  trend([, before, after, variance]) {
    const { isAbsolute, significant } = this.profile.header.comparison ?? { isAbsolute: true, significant: 0 };
    const room = isAbsolute ? 1 : Math.max(0, 1 - (before + after) / 2 / this.whole);
    const isReal = Math.abs(after - before) > significant * Math.sqrt(variance * room) + 1e-5 * Math.abs(after);
    return isReal ? (after - before) / Math.max(before, after) : 0;
  }

  /**
   * The main figure, and the detail behind it.
   * @param {Amount} amount
   */
  describe(amount) {
    const comparison = this.profile.header.comparison;
    if (!comparison)
      return { main: percentText(amount[0], this.whole), detail: amountText(amount[0], this.unit), style: "" };
    /** @param {number} part */
    const text = (part) =>
      comparison.isAbsolute ? amountText(part, this.unit) : `${((100 * part) / this.whole || 0).toFixed(1)}%`;
    const [, before, after] = amount;
    const trend = this.trend(amount);
    const size = text(Math.abs(after - before));
    return {
      main: size === text(0) ? size : `${trend === 0 ? "~" : ""}${after < before ? "\u2212" : "+"}${size}`,
      detail: `${text(before)} \u2192 ${text(after)}`,
      style: trend === 0 ? "faint" : trend > 0 ? "more" : "less",
    };
  }
}
