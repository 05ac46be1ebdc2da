// The table of functions.
import { figuresOf, sourceOf } from "./details.js";
import { byId, fillList, make, swatch, withAction, withBar } from "./dom.js";
import { frameColour } from "./paint.js";
import { Sums } from "./sums.js";

const columnTitles = ["Self", "Total", "Function", "Module", "Source"];

export class FunctionTable {
  static #page = 200;
  #count = FunctionTable.#page;
  /** @type {Map<number, HTMLElement>} By frame. */
  #rows = new Map();
  #selected = -1;

  /**
   * A sort is a column's title, with "-" before it to reverse it.
   * @param {(frame: number) => void} onSelect
   * @param {(sort: string) => void} onSort
   */
  constructor(onSelect, onSort) {
    this.onSelect = onSelect;
    this.sort = "Self";
    this.headings = columnTitles.map((title, index) => {
      const cell = make("th", index < 2 ? "number" : index > 2 ? "place" : "", title);
      return withAction(cell, () => onSort(this.sort === title ? `-${title}` : title));
    });
    fillList(byId("columns"), this.headings);
  }

  /** @param {number} frame */
  mark(frame) {
    this.#rows.get(this.#selected)?.classList.remove("chosen");
    this.#rows.get((this.#selected = frame))?.classList.add("chosen");
  }

  /**
   * @param {Sums} sums
   * @param {Uint8Array | undefined} matches
   * @param {string} sort
   * @param {string[] | undefined} trends in a comparison, the words for more and for less
   */
  show(sums, matches, sort, trends) {
    const { frames } = sums.profile;
    const { self, total } = sums.byFrame;
    const isReversed = sort.startsWith("-");
    const column = Math.max(columnTitles.indexOf(sort.slice(Number(isReversed))), 0);
    this.sort = sort || "Self";
    this.headings.forEach((cell, index) => {
      cell.ariaSort = index !== column ? null : index < 2 === isReversed ? "ascending" : "descending";
    });
    /** @type {(columns: Float64Array[]) => (frame: number) => number} */
    const rankIn = (columns) => (frame) =>
      -(trends ? Math.abs(columns[2][frame] - columns[1][frame]) : columns[0][frame]);
    /** @type {((frame: number) => number | string)[]} */
    const keys = [
      rankIn(self),
      rankIn(total),
      (frame) => frames[frame].brief,
      (frame) => frames[frame].module,
      (frame) => frames[frame].file,
    ];
    const key = keys[column];
    const order = [...frames.keys()].filter(
      (frame) => total[0][frame] > 0 && frames[frame].kind !== "process" && matches?.[frame] !== 0,
    );
    order.sort(
      (a, b) => (key(a) < key(b) ? -1 : Number(key(a) > key(b))) * (isReversed ? -1 : 1) || total[0][b] - total[0][a],
    );
    const signOf = (/** @type {number} */ frame) =>
      Math.sign(sums.trend(Sums.add(column === 1 ? total : self, [frame])));
    const groups = trends ? [1, -1, 0].map((sign) => order.filter((frame) => signOf(frame) === sign)) : [order];
    const shown = groups.map((group) => group.slice(0, this.#count / (trends ? 2 : 1)));
    const largest = [self, total].map((columns) => order.reduce((most, id) => Math.min(most, rankIn(columns)(id)), 0));
    const all = shown.flat();
    const lines = sums.nodesOf(all.map((id) => (frames[id].file ? id : -1))).map((nodes) => sums.heaviestLine(nodes));
    this.#rows = new Map(
      all.map((id, place) => {
        const figures = [self, total].map((columns, index) => {
          const cell = make("td", "number", ...figuresOf(sums, Sums.add(columns, [id])));
          return withBar(cell, rankIn(columns)(id) / largest[index]);
        });
        return [id, withAction(FunctionTable.#rowOf(frames[id], figures, lines[place]), () => this.onSelect(id))];
      }),
    );
    const items = shown.flatMap((group, index) => {
      const heading = make("td", "group", [...(trends ?? []), "within noise, or the same"][index]);
      heading.setAttribute("colspan", "3");
      const rows = group.flatMap((id) => this.#rows.get(id) ?? []);
      return trends && group.length > 0 ? [make("tr", "", heading), ...rows] : rows;
    });
    fillList(byId("rows"), items, { current: this.#rows.get(this.#selected), clicksOnMove: true });
    this.mark(this.#selected);
    const more = byId("more");
    more.hidden = order.length <= all.length;
    more.textContent = `Show more (${order.length - all.length} left)`;
    more.onclick = () => {
      this.#count += 5 * FunctionTable.#page;
      this.show(sums, matches, sort, trends);
      this.#rows.get(all.at(-1) ?? -1)?.focus();
    };
  }

  /**
   * @param {import("./data.js").Frame} frame
   * @param {HTMLElement[]} figures
   * @param {number} line
   */
  static #rowOf(frame, figures, line) {
    const inlined = make("span", "faint", frame.kind === "inlined" ? " inlined" : "");
    const name = make("td", "name", swatch(frameColour(frame)), frame.brief, inlined);
    const places = [frame.module, sourceOf(frame, line).replace(/^.*\//, "")].map((text) => make("td", "place", text));
    const row = make("tr", "", ...figures, name, ...places);
    row.title = frame.name;
    return row;
  }
}
