// The page's state, and the controls that change it.
import { Branch } from "./branches.js";
import { Profile, Sums } from "./data.js";
import { byId, make, swatch } from "./dom.js";
import { Flame } from "./flame.js";
import { showHeap } from "./heap.js";
import { legendOf } from "./paint.js";
import { cardOf, FunctionTable, showDetails } from "./panels.js";

const profile = new Profile(JSON.parse(byId("header").textContent ?? ""), byId("numbers").textContent ?? "");
const { header } = profile;
const [valueMenu, processMenu, threadMenu] = ["value", "process", "thread"].map(
  (id) => /** @type {HTMLSelectElement} */ (byId(id)),
);
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const tabs = ["flame", "inverted", "table", ...(header.heap ? ["heap"] : [])];

/**
 * @param {HTMLSelectElement} menu
 * @param {string} all the title of the first choice
 * @param {Map<number, string>} names by id
 */
function fillMenu(menu, all, names) {
  menu.replaceChildren(new Option(all, ""));
  for (const [id, name] of names) menu.append(new Option(`${name} (${id})`, String(id)));
  menu.hidden = names.size < 2 || header.comparison !== undefined;
}

/** @type {(menu: HTMLSelectElement, id: number) => boolean} */
const allows = (menu, id) => menu.value === "" || menu.value === String(id);

function fillThreadMenu() {
  const threads = header.threads.filter(([pid, tid]) => tid !== 0 && allows(processMenu, pid));
  fillMenu(threadMenu, "All threads", new Map(threads.map(([, tid, , name]) => [tid, name])));
}

function chosenSums() {
  return new Sums(
    profile,
    Number(valueMenu.value),
    header.threads.map(([pid, tid]) => allows(processMenu, pid) && allows(threadMenu, tid)),
  );
}

document.title = `${header.title} \u2013 prof`;
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
byId("title").textContent = header.title;
byId("headline").textContent = header.summary[0];
byId("remarks").append(...header.summary.slice(1).map((line) => make("li", "", line)));
byId("summary").classList.toggle("bare", header.summary.length < 2);
byId("tab-heap").hidden = !header.heap;
valueMenu.append(
  ...header.values.map(({ name }, index) => new Option(name, String(index), false, index === header.value)),
);
valueMenu.hidden = header.values.length < 2 || header.comparison !== undefined;
fillMenu(processMenu, "All processes", new Map(header.threads.map(([pid, , name]) => [pid, name])));
fillThreadMenu();

let sums = chosenSums();
let tab = "flame";
/** @type {Uint8Array | undefined} By frame. */
let matches;
let selected = sums.byFrame().self[0].reduce((best, amount, frame, all) => (amount > all[best] ? frame : best), 0);

/** @param {number} frame */
function select(frame) {
  selected = frame;
  showDetails(sums, frame, select);
}

const table = new FunctionTable(select);
const flame = new Flame(Branch.root(sums, false), select, (branch, { clientX, clientY }) => {
  const tooltip = byId("tooltip");
  tooltip.hidden = !branch;
  if (!branch) return;
  tooltip.replaceChildren(cardOf(sums, branch));
  tooltip.style.left = "0";
  const isLow = clientY + tooltip.offsetHeight + 24 > innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${isLow ? clientY - tooltip.offsetHeight - 12 : clientY + 18}px`;
});

/** Text that is no expression, such as `operator[`, is sought as it is. Capitals make the search mind the case. */
function search() {
  const text = searchBox.value;
  let test = (/** @type {string} */ name) => name.includes(text);
  try {
    const expression = new RegExp(text, text === text.toLowerCase() ? "i" : "");
    test = (name) => name.includes(text) || expression.test(name);
  } catch {
    // The plain test stands.
  }
  const found = (matches = text === "" ? undefined : Uint8Array.from(profile.frames, ({ name }) => Number(test(name))));
  const nodes = found ? sums.outermost((frame) => found[frame] === 1) : [];
  byId("matched").textContent = !found
    ? ""
    : nodes.length === 0
      ? "no match"
      : `${sums.describe(Sums.add(sums.total, nodes)).main} matched`;
  flame.highlight(matches);
  if (tab === "table") table.show(sums, matches, selected);
}

function refresh() {
  const isGraph = tab === "flame" || tab === "inverted";
  for (const each of tabs) byId(`tab-${each}`).ariaSelected = String(each === tab);
  byId("graph").hidden = !isGraph;
  byId("table").hidden = tab !== "table";
  byId("heap").hidden = tab !== "heap";
  byId("details").hidden = tab === "heap";
  byId("tooltip").hidden = true;
  const legend = legendOf(new Set(profile.frames.map((frame) => frame.kind)), header.comparison !== undefined);
  byId("legend").replaceChildren(...legend.map(([colour, meaning]) => make("span", "", swatch(colour), meaning)));
  if (isGraph) flame.show(Branch.root(sums, tab === "inverted"));
  if (header.heap && tab === "heap") showHeap(header.heap);
  search();
  select(selected);
}

for (const each of tabs) {
  byId(`tab-${each}`).onclick = () => {
    tab = each;
    refresh();
    byId("canvas").focus();
  };
}
for (const menu of [valueMenu, processMenu, threadMenu]) {
  menu.onchange = () => {
    if (menu === processMenu) fillThreadMenu();
    sums = chosenSums();
    refresh();
  };
}
searchBox.oninput = search;
byId("theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  refresh();
};
document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement) return;
  if (target === searchBox) {
    if (key !== "Escape" && key !== "Enter") return;
    if (key === "Escape") searchBox.value = "";
    search();
    searchBox.blur();
  } else if (key === "/") {
    searchBox.focus();
    searchBox.select();
  } else if (key === "t") {
    byId("theme").click();
  } else if (tabs[Number(key) - 1]) {
    byId(`tab-${tabs[Number(key) - 1]}`).click();
  } else if (
    byId("graph").hidden ||
    (key === "Enter" && target !== byId("canvas") && target !== document.body) ||
    !flame.press(key)
  ) {
    return;
  }
  event.preventDefault();
};
refresh();
