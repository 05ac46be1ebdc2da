// What the address chooses, and the sums for that. Each part is worked out again only when it has changed.
import { remembering } from "./address.js";
import { amountsIn, comparedAmounts, sumOf } from "./amounts.js";
import { Branch } from "./branches.js";
import { findFrames } from "./search.js";
import { Sums } from "./sums.js";

/** @typedef {import("./amounts.js").Range} Range */

/**
 * For the address, in microseconds.
 * @param {Range | undefined} range
 */
export function rangeKey(range) {
  return (
    range && `${Math.floor(range.from / 1e3)}_${Math.max(Math.ceil(range.to / 1e3), Math.floor(range.from / 1e3) + 1)}`
  );
}

export class Choice {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./address.js").Address} address
   */
  constructor(profile, address) {
    const { header } = profile;
    this.profile = profile;
    this.address = address;
    this.views = Object.entries({
      flame: true,
      inverted: true,
      table: true,
      heap: header.heap,
      chart: header.time,
      waits: header.waits,
    }).flatMap(([name, isThere]) => (isThere ? name : []));
    /** The profile's, and then one that counts each wait at its waker's stack. */
    this.valueNames = header.values.map(({ name }) => name).concat(profile.waker.some(Boolean) ? "wakers" : []);
    /** One microsecond longer, so that it takes in the last sample. */
    this.wholeTime = { from: 0, to: (header.time?.end ?? 0) + 1e3 };
    this.usualValue = this.#findUsualValue();
  }

