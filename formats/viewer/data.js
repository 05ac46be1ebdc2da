// The profile that formats/viewer/html.cpp has packed into the page.

/**
 * @typedef {object} Heap
 * @property {number[]} timeline
 * @property {number[]} resident by step, like the timeline; empty if it is not known
 * @property {number} step
 * @property {number} peakTime
 * @property {number} duration
 * @property {string} moment when the live values were taken, as in "at exit"
 * @property {boolean} isExcerpt the timeline and the sizes are of more samples than the page has
 * @property {[number, number, number][]} sizes limit, objects and bytes
 *
 * @typedef {object} Listing
 * @property {string} name
 * @property {string[]} functions those that have a cost in it
 * @property {string} problem
 * @property {[string, string?, number?, number?][]} rows a text, and of an instruction its address, self and total
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} summary
 * @property {{name: string, unit: string}[]} values
 * @property {number} value
 * @property {boolean} [isValueGiven]
 * @property {[string, number, number, number, number, string?][]} frames name, kind, module, file, 1 for the standard
 *   library, brief name
 * @property {string[]} texts
 * @property {[number, number, string, string, number][]} tracks pid, tid, their names, and the count of entries
 * @property {number} siteCount
 * @property {number} nodeCount
 * @property {number} sampleCount
 * @property {boolean} [hasCauses]
 * @property {{end: number, isClock: boolean, spanCount: number}} [time]
 * @property {{lackOfWakers: string}} [waits]
 * @property {Record<number, {lines: Record<number, string>, problem: string}>} [source] by the index of a path's text
 * @property {Heap} [heap]
 * @property {{note: string, whole: number, listings: Listing[]}} [assembly]
 * @property {{isAbsolute: boolean, significant: number, drift: number, fine: number}} [comparison]
 *
 * @typedef {{name: string, brief: string, kind: string, module: string, file: string, fileId: number}} Frame
 * @typedef {{pid: number, tid: number, process: string, name: string, first: number, end: number}} Track
 * @typedef {{start: number, end: number, name: string}} Span
 */

const kinds = ["native", "inlined", "jit", "kernel", "label", "process"];

