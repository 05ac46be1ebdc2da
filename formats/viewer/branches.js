// The boxes of a flame graph. Each works out its children when they are first wanted, so a view costs only as much as
// is on the screen.
import { Sums } from "./sums.js";

export class Branch {
  /** @type {Branch[] | undefined} */
  #children;

  /**
   * Going down, a branch merges `nodes` with all that is under them. Going up, its amounts are those of `origins` in
   * `columns`, and `nodes` are the ancestors that these have reached.
   * @param {Sums} sums
   * @param {Branch | undefined} parent
   * @param {number} frame
   * @param {number[]} nodes
   * @param {{origins: number[], columns: Float64Array[]}} [upward]
   */
  constructor(sums, parent, frame, nodes, upward) {
    this.sums = sums;
    this.parent = parent;
    this.frame = frame;
    this.nodes = nodes;
    this.upward = upward;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = upward ? Sums.add(upward.columns, upward.origins) : Sums.add(sums.total, nodes);
    /** Where it starts within the root, in the value's unit. */
    this.start = 0;
  }

  /**
   * @param {Sums} sums
   * @param {boolean} isInverted
   */
  static root(sums, isInverted) {
    const frame = sums.profile.frame[0];
    if (!isInverted) return new Branch(sums, undefined, frame, [0]);
    const origins = [];
    for (let node = 0; node < sums.self[0].length; node++) {
      if (sums.self[0][node] > 0) origins.push(node);
    }
    return new Branch(sums, undefined, frame, [], { origins, columns: sums.self });
  }

  /** In an inverted graph, only the first row has any. */
  get self() {
    if (!this.upward) return Sums.add(this.sums.self, this.nodes);
    return this.depth === 1 ? this.total : this.total.map(() => 0);
  }

  /** From the root to this. */
  get path() {
    /** @type {Branch[]} */
    const path = [this];
    for (let branch = this.parent; branch; branch = branch.parent) path.push(branch);
    return path.reverse();
  }

  /**
   * The descendant that `frames` lead to, as far as there is one.
   * @param {number[]} frames
   */
  follow(frames) {
    /** @type {Branch} */
    let branch = this;
    for (const frame of frames) {
      const child = branch.children.find((each) => each.frame === frame);
      if (!child) break;
      branch = child;
    }
    return branch;
  }

  /** What is written on its box. */
  get figure() {
    return this.sums.describe(this.total).short;
  }

  /** The largest first. */
  get children() {
    this.#children ??= this.#findChildren();
    return this.#children;
  }

  #findChildren() {
    const { sums, upward } = this;
    const { frame, parent, end } = sums.profile;
    /** @type {Map<number, {nodes: number[], origins: number[]}>} */
    const groups = new Map();
    /** @type {(node: number, origin: number) => void} */
    const add = (node, origin) => {
      let group = groups.get(frame[node]);
      if (!group) groups.set(frame[node], (group = { nodes: [], origins: [] }));
      group.nodes.push(node);
      group.origins.push(origin);
    };
    upward?.origins.forEach((origin, index) => {
      const node = this.nodes.length === 0 ? origin : parent[this.nodes[index]];
      if (node !== 0) add(node, origin);
    });
    for (const node of upward ? [] : this.nodes) {
      for (let child = node + 1; child < end[node]; child = end[child]) {
        if (sums.total[0][child] > 0) add(child, child);
      }
    }
    const children = Array.from(
      groups,
      ([id, { nodes, origins }]) => new Branch(sums, this, id, nodes, upward && { origins, columns: upward.columns }),
    );
    children.sort((a, b) => b.total[0] - a.total[0] || a.frame - b.frame);
    let start = this.start;
    for (const child of children) {
      child.start = start;
      start += child.total[0];
    }
    return children;
  }
}
