// The header and the bars above the views: what they say of the choice, and how they change it.
import { remembering } from "./address.js";
import { sumOf } from "./amounts.js";
import { rangeKey } from "./choice.js";
import { byId, fillList, make, withAction } from "./dom.js";
import { amountText, percentText, rangeText, timeText, valueText } from "./format.js";
import { Sums } from "./sums.js";

/** @typedef {import("./choice.js").Choice} Choice */

const viewTitles = new Map([
  ["flame", ["Flame graph", "Callers above callees"]],
  ["inverted", ["Inverted", "Leaves above their callers"]],
  ["table", ["Functions", "Every function"]],
  ["heap", ["Over time", "Live bytes and sizes"]],
  ["chart", ["Flame chart", "One thread in the order of time"]],
  ["waits", ["Waits", "Where threads waited, and who woke them"]],
]);

/** @param {string} id */
const menuOf = (id) => /** @type {HTMLSelectElement} */ (byId(id));

/**
 * In a comparison, the words for more and for less.
 * @param {Choice} choice
 */
export function trendWords({ profile: { header }, isAbsolute }) {
  if (!header.comparison) return undefined;
  if (!isAbsolute) return ["a larger share", "a smaller share"];
  const { name, unit } = header.values[0];
  return name === "samples" || unit.endsWith("seconds") ? ["slower", "faster"] : ["more", "less"];
}

export class Controls {
  /** @param {Choice} choice */
  constructor(choice) {
    const { address, profile } = choice;
    const { header } = profile;
    this.choice = choice;
    document.title = `${header.title} \u2013 prof`;
    byId("title").textContent = header.title;
    this.tabs = choice.views.map((view, index) => {
      const [title, meaning] = viewTitles.get(view) ?? [];
      const tab = withAction(make("button", "", title), () => address.go({ view: view === "flame" ? "" : view }));
      return Object.assign(tab, { id: `tab-${view}`, role: "tab", title: `${meaning} (${index + 1})` });
    });
    fillList(byId("tabs"), this.tabs, { clicksOnMove: true });
    byId("view-keys").textContent = `1\u2013${choice.views.length}`;

    menuOf("value").append(...choice.valueNames.map((name) => new Option(valueText(name, header.heap?.moment), name)));
    menuOf("value").hidden = header.values.length < 2 || header.comparison !== undefined;
    menuOf("compare").hidden = !header.comparison;
    for (const id of ["value", "compare", "tid"]) menuOf(id).onchange = () => address.go({ [id]: menuOf(id).value });
    menuOf("pid").onchange = () => address.go({ pid: menuOf("pid").value, tid: "" });

    const hide = /** @type {HTMLInputElement} */ (byId("hide"));
    byId("hiding").hidden = !header.frames.some((frame) => frame[4] === 1);
    hide.checked = address.text("hide") !== "";
    hide.onchange = () => address.go({ hide: hide.checked ? "stdlib" : "", zoom: "", up: "" });

    const box = /** @type {HTMLInputElement} */ (byId("search"));
    let isTyping = false;
    box.onblur = () => (isTyping = false);
    box.oninput = () => {
      address[isTyping ? "amend" : "go"]({ search: box.value });
      isTyping = true;
    };
    this.#setUpTime();
  }

