// The card that describes one box, and the panel with a function's callers, callees and lines.
import { Branch } from "./branches.js";
import { Stretch } from "./chart.js";
import { byId, fillList, make, swatch, withAction, withBar } from "./dom.js";
import { percentText, rangeText } from "./format.js";
import { frameColour } from "./paint.js";

/**
 * @param {import("./data.js").Frame} frame
 * @param {number} line
 */
export function sourceOf({ file }, line) {
  return line === 0 ? file : `${file}:${line}`;
}

/**
 * @param {import("./sums.js").Sums} sums
 * @param {import("./sums.js").Amount} amount
 */
export function figuresOf(sums, amount) {
  const { main, detail, style } = sums.describe(amount);
  return [make("span", style, main), " ", make("span", "faint", detail)];
}

/** @param {Branch} branch */
export function cardOf(branch) {
  const { sums, start, total } = branch;
  const frame = sums.profile.frames[branch.frame];
  const isCode = frame.kind !== "label" && frame.kind !== "process";
  /** @type {[string, (Node | string)[]][]} */
  const facts =
    branch instanceof Stretch
      ? [["For", [branch.figure, " ", make("span", "faint", rangeText({ from: start, to: start + total[0] }))]]]
      : [
          ["Total", figuresOf(sums, total)],
          ["Self", figuresOf(sums, branch.self)],
        ];
  if (isCode && frame.module) facts.push(["Module", [frame.module + (frame.kind === "inlined" ? ", inlined" : "")]]);
  if (frame.file) facts.push(["Source", [sourceOf(frame, sums.heaviestLine(branch.nodes))]]);
  if (frame.brief !== frame.name)
    facts.push(["In full", [frame.name.length > 400 ? `${frame.name.slice(0, 400)}\u2026` : frame.name]]);
  const list = facts.flatMap(([title, content]) => [make("dt", "", title), make("dd", "", ...content)]);
  return make("div", "card", make("div", "name", swatch(frameColour(frame)), frame.brief), make("dl", "", ...list));
}

/**
 * By line, what `nodes` cost there. A sample counts once in a total.
 * @param {import("./sums.js").Sums} sums
 * @param {number[]} nodes in order
 */
function costsByLine(sums, nodes) {
  const { line, end } = sums.profile;
  /** @type {Map<number, {self: number, total: number, until: number}>} */
  const costs = new Map();
  for (const node of nodes) {
    const cost = costs.get(line[node]) ?? { self: 0, total: 0, until: 0 };
    costs.set(line[node], cost);
    cost.self += sums.self[0][node];
    if (node >= cost.until) [cost.total, cost.until] = [cost.total + sums.total[0][node], end[node]];
  }
  costs.delete(0);
  return costs;
}

/** @param {Branch} all the nodes of one function */
function showLines({ sums, frame, nodes, total }) {
  const context = 6;
  const { source, comparison } = sums.profile.header;
  const file = source?.[sums.profile.frames[frame].fileId];
  const costs = costsByLine(sums, comparison ? [] : nodes);
  const near = [...costs.keys()].flatMap((line) =>
    Array.from({ length: 2 * context + 1 }, (_, index) => line - context + index),
  );
  const shown = [...new Set(near)].filter((line) => costs.has(line) || file?.lines[line] !== undefined);
  shown.sort((a, b) => a - b);
  const figure = (/** @type {number | undefined} */ amount) => (amount ? sums.describe([amount]).short : "");
  const rows = shown.map((line, index) => {
    const cost = costs.get(line);
    const cells = [figure(cost?.self), figure(cost?.total), String(line)].map((text) => make("span", "", text));
    const gap = file && index > 0 && shown[index - 1] !== line - 1 ? "gap" : "";
    return withBar(make("li", gap, ...cells, make("code", "", file?.lines[line] ?? "")), (cost?.total ?? 0) / total[0]);
  });
  byId("lines").replaceChildren(...rows);
  byId("lines-note").textContent =
    costs.size === 0
      ? "No lines are known for it."
      : (file?.problem ?? "The page has no source text unless it is made with `prof report --embed-source`.");
  const heaviest = rows[shown.indexOf(sums.heaviestLine(nodes))];
  const panel = byId("lines-panel");
  panel.scrollTop = heaviest && file ? heaviest.offsetTop - panel.clientHeight / 2 : 0;
}

/**
 * False if the page has no instructions of that function.
 * @param {Branch} branch
 */
function showAssembly({ sums: { profile }, frame }) {
  const { name, brief } = profile.frames[frame];
  const { note = "", whole = 0, listings = [] } = profile.header.assembly ?? {};
  const listing =
    listings.find((each) => each.name === name || each.name === brief) ??
    listings.find((each) => each.functions.includes(name));
  if (!listing) return false;
  const most = listing.rows.reduce(
    (best, row, index) => ((row[2] ?? 0) > (listing.rows[best][2] ?? 0) ? index : best),
    0,
  );
  const rows = listing.rows.map(([text, address = "", self = 0, total = 0]) => {
    const cells = [self, total].map((amount) => make("span", "", amount ? percentText(amount, whole) : ""));
    const row = make("li", "", ...cells, make("span", "", address), make("code", address ? "" : "faint", text));
    return withBar(row, self / (listing.rows[most][2] || 1));
  });
  byId("lines").replaceChildren(...rows);
  byId("lines-note").textContent = listing.problem || `${note} The figures are of the whole recording.`;
  const panel = byId("lines-panel");
  panel.scrollTop = (rows[most]?.offsetTop ?? 0) - panel.clientHeight / 2;
  return true;
}

/**
 * @param {import("./sums.js").Sums} sums
 * @param {number} frame
 * @param {(frame: number) => void} onSelect
 */
export function showDetails(sums, frame, onSelect) {
  const mostShown = 100;
  const { frames, end, sameAbove } = sums.profile;
  const [levels] = sums.nodesOf([frame]);
  const nodes = levels.filter((node) => sameAbove[node] === 0);
  const down = new Branch(sums, undefined, frame, nodes);
  const up = new Branch(sums, undefined, frame, nodes, { origins: nodes, columns: sums.total });
  // The levels of a recursion are one function here, so its own cost and its callees are those of them all.
  down.nodes = levels;
  byId("selected").replaceChildren(cardOf(down));
  const callees = down.children
    .filter((callee) => callee.frame !== frame)
    .map((callee) => {
      let until = 0;
      const once = callee.nodes.sort((a, b) => a - b).filter((node) => node >= until && (until = end[node]));
      return new Branch(sums, down, callee.frame, once);
    })
    .sort((a, b) => b.total[0] - a.total[0]);
  for (const [id, branches] of Object.entries({ callers: up.children, callees })) {
    const rows = branches.slice(0, mostShown).map((branch) => {
      const { short, style } = sums.describe(branch.total);
      const other = frames[branch.frame];
      const name = make("span", "name", other.brief);
      const row = make("li", "row", swatch(frameColour(other)), name, make("span", style, short));
      row.title = other.name;
      return withAction(withBar(row, branch.total[0] / down.total[0]), () => onSelect(branch.frame));
    });
    fillList(byId(id), rows);
  }
  const hasAssembly = showAssembly(down);
  byId("lines-panel").classList.toggle("assembly", hasAssembly);
  byId("place-title").textContent = hasAssembly ? "Address" : "Line";
  if (!hasAssembly) showLines(down);
}
