// The waits, ranked by where they were made, and for one of them both sides: its own stack and those that ended it.
import { ranked } from "./amounts.js";
import { figuresOf, sourceOf } from "./details.js";
import { byId, fillList, make, swatch, withAction, withBar } from "./dom.js";
import { frameColour } from "./paint.js";

/**
 * A sample's thread and its frames, from the leaf, without the kernel's.
 * @param {import("./data.js").Profile} profile
 * @param {number} sample
 * @param {(frame: number) => void} onSelect
 */
function stackRows(profile, sample, onSelect) {
  const { name, tid, process } = profile.tracks[profile.track[sample]];
  const rows = profile.stackOf(profile.leaf[sample]).flatMap((node) => {
    const frame = profile.frames[profile.frame[node]];
    if (frame.kind === "kernel" || frame.kind === "process" || node === profile.leaf[sample]) return [];
    const place = make("span", "faint", sourceOf(frame, profile.line[node]).replace(/^.*\//, ""));
    const row = make("li", "row", swatch(frameColour(frame)), make("span", "name", frame.brief), place);
    return withAction(row, () => onSelect(profile.frame[node]));
  });
  const title = make("li", "faint", `Most of it in thread ${name} (${tid}) of ${process}:`);
  return rows.length > 0 ? [title, ...rows.slice(0, 200)] : [];
}

/**
 * @param {import("./sums.js").Sums} sums
 * @param {Float64Array} amounts by sample
 * @param {{wait?: number, waker?: number}} chosen the texts of their causes
 * @param {{choose: (wait: number, waker?: number) => void, select: (frame: number) => void}} page
 */
export function showWaits(sums, amounts, chosen, page) {
  const { profile } = sums;
  const { cause, waker, header } = profile;
  /**
   * @param {string} id
   * @param {ReturnType<typeof ranked>} groups
   * @param {number | undefined} key
   * @param {(key: number) => void} choose
   * @returns {number} the place of the one that is chosen
   */
  const showGroups = (id, groups, key, choose) => {
    const shown = groups.slice(0, 100);
    const place = Math.max(0, ...shown.map((group, index) => (group.key === key ? index : 0)));
    const rows = shown.map((group, index) => {
      const name = make("span", "name", (header.texts[group.key] ?? "[unknown waker]").replace("[waking] ", ""));
      const row = make("li", index === place ? "row chosen" : "row", name, ...figuresOf(sums, [group.amount]));
      row.title = name.textContent ?? "";
      return withAction(withBar(row, group.amount / groups[0].amount), () => choose(group.key));
    });
    fillList(byId(id), rows, { current: rows[place], clicksOnMove: true });
    return place;
  };
  const waits = ranked(amounts, (sample) => cause[sample]);
  const wait = waits.at(showGroups("wait-list", waits, chosen.wait, (key) => page.choose(key)));
  fillList(byId("wait-stack"), wait ? stackRows(profile, wait.sample, page.select) : []);
  const isBlocked = wait !== undefined && !header.texts[wait.key].startsWith("[waiting for");
  const wakers = ranked(amounts, (sample) => {
    const isIts = isBlocked && cause[sample] === wait.key && !header.waits?.lackOfWakers;
    return !isIts ? 0 : (waker[sample] && cause[waker[sample]]) || -1;
  });
  const ending = wakers.at(showGroups("waker-list", wakers, chosen.waker, (key) => page.choose(wait?.key ?? 0, key)));
  const hasStack = ending !== undefined && ending.key > 0;
  fillList(byId("waker-stack"), hasStack ? stackRows(profile, waker[ending.sample], page.select) : []);
  byId("waker-note").textContent = !wait
    ? "No wait has this value here."
    : isBlocked
      ? (header.waits?.lackOfWakers ?? "")
      : "It was ready to run, and other work had the CPUs.";
}
