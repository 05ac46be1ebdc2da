// The table of functions, the callers and callees of one, and the card that describes one.
import { Branch } from "./branches.js";
import { Sums } from "./data.js";
import { byId, make, swatch, withAction, withBar } from "./dom.js";
import { frameColour } from "./paint.js";

/**
 * @typedef {import("./data.js").Amount} Amount
 * @typedef {import("./data.js").Frame} Frame
 */

/** @param {Frame} frame */
function sourceOf({ file, line }) {
  return line === 0 ? file : `${file}:${line}`;
}

/**
 * @param {Sums} sums
 * @param {Amount} amount
 */
function figuresOf(sums, amount) {
  const { main, detail, style } = sums.describe(amount);
  return [make("span", style, main), " ", make("span", "faint", detail)];
}

/**
 * @param {Sums} sums
 * @param {Branch} branch
 */
export function cardOf(sums, branch) {
  const frame = sums.profile.frames[branch.frame];
  const isCode = frame.kind !== "label" && frame.kind !== "process";
  /** @type {[string, (Node | string)[]][]} */
  const facts = [
    ["Total", figuresOf(sums, branch.total)],
    ["Self", figuresOf(sums, branch.self)],
  ];
  if (isCode && frame.module) facts.push(["Module", [frame.module + (frame.kind === "inlined" ? ", inlined" : "")]]);
  if (frame.file) facts.push(["Source", [sourceOf(frame)]]);
  if (frame.brief !== frame.name)
    facts.push(["In full", [frame.name.length > 400 ? `${frame.name.slice(0, 400)}\u2026` : frame.name]]);
  const list = facts.flatMap(([title, content]) => [make("dt", "", title), make("dd", "", ...content)]);
  return make("div", "card", make("div", "name", swatch(frameColour(frame)), frame.brief), make("dl", "", ...list));
}

/**
 * @param {Sums} sums
 * @param {number} frame
 * @param {(frame: number) => void} onSelect
 */
export function showDetails(sums, frame, onSelect) {
  const mostShown = 100;
  const { frames, frame: frameOf, end } = sums.profile;
  const nodes = sums.outermost((each) => each === frame);
  const down = new Branch(sums, undefined, frame, nodes);
  const up = new Branch(sums, undefined, frame, nodes, { origins: nodes, columns: sums.total });
  // The levels of a recursion are one function here, so its own cost and its callees are those of them all.
  const levels = [];
  for (const outer of nodes) {
    for (let node = outer; node < end[outer]; node++) {
      if (frameOf[node] === frame) levels.push(node);
    }
  }
  down.nodes = levels;
  byId("selected").replaceChildren(cardOf(sums, down));
  const callees = down.children
    .filter((callee) => callee.frame !== frame)
    .map((callee) => {
      let until = 0;
      const once = callee.nodes.sort((a, b) => a - b).filter((node) => node >= until && (until = end[node]));
      return new Branch(sums, down, callee.frame, once);
    })
    .sort((a, b) => b.total[0] - a.total[0]);
  for (const [id, branches] of Object.entries({ callers: up.children, callees })) {
    byId(id).replaceChildren(
      ...branches.slice(0, mostShown).map((branch) => {
        const { main, style } = sums.describe(branch.total);
        const { name, brief } = frames[branch.frame];
        const row = make(
          "li",
          "row",
          swatch(frameColour(frames[branch.frame])),
          make("span", "name", brief),
          make("span", style, main),
        );
        row.title = name;
        return withAction(withBar(row, branch.total[0] / down.total[0]), () => onSelect(branch.frame));
      }),
    );
  }
}

export class FunctionTable {
  static #page = 200;
  #column = "Self";
  #isReversed = false;
  #count = FunctionTable.#page;

  /** @param {(frame: number) => void} onSelect */
  constructor(onSelect) {
    this.onSelect = onSelect;
  }

  /**
   * @param {Sums} sums
   * @param {Uint8Array | undefined} matches
   * @param {number} selected
   */
  show(sums, matches, selected) {
    const again = () => this.show(sums, matches, selected);
    const { frames, header } = sums.profile;
    const { self, total } = sums.byFrame();
    /** @type {(columns: Float64Array[]) => (frame: number) => number} */
    const rankIn = (columns) => (frame) =>
      -(header.comparison ? Math.abs(columns[2][frame] - columns[1][frame]) : columns[0][frame]);
    /** @type {Record<string, (frame: number) => number | string>} */
    const keys = {
      Self: rankIn(self),
      Total: rankIn(total),
      Function: (frame) => frames[frame].brief,
      Module: (frame) => frames[frame].module,
      Source: (frame) => frames[frame].file,
    };
    const key = keys[this.#column];
    const order = [...frames.keys()].filter(
      (frame) => total[0][frame] > 0 && frames[frame].kind !== "process" && matches?.[frame] !== 0,
    );
    order.sort(
      (a, b) =>
        (key(a) < key(b) ? -1 : Number(key(a) > key(b))) * (this.#isReversed ? -1 : 1) || total[0][b] - total[0][a],
    );

    byId("columns").replaceChildren(
      make(
        "tr",
        "",
        ...Object.keys(keys).map((title, index) => {
          const cell = make(
            "th",
            index < 2 ? "number" : index > 2 ? "place" : "",
            withAction(make("button", "", title), () => {
              this.#isReversed = this.#column === title && !this.#isReversed;
              this.#column = title;
              again();
            }),
          );
          if (header.comparison && index < 2) cell.style.width = "250px";
          if (title === this.#column) cell.ariaSort = index < 2 === this.#isReversed ? "ascending" : "descending";
          return cell;
        }),
      ),
    );
    const largest = [self, total].map((columns) => order.reduce((most, id) => Math.min(most, rankIn(columns)(id)), 0));
    byId("rows").replaceChildren(
      ...order.slice(0, this.#count).map((id) => {
        const frame = frames[id];
        const figures = [self, total].map((columns, index) => {
          const amount = Sums.add(columns, [id]);
          return withBar(make("td", "number", ...figuresOf(sums, amount)), rankIn(columns)(id) / largest[index]);
        });
        const row = make(
          "tr",
          id === selected ? "chosen" : "",
          ...figures,
          make(
            "td",
            "name",
            swatch(frameColour(frame)),
            frame.brief,
            make("span", "faint", frame.kind === "inlined" ? " inlined" : ""),
          ),
          make("td", "place", frame.module),
          make("td", "place", sourceOf(frame).replace(/^.*\//, "")),
        );
        row.title = frame.name;
        return withAction(row, () => {
          document.querySelector("tr.chosen")?.classList.remove("chosen");
          row.classList.add("chosen");
          this.onSelect((selected = id));
        });
      }),
    );
    const more = byId("more");
    more.hidden = order.length <= this.#count;
    more.textContent = `Show more (${order.length - this.#count} left)`;
    more.onclick = () => {
      this.#count += 5 * FunctionTable.#page;
      again();
    };
  }
}
