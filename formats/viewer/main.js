// Joins the parts: every action changes the address, and every change of the address shows the page again.
import { Address, remembering } from "./address.js";
import { amountsIn } from "./amounts.js";
import { chartOf, Stretch } from "./chart.js";
import { Choice, rangeKey } from "./choice.js";
import { Controls, showBreadcrumbs, trendWords } from "./controls.js";
import { Profile } from "./data.js";
import { cardOf, showDetails } from "./details.js";
import { byId, make, showTooltip, swatch } from "./dom.js";
import { Flame } from "./flame.js";
import { showAnswers, showHeap } from "./heap.js";
import { legendOf } from "./paint.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { showWaits } from "./waits.js";

/** @typedef {import("./branches.js").Branch} Branch */

// All else is worked out from the tree, so the page starts afresh when that is to change.
const address = new Address(() => ((address.text("hide") !== "") === hidesStandard ? showPage() : location.reload()));
/** @type {boolean} */
const hidesStandard = address.text("hide") !== "";
const profile = new Profile(
  JSON.parse(byId("header").textContent ?? ""),
  byId("numbers").textContent ?? "",
  hidesStandard,
);
const { header } = profile;
const choice = new Choice(profile, address);
const controls = new Controls(choice);
const frameKinds = new Set(profile.frames.map((frame) => frame.kind));
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
for (const [name, isSo] of Object.entries({
  compared: header.comparison,
  sourced: header.source ?? header.assembly,
  waited: header.waits,
}))
  document.body.classList.toggle(name, isSo !== undefined);
byId("time").hidden = !header.time;
byId("answers").hidden = !header.heap;
byId("lines-panel").hidden = header.comparison !== undefined;

const select = (/** @type {number} */ frame) => address.amend({ select: frame });

/** @param {Branch} branch */
function zoomTo(branch) {
  const frames = branch.path.slice(1).map((each) => each.frame);
  const changes = frames.length > 0 ? { select: branch.frame } : {};
  const range = frames.length > 0 ? rangeKey({ from: branch.start, to: branch.start + branch.total[0] }) : "";
  if (branch instanceof Stretch) address.go({ ...changes, range });
  else if (branch.upward) address.go({ ...changes, up: frames.join("_") });
  else address.go({ ...changes, zoom: frames.join("_"), up: "" });
}

const flame = new Flame(choice.zoomed, { select, zoom: zoomTo, card: cardOf });
const table = new FunctionTable(select, (sort) => address.go({ sort }));
const timeline =
  header.time &&
  new Timeline(
    profile,
    { axis: choice.axis },
    {
      choose: (range, isSlight) => address[isSlight ? "amend" : "go"]({ range: rangeKey(range) }),
      filter: (pid, tid) => address.go({ pid, tid }),
      pan: ({ from, to }) => {
        const length = Math.max(to - from, 1e4);
        const start = Math.max(0, Math.min(from, choice.wholeTime.to - length));
        address.amend({ axis: length >= choice.wholeTime.to ? "" : rangeKey({ from: start, to: start + length }) });
      },
    },
  );

/**
 * Runs `show` unless it has last been run for the same `parts`, so that a list keeps its place and its focus.
 * @type {(name: string, parts: unknown[], show: () => void) => void}
 */
const whenChanged = (name, parts, show) => {
  const all = [...parts, document.documentElement.className];
  if (shownFor.get(name)?.every((part, index) => part === all[index]) !== true) show();
  shownFor.set(name, all);
};
/** @type {Map<string, unknown[]>} */
const shownFor = new Map();
const chartFor = remembering(chartOf);