  #setUpTime() {
    const { address, profile } = this.choice;
    const longest = [...profile.spans].sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, 50);
    const menu = menuOf("spans");
    menu.hidden = longest.length === 0;
    menu.append(...longest.map(({ start, end, name }) => new Option(`${timeText(end - start)}: ${name}`)));
    menu.onchange = () => {
      const span = longest[menu.selectedIndex - 1];
      address.go({ range: span && rangeKey({ from: span.start, to: span.end }), axis: "" });
    };
    this.longestKeys = longest.map(({ start, end }) => rangeKey({ from: start, to: end }));
    byId("zoom-time").onclick = () => {
      const { from, to } = this.choice.range ?? this.choice.wholeTime;
      address.go({ axis: rangeKey({ from: Math.max(from - (to - from) / 10, 0), to: to + (to - from) / 10 }) });
    };
    byId("all-time").onclick = () => address.go({ range: "", axis: "" });
    byId("fold-time").onclick = () => address.go({ timeline: address.text("timeline") ? "" : "off" });
  }

  show() {
    const { choice } = this;
    const { address, range, search, sums } = choice;
    this.tabs.forEach((tab, index) => {
      tab.ariaSelected = String(choice.views[index] === choice.view);
      tab.tabIndex = choice.views[index] === choice.view ? 0 : -1;
    });
    this.#showThreads(choice.byTrack, choice.pid);
    const chosen = { value: choice.valueName, compare: choice.isAbsolute ? "amounts" : "shares" };
    for (const [id, value] of Object.entries({ ...chosen, pid: choice.pid, tid: choice.tid }))
      menuOf(id).value = String(value ?? "");
    menuOf("spans").selectedIndex = (this.longestKeys?.indexOf(address.text("range")) ?? -1) + 1;
    this.#showHeadline();

    const box = /** @type {HTMLInputElement} */ (byId("search"));
    if (box.value !== address.text("search")) box.value = address.text("search");
    const nodes = search ? sums.outermost((frame) => search.found[frame] === 1) : [];
    const lack = search?.problem ? `no match, and no pattern: ${search.problem}` : "no match";
    const share = `${sums.describe(Sums.add(sums.total, nodes)).main} matched ${search?.how}`;
    byId("matched").title = byId("matched").textContent = !search ? "" : nodes.length === 0 ? lack : share.trim();

    byId("range-text").textContent = range
      ? `${rangeText(range)} (${timeText(range.to - range.from)})`
      : "Drag to choose a range";
    byId("zoom-time").ariaDisabled = String(!range);
    byId("all-time").ariaDisabled = String(!range && !address.text("axis"));
    byId("fold-time").ariaExpanded = String(!address.text("timeline"));
    byId("tracks").hidden = Boolean(address.text("timeline"));
  }

  #showThreads = remembering((/** @type {Float64Array} */ byTrack, /** @type {number | undefined} */ chosenPid) => {
    const { tracks, header } = this.choice.profile;
    const whole = sumOf(byTrack);
    for (const id of /** @type {const} */ (["pid", "tid"])) {
      /** @type {Map<number, {name: string, amount: number}>} */
      const items = new Map();
      tracks.forEach((track, index) => {
        if (id === "tid" && (track.tid === 0 || (chosenPid ?? track.pid) !== track.pid)) return;
        const amount = (items.get(track[id])?.amount ?? 0) + byTrack[index];
        items.set(track[id], { name: id === "pid" ? track.process : track.name, amount });
      });
      const options = [...items]
        .sort((a, b) => b[1].amount - a[1].amount)
        .map(([key, { name, amount }]) => new Option(`${percentText(amount, whole)} ${name} (${key})`, String(key)));
      menuOf(id).replaceChildren(new Option(id === "pid" ? "All processes" : "All threads", ""), ...options);
      menuOf(id).hidden = (items.size < 2 && this.choice[id] === undefined) || header.comparison !== undefined;
    }
  });

  /** Empty while the page shows the whole recording in its usual value. */
  #describeChoice() {
    const { profile, pid, tid, range, valueName, usualValue, sums, isAbsolute } = this.choice;
    const { header, tracks } = profile;
    const { unit, whole } = sums.measure;
    const title = valueText(valueName, header.heap?.moment);
    if (header.comparison) {
      const { was, is } = this.choice.compared;
      const growth = was === 0 ? "" : ` (${is < was ? "\u2212" : "+"}${Math.abs((100 * is) / was - 100).toFixed(1)}%)`;
      const mode = isAbsolute ? "amounts" : "shares of each total";
      return `${title}: ${amountText(was, unit)} \u2192 ${amountText(is, unit)}${growth}; comparing ${mode}`;
    }
    const track = tracks.find((each) => (pid ?? each.pid) === each.pid && (tid ?? each.tid) === each.tid);
    const parts = [
      ...(tid !== undefined ? [`in thread ${track?.name ?? ""} (${tid})`] : []),
      ...(tid === undefined && pid !== undefined ? [`in ${track?.process ?? ""} (${pid})`] : []),
      ...(range ? [`from ${rangeText(range)}`] : []),
    ];
    if (parts.length > 0)
      parts.push(`${percentText(whole, sumOf(this.choice.amountsOf(valueName, undefined)))} of all`);
    const isUsual = parts.length === 0 && valueName === this.choice.valueNames[usualValue];
    return isUsual ? "" : `${title}: ${[amountText(whole, unit), ...parts].join(", ")}`;
  }

  #showHeadline() {
    const { summary, comparison } = this.choice.profile.header;
    const [headline, ...remarks] = [this.#describeChoice(), ...(comparison ? [] : summary)].filter(Boolean);
    byId("headline").textContent = headline;
    byId("headline").tabIndex = remarks.length === 0 ? -1 : 0;
    byId("remarks").replaceChildren(...remarks.map((line) => make("li", "", line)));
    byId("summary").classList.toggle("bare", remarks.length === 0);
  }
}

/**
 * @param {import("./branches.js").Branch[]} path
 * @param {(branch: import("./branches.js").Branch) => void} onZoom
 */
export function showBreadcrumbs(path, onZoom) {
  const shown = path.length > 7 ? [path[0], ...path.slice(-6)] : path;
  const items = shown.flatMap((branch, index) => {
    const button = withAction(make("button", "", branch.sums.profile.frames[branch.frame].brief), () => onZoom(branch));
    const before = shown[index - 1];
    const isTurn = before && !before.upward !== !branch.upward;
    const mark = isTurn ? "\u2502" : branch.depth === before?.depth + 1 ? "\u203a" : "\u203a \u2026 \u203a";
    return index === 0 ? [button] : [make("span", "", mark), button];
  });
  fillList(byId("breadcrumbs"), items, { current: items.at(-1) });
}