  /** A heap profile opens on its leaks if they are a tenth of its peak, and else on that. */
  #findUsualValue() {
    const { header, values } = this.profile;
    const [live, peak] = ["inuse_space", "peak_space"].map((name) => this.valueNames.indexOf(name));
    if (header.isValueGiven || live < 0 || peak < 0) return header.value;
    return header.heap?.moment === "now" || sumOf(values[live]) >= sumOf(values[peak]) / 10 ? live : peak;
  }

  get view() {
    return this.views.find((name) => name === this.address.text("view")) ?? "flame";
  }

  get valueName() {
    return this.valueNames.find((name) => name === this.address.text("value")) ?? this.valueNames[this.usualValue];
  }

  /** An index into the profile's values. */
  get value() {
    return this.valueName === "wakers" ? this.usualValue : this.valueNames.indexOf(this.valueName);
  }

  get pid() {
    return this.address.numbers("pid").at(0);
  }

  get tid() {
    return this.address.numbers("tid").at(0);
  }

  get isAbsolute() {
    const mode = this.address.text("compare");
    return mode === "" ? this.profile.header.comparison?.isAbsolute === true : mode !== "shares";
  }

  /** @param {string} key */
  #readRange(key) {
    const [from, to] = this.address.numbers(key).map((time) => 1e3 * time);
    return this.profile.header.time && to > from && to - from < 1e18 ? { from, to } : undefined;
  }

  #range = remembering((/** @type {string} */ text) => (text ? this.#readRange("range") : undefined));
  get range() {
    return this.#range(this.address.text("range"));
  }

  #axis = remembering((/** @type {string} */ text) => (text && this.#readRange("axis")) || this.wholeTime);
  get axis() {
    return this.#axis(this.address.text("axis"));
  }

  /**
   * By sample, whatever its thread.
   * @param {string} name
   * @param {Range | undefined} range
   */
  amountsOf(name, range) {
    const { waker } = this.profile;
    const amounts = amountsIn(this.profile, this.value, range);
    return name === "wakers" ? amounts.map((amount, sample) => (waker[sample] ? amount : 0)) : amounts;
  }

  #inRange = remembering(this.amountsOf.bind(this));
  get amountsInRange() {
    return this.#inRange(this.valueName, this.range);
  }

  #isChosen = remembering((/** @type {number | undefined} */ pid, /** @type {number | undefined} */ tid) => {
    if (pid === undefined && tid === undefined) return undefined;
    const tracks = this.profile.tracks.map(
      (track) => (pid ?? track.pid) === track.pid && (tid ?? track.tid) === track.tid,
    );
    return Uint8Array.from(this.profile.track, (track) => Number(tracks[track]));
  });
  /** By sample, whether its thread is chosen; undefined if all are. */
  get isChosen() {
    return this.#isChosen(this.pid, this.tid);
  }

  #amounts = remembering((/** @type {Float64Array} */ amounts, /** @type {Uint8Array | undefined} */ isChosen) =>
    isChosen ? amounts.map((amount, sample) => amount * isChosen[sample]) : amounts,
  );
  /** By sample. */
  get amounts() {
    return this.#amounts(this.amountsInRange, this.isChosen);
  }

  #compared = remembering(comparedAmounts);
  get compared() {
    return this.#compared(this.profile, this.isAbsolute);
  }

  #sums = remembering(
    (/** @type {Float64Array} */ amounts, /** @type {string} */ name, /** @type {boolean} */ isAbsolute) => {
      const { header, leaf, waker } = this.profile;
      const { unit } = header.values[this.value];
      if (header.comparison) {
        const { columns, scale, was, is } = this.compared;
        const comparison = { ...header.comparison, isAbsolute, scale };
        return Sums.ofSamples(this.profile, columns, leaf, { unit, whole: is || was, comparison });
      }
      const leaves = name === "wakers" ? waker.map((sample) => leaf[sample]) : leaf;
      return Sums.ofSamples(this.profile, [amounts], leaves, { unit, whole: sumOf(amounts) });
    },
  );
  get sums() {
    return this.#sums(this.amounts, this.valueName, this.isAbsolute);
  }

  #root = remembering(Branch.root);
  /** The box that the flame graph is zoomed in on. The other views show only what is under it. */
  get zoomed() {
    return this.#root(this.sums, false).follow(this.address.numbers("zoom"));
  }

  #zoomedSums = remembering((/** @type {Branch} */ branch) => branch.sums.within(branch.nodes));
  get zoomedSums() {
    return this.#zoomedSums(this.zoomed);
  }

  #invertedRoot = remembering(Branch.root);
  get inverted() {
    return this.#invertedRoot(this.zoomedSums, true).follow(this.address.numbers("up"));
  }

  #search = remembering(findFrames);
  get search() {
    const query = this.address.text("search");
    return query === "" ? undefined : this.#search(this.profile.frames, query);
  }

  /** The frame that the user has selected, if it has any of the value here. */
  get chosenFrame() {
    const [frame] = this.address.numbers("select");
    return frame !== undefined && this.sums.byFrame.total[0][frame] > 0 ? frame : undefined;
  }

  /** That, or else the hottest that is code. */
  get selected() {
    const { frames } = this.profile;
    const self = this.sums.byFrame.self[0].map((amount, frame) =>
      frames[frame].kind === "label" ? amount / 1e18 : amount,
    );
    return this.chosenFrame ?? self.reduce((best, amount, frame) => (amount > self[best] ? frame : best), 0);
  }

  #marks = remembering((/** @type {Uint8Array | number | undefined} */ frames) => {
    if (typeof frames !== "number") return frames && this.profile.samplesWith(frames);
    return this.profile.samplesWith(Uint8Array.from(this.profile.frames, (_, frame) => Number(frame === frames)));
  });
  /** By sample, whether the search or else the selection is on its stack. */
  get marks() {
    return this.#marks(this.search?.found ?? this.address.numbers("select").at(0));
  }

  #byTrack = remembering((/** @type {Float64Array} */ amounts) => {
    const sums = new Float64Array(this.profile.tracks.length);
    for (let sample = 0; sample < amounts.length; sample++) sums[this.profile.track[sample]] += amounts[sample];
    return sums;
  });
  /** By track, whichever is chosen. */
  get byTrack() {
    return this.#byTrack(this.amountsInRange);
  }

  /** Of the chosen threads, the one that has the most samples in the range. */
  get chartedTrack() {
    const { tracks, entries } = this.profile;
    const { from, to } = this.range ?? this.wholeTime;
    const sizes = tracks.map((track) => {
      const isChosen = (this.pid ?? track.pid) === track.pid && (this.tid ?? track.tid) === track.tid;
      return isChosen && track.tid !== 0 ? entries.firstFrom(track, to) - entries.firstFrom(track, from) : -1;
    });
    return tracks.at(sizes.reduce((best, size, index) => (size > sizes[best] ? index : best), 0));
  }
}
