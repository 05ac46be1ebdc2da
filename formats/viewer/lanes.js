// The rows of the timeline, and what each shows in each pixel.
import { Entries } from "./data.js";

/**
 * @typedef {import("./data.js").Profile} Profile
 * @typedef {import("./data.js").Track} Track
 * @typedef {{kind: "process" | "thread" | "idle", title: string, pid: number, tid: number, tracks: Track[]}} Lane
 */

/** What the parts of a bin hold, each as a share of the bin's time. The last is a part of the other three. */
export const binParts = ["running", "runnable", "blocked", "marked"];

/**
 * Those that hardly run, and do nearly all their waiting at one call.
 * @param {Profile} profile
 */
export function idleTracks({ tracks, entries, cause }) {
  const loads = tracks.map(({ first, end }) => {
    /** @type {Map<number, number>} */
    const waits = new Map();
    let [running, blocked, longest] = [0, 0, 0];
    for (let entry = first; entry < end; entry++) {
      const [weight, call] = [entries.weight[entry], cause[entries.sample[entry]]];
      if (entries.state[entry] === Entries.running) running += weight;
      if (entries.state[entry] <= Entries.runnable) continue;
      blocked += weight;
      waits.set(call, (waits.get(call) ?? 0) + weight);
      longest = Math.max(longest, waits.get(call) ?? 0);
    }
    return { running, stays: longest >= 0.95 * blocked };
  });
  const most = loads.reduce((best, { running }) => Math.max(best, running), 0);
  return new Set(tracks.filter((_, index) => loads[index].stays && loads[index].running <= most / 50));
}

/**
 * @param {Track[]} tracks by process
 * @param {Set<Track>} idle
 * @param {Set<number>} unfolded pids
 * @returns {Lane[]}
 */
export function lanesOf(tracks, idle, unfolded) {
  /** @type {Map<number, Track[]>} */
  const processes = new Map();
  for (const track of tracks.filter(({ tid, first, end }) => tid !== 0 && end > first)) {
    if (!processes.get(track.pid)?.push(track)) processes.set(track.pid, [track]);
  }
  return [...processes].flatMap(([pid, own]) => {
    const title = `${own[0].process} (${pid})`;
    if (own.length === 1) return [{ kind: "process", title, pid, tid: 0, tracks: own }];
    const resting = own.filter((track) => idle.has(track));
    // One or two stay in view.
    const canFold = resting.length > 2;
    /** @type {(track: Track) => Lane} */
    const laneOf = (track) => {
      return { kind: "thread", title: `${track.name} (${track.tid})`, pid, tid: track.tid, tracks: [track] };
    };
    /** @type {Lane[]} */
    const lanes = [{ kind: "process", title, pid, tid: 0, tracks: [] }];
    const fold = `${unfolded.has(pid) ? "\u25be" : "\u25b8"} ${resting.length} idle threads`;
    return lanes.concat(
      own.filter((track) => !canFold || !idle.has(track)).map(laneOf),
      canFold ? [{ kind: "idle", title: fold, pid, tid: 0, tracks: [] }] : [],
      canFold && unfolded.has(pid) ? resting.map(laneOf) : [],
    );
  });
}

/**
 * For each of the binParts, a share for each pixel. Where the samples are not of time, the shares are of the fullest.
 * @param {Profile} profile
 * @param {Track[]} tracks
 * @param {import("./amounts.js").Range} axis
 * @param {number} width
 * @param {Uint8Array | undefined} marks by sample
 */
export function binsOf({ entries, header }, tracks, { from, to }, width, marks) {
  const bins = binParts.map(() => new Float32Array(width));
  const scale = width / (to - from);
  const { time, weight, state, sample } = entries;
  const isClock = header.time?.isClock;
  for (const track of tracks) {
    for (let entry = entries.firstFrom(track, from); entry < track.end; entry++) {
      if (state[entry] === Entries.unplaced) continue;
      const isWait = entries.isWait(entry);
      // Samples come a little unevenly, so one reaches back to the one before if that is near.
      const gap = entry > track.first ? time[entry] - time[entry - 1] : Infinity;
      const length = !isClock ? 1 / scale : !isWait && gap < 2.1 * weight[entry] ? gap : weight[entry];
      const end = (time[entry] - from) * scale;
      const [left, right] = [Math.max(end - length * scale, 0), Math.min(end, width)];
      if (left >= width && !isWait) break;
      const [bin, amount] = [bins[Math.min(state[entry], 2)], isClock ? 1 : weight[entry]];
      for (let pixel = Math.floor(left); pixel < right; pixel++) {
        const part = amount * (Math.min(right, pixel + 1) - Math.max(left, pixel));
        bin[pixel] += part;
        if (marks?.[sample[entry]]) bins[3][pixel] += part;
      }
    }
  }
  const fullest = bins[0].reduce((most, amount) => Math.max(most, amount), 0);
  return isClock ? bins : bins.map((bin) => bin.map((amount) => amount / fullest || 0));
}

/**
 * By span, the row in which it covers no other, or else the last.
 * @param {import("./data.js").Span[]} spans by their starts
 * @param {number} mostRows
 */
export function rowsOfSpans(spans, mostRows) {
  const ends = new Array(mostRows).fill(-Infinity);
  return Uint8Array.from(spans, ({ start, end }) => {
    const free = ends.findIndex((until) => until <= start);
    const row = free < 0 ? mostRows - 1 : free;
    ends[row] = Math.max(ends[row], end);
    return row;
  });
}