class Numbers {
  #offset = 0;

  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
  }

  next() {
    let number = 0;
    for (let factor = 1, byte = 128; byte >= 128; factor *= 128) {
      byte = this.bytes.charCodeAt(this.#offset++);
      number += (byte & 127) * factor;
    }
    return number;
  }

  signed() {
    return this.bytes.charCodeAt(this.#offset) % 2 === 1 ? -(this.next() + 1) / 2 : this.next() / 2;
  }
}

/** The samples as they were taken. Those of a track lie together, in the order of time. Times are in nanoseconds. */
export class Entries {
  static running = 0;
  static runnable = 1;
  static unplaced = 4;

  /**
   * @param {Numbers} numbers
   * @param {Track[]} tracks
   * @param {number} sampleCount
   */
  constructor(numbers, tracks, sampleCount) {
    const length = tracks.at(-1)?.end ?? 0;
    this.time = new Float64Array(length);
    this.weight = new Float64Array(length);
    this.sample = new Int32Array(length);
    this.count = new Int32Array(length);
    this.state = new Uint8Array(length);
    /** By sample, the sums over its entries. */
    this.weights = new Float64Array(sampleCount);
    this.counts = new Float64Array(sampleCount);
    for (const { first, end } of tracks) {
      for (let entry = first, time = 0, weight = 0; entry < end; entry++) {
        this.time[entry] = time += 1000 * numbers.next();
        const sample = (this.sample[entry] = numbers.next());
        const kind = numbers.next();
        this.state[entry] = kind % 8;
        this.counts[sample] += this.count[entry] = Math.floor(kind / 8);
        this.weights[sample] += this.weight[entry] = weight += numbers.signed();
      }
    }
  }

  /** @param {number} entry */
  isWait(entry) {
    return this.state[entry] !== Entries.running && this.state[entry] !== Entries.unplaced;
  }

  /**
   * The first of the track's that is not before `time`.
   * @param {Track} track
   * @param {number} time
   */
  firstFrom({ first, end }, time) {
    while (first < end) {
      const middle = (first + end) >>> 1;
      if (this.time[middle] < time) first = middle + 1;
      else end = middle;
    }
    return first;
  }
}

/**
 * A node of the call tree is a frame at one of its lines. The tree is in preorder, so a node's descendants are the
 * nodes from it up to its `end`.
 */
export class Profile {
  /**
   * @param {Header} header
   * @param {string} base64
   * @param {boolean} hidesStandard the standard library's frames are left out, and their callers charged
   */
  constructor(header, base64, hidesStandard) {
    const { nodeCount, sampleCount, texts } = header;
    const numbers = new Numbers(base64);
    this.header = header;
    /** @type {Frame[]} */
    this.frames = header.frames.map(([name, kind, module, fileId, , brief]) => ({
      name,
      brief: brief ?? name,
      kind: /^\[(blocked|waiting|waking|earlier)/.test(name) ? "label" : kinds[kind],
      module: texts[module],
      file: texts[fileId],
      fileId,
    }));
    let entryCount = 0;
    /** @type {Track[]} */
    this.tracks = header.tracks.map(([pid, tid, process, name, count]) => ({
      pid,
      tid,
      process,
      name,
      first: entryCount,
      end: (entryCount += count),
    }));

    const { parent, frame, line, places } = this.#readTree(numbers, nodeCount, hidesStandard);
    this.parent = parent;
    this.frame = frame;
    this.line = line;
    this.end = new Int32Array(parent.length);
    /** By node, its nearest ancestor of the same frame; or 0. */
    this.sameAbove = new Int32Array(parent.length);
    this.#linkTree();

    this.leaf = new Int32Array(sampleCount);
    this.track = new Int32Array(sampleCount);
    this.values = header.values.map(() => new Float64Array(sampleCount));
    /** By sample, the text that says where it allocates, waits or wakes; or 0. */
    this.cause = new Int32Array(sampleCount);
    /** By sample, the one that stands for its waker; or 0. */
    this.waker = new Int32Array(sampleCount);
    /** @type {number[]} The sample, the kind, the bin and the amount of each. See HeapPoint in heap_facts.h. */
    this.heapPoints = [];
    this.#readSamples(numbers, places);

    this.entries = new Entries(numbers, this.tracks, sampleCount);
    let start = 0;
    /** @type {Span[]} */
    this.spans = Array.from({ length: header.time?.spanCount ?? 0 }, () => ({
      start: (start += numbers.signed()),
      end: start + numbers.signed(),
      name: texts[numbers.next()],
    }));
  }

  /**
   * By sample, whether a frame that is 1 in `frames` is on its stack.
   * @param {Uint8Array} frames
   */
  samplesWith(frames) {
    const nodes = new Uint8Array(this.parent.length);
    for (let node = 1; node < nodes.length; node++) nodes[node] = nodes[this.parent[node]] | frames[this.frame[node]];
    return Uint8Array.from(this.leaf, (node) => nodes[node]);
  }

  /**
   * The nodes from `node` up, without the root.
   * @param {number} node
   */
  stackOf(node) {
    const nodes = [];
    for (; node !== 0; node = this.parent[node]) nodes.push(node);
    return nodes;
  }

  /**
   * `places` has, for each stored node, the one that stands for it.
   * @param {Numbers} numbers
   * @param {number} count
   * @param {boolean} hidesStandard
   */
  #readTree(numbers, count, hidesStandard) {
    const [parent, frame, line, places] = [0, 1, 2, 3].map(() => new Int32Array(count));
    const sites = Int32Array.from({ length: 2 * this.header.siteCount }, () => numbers.next());
    frame[0] = this.frames.push({ name: "all", brief: "all", kind: "process", module: "", file: "", fileId: 0 }) - 1;
    let kept = 1;
    for (let node = 1; node < count; node++) {
      const above = places[node - numbers.next()];
      const site = numbers.next();
      const isHidden = hidesStandard && this.header.frames[sites[2 * site]][4] === 1 && above !== 0;
      places[node] = isHidden ? above : kept;
      if (isHidden) continue;
      parent[kept] = above;
      frame[kept] = sites[2 * site];
      line[kept++] = sites[2 * site + 1];
    }
    return { parent: parent.subarray(0, kept), frame: frame.subarray(0, kept), line: line.subarray(0, kept), places };
  }

  #linkTree() {
    const { parent, frame, end, sameAbove } = this;
    for (let node = parent.length - 1; node >= 0; node--) {
      end[node] ||= node + 1;
      end[parent[node]] ||= end[node];
    }
    const latest = new Int32Array(this.frames.length);
    for (let node = 1; node < parent.length; node++) {
      let above = latest[frame[node]];
      while (end[above] <= node) above = sameAbove[above];
      sameAbove[node] = above;
      latest[frame[node]] = node;
    }
  }

  /**
   * @param {Numbers} numbers
   * @param {Int32Array} places
   */
  #readSamples(numbers, places) {
    for (let sample = 0; sample < this.leaf.length; sample++) {
      this.leaf[sample] = places[numbers.next()];
      this.track[sample] = numbers.next();
      for (const column of this.values) column[sample] = numbers.signed();
      if (!this.header.hasCauses) continue;
      this.cause[sample] = numbers.next();
      this.waker[sample] = numbers.next();
      for (let left = numbers.next(); left > 0; left--) {
        const place = numbers.next();
        this.heapPoints.push(sample, place >> 8, place & 255, numbers.signed());
      }
    }
  }
}
