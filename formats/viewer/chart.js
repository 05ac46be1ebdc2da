// The flame chart: one thread's stacks in the order of time.
import { Branch } from "./branches.js";
import { Entries } from "./data.js";
import { timeText } from "./format.js";

/** A box of it. Its start and its total are nanoseconds. */
export class Stretch extends Branch {
  /** @type {Stretch[]} In the order of time. */
  inner = [];

  /** @override */
  get children() {
    return this.inner;
  }

  /** @override */
  get figure() {
    return timeText(this.total[0]);
  }
}

/**
 * By column, the leaf of the entry that fills the most of it; 0 for none. Samples come a little unevenly, so one
 * reaches back to the one before if that is near.
 * @param {import("./data.js").Profile} profile
 * @param {import("./data.js").Track} track
 * @param {import("./amounts.js").Range} range
 * @param {number} columns
 */
function leavesByColumn({ entries, leaf, header }, track, { from, to }, columns) {
  const scale = columns / (to - from);
  // Short waits are booked late, and leave holes where they were.
  const hasNoGaps = header.waits !== undefined && entries.state.includes(Entries.running);
  const leaves = new Int32Array(columns);
  const filled = new Float64Array(columns);
  for (let entry = entries.firstFrom(track, from); entry < track.end; entry++) {
    const [time, length] = [entries.time[entry], header.time?.isClock ? entries.weight[entry] : 1 / scale];
    const before = entry > track.first ? entries.time[entry - 1] : -Infinity;
    const isJoined = entry > track.first && (hasNoGaps || (!entries.isWait(entry) && time - before < 2.5 * length));
    const start = isJoined ? before : Math.max(time - length, before);
    if (start >= to) break;
    const [left, right] = [Math.max((start - from) * scale, 0), Math.min((time - from) * scale, columns)];
    for (let column = Math.floor(left); column < right; column++) {
      const part = Math.min(right, column + 1) - Math.max(left, column);
      if (part <= filled[column]) continue;
      filled[column] = part;
      leaves[column] = leaf[entries.sample[entry]];
    }
  }
  return leaves;
}

/**
 * @param {import("./sums.js").Sums} sums
 * @param {import("./data.js").Track | undefined} track
 * @param {import("./amounts.js").Range} range
 * @param {number} columns
 */
export function chartOf(sums, track, range, columns) {
  const { profile } = sums;
  const step = (range.to - range.from) / columns;
  const root = new Stretch(sums, undefined, profile.frame[0], []);
  root.start = range.from;
  root.total = [range.to - range.from];
  const open = [root];
  const leaves = track ? leavesByColumn(profile, track, range, columns) : [];
  leaves.forEach((leaf, column) => {
    if (column === 0 || leaf !== leaves[column - 1]) {
      const stack = profile.stackOf(leaf).reverse();
      stack.forEach((node, depth) => {
        if (open[depth + 1]?.frame !== profile.frame[node]) {
          const stretch = new Stretch(sums, open[depth], profile.frame[node], []);
          stretch.start = range.from + column * step;
          open[depth].inner.push(stretch);
          open.splice(depth + 1, Infinity, stretch);
        }
        open[depth + 1].nodes.push(node);
      });
      open.length = stack.length + 1;
    }
    for (let depth = 1; depth < open.length; depth++) open[depth].total[0] += step;
  });
  return root;
}