function showView() {
  const { view, sums, selected, chosenFrame, amounts, isChosen } = choice;
  const matches = choice.search?.found;
  if (view === "table") {
    const sort = address.text("sort");
    table.mark(selected);
    whenChanged(view, [choice.zoomedSums, matches, sort], () =>
      table.show(choice.zoomedSums, matches, sort, trendWords(choice)),
    );
  } else if (view === "heap" && header.heap) {
    const { marks } = matches ? choice : { marks: undefined };
    showHeap(profile, header.heap, marks?.map((mark, sample) => mark & (isChosen?.[sample] ?? 1)) ?? isChosen);
  } else if (view === "waits") {
    const [wait, waker] = address.numbers("wait");
    const choose = (/** @type {(number | undefined)[]} */ ...keys) => address.amend({ wait: keys.join("_") });
    whenChanged(view, [sums, matches, wait, waker], () => {
      const marks = matches && choice.marks;
      const found = marks ? amounts.map((amount, sample) => amount * marks[sample]) : amounts;
      showWaits(sums, found, { wait, waker }, { choose, select });
    });
  } else if (view === "chart") {
    const track = choice.chartedTrack;
    const columns = Math.max(byId("extent").clientWidth, 1);
    flame.show(chartFor(sums, track, choice.range ?? choice.axis, columns), matches, chosenFrame ?? -1);
    byId("chart-note").textContent = track ? `Thread ${track.name} (${track.tid}), in the order of time` : "";
  } else {
    flame.show(view === "flame" ? choice.zoomed : choice.inverted, matches, chosenFrame ?? -1);
  }
}

function showPage() {
  const { view, sums, selected, isChosen, axis, range, pid, tid, valueName } = choice;
  const isZoomable = ["flame", "inverted", "table"].includes(view);
  const hadFocusIn = document.activeElement?.closest("main > section");
  byId("graph").hidden = !["flame", "inverted", "chart"].includes(view);
  for (const id of ["table", "heap", "waits"]) byId(id).hidden = view !== id;
  byId("details").hidden = view === "heap" || (view === "waits" && choice.chosenFrame === undefined);
  byId("breadcrumbs").hidden = !isZoomable;
  byId("chart-note").hidden = view !== "chart";
  showTooltip(undefined);
  controls.show();
  timeline?.show({ axis, range, pid, tid, marks: choice.marks });
  const path = isZoomable ? choice.zoomed.path.concat(view === "inverted" ? choice.inverted.path.slice(1) : []) : [];
  whenChanged("path", [path.at(-1)], () => showBreadcrumbs(path, zoomTo));
  showView();
  whenChanged("details", [sums, selected, byId("details").hidden], () =>
    showDetails(sums, selected, (frame) => address.go({ select: frame })),
  );
  whenChanged("answers", [isChosen, valueName], () => {
    const amountsOf = (/** @type {number} */ value) =>
      amountsIn(profile, value, undefined).map((amount, sample) => amount * (isChosen?.[sample] ?? 1));
    if (header.heap) showAnswers(profile, amountsOf, valueName, (value) => address.go({ value }));
  });
  const legend = legendOf(frameKinds, trendWords(choice));
  byId("legend").replaceChildren(...legend.map(([colour, meaning]) => make("span", "", swatch(colour), meaning)));
  if (hadFocusIn instanceof HTMLElement && hadFocusIn.hidden) focusView();
}

/** @param {string} selector of a list or a canvas, or of what holds those */
function focusIn(selector) {
  const stop = document.querySelector(`${selector} [tabindex="0"]`) ?? document.querySelector(selector);
  if (stop instanceof HTMLElement) stop.focus();
}

function focusView() {
  focusIn(choice.view === "table" ? "#rows" : "main > section:not([hidden])");
}

byId("theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  showPage();
};
onresize = () => showView();
document.onkeydown = (event) => {
  const { key, target } = event;
  const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
  const view = choice.views[Number(key) - 1];
  const list = new Map(Object.entries({ c: "#callers", e: "#callees", l: "#lanes" })).get(key);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement)
    return;
  if (target === searchBox) {
    if (key !== "Escape" && key !== "Enter") return;
    if (key === "Escape") address.go({ search: "" });
    focusView();
  } else if (key === "/") {
    searchBox.focus();
    searchBox.select();
  } else if (key === "t") {
    byId("theme").click();
  } else if (list) {
    focusIn(list);
  } else if (key === "g" || view) {
    if (view) byId(`tab-${view}`).click();
    focusView();
  } else if (key === "Escape" && choice.view !== "chart") {
    address.go({ zoom: "", up: "" });
  } else if (byId("graph").hidden || (target !== byId("canvas") && key !== "Backspace" && target !== document.body)) {
    return;
  } else if (flame.press(key)) {
    byId("canvas").focus();
  } else {
    return;
  }
  event.preventDefault();
};
showPage();
