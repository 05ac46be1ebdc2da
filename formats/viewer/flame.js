// The flame graph on its canvas: layout, drawing, the pointer and the keys.
import { byId, penFor, showTooltip, themed } from "./dom.js";
import { frameColour, isDark, trendColour } from "./paint.js";

/**
 * @typedef {import("./branches.js").Branch} Branch
 * @typedef {{branch: Branch, x: number, width: number}} Box
 */

const rowHeight = 20;
const narrowest = 0.4;

export class Flame {
  /** @type {Box[][]} By depth. */
  #rows = [];
  /** @type {Branch | undefined} */
  #hovered;
  /** @type {Branch | undefined} */
  #focused;
  /** @type {Uint8Array | undefined} By frame. */
  #matches;
  #selected = -1;
  #canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
  #scroller = byId("scroller");

  /**
   * @param {Branch} root
   * @param {object} page
   * @param {(frame: number) => void} page.select
   * @param {(branch: Branch) => void} page.zoom
   * @param {(branch: Branch) => HTMLElement} page.card
   */
  constructor(root, page) {
    this.zoomed = root;
    this.page = page;
    this.#canvas.onmousemove = this.#canvas.onmouseleave = (event) => {
      const branch = event.type === "mousemove" ? this.#branchAt(event) : undefined;
      showTooltip(branch && page.card(branch), event);
      if (branch === this.#hovered) return;
      this.#hovered = branch;
      this.#canvas.style.cursor = branch ? "pointer" : "";
      this.draw();
    };
    this.#canvas.onclick = (event) => {
      const branch = this.#branchAt(event);
      if (branch) this.#zoom(branch);
    };
    this.#scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.layOut()).observe(this.#scroller);
  }

  /**
   * @param {Branch} zoomed
   * @param {Uint8Array | undefined} matches
   * @param {number} selected the frame whose boxes are marked
   */
  show(zoomed, matches, selected) {
    this.#matches = matches;
    this.#selected = selected;
    if (zoomed === this.zoomed && this.#rows.length > 0) return this.layOut(); // It has no width while hidden.
    this.zoomed = zoomed;
    this.#hovered = this.#focused = undefined;
    this.layOut();
    this.#reveal(zoomed);
  }

  /** @param {Branch} branch */
  #zoom(branch) {
    this.page.zoom(branch);
    if (this.zoomed === branch) this.#focus(branch);
  }

  /**
   * @param {string} key
   * @returns {boolean} whether it means something here
   */
  press(key) {
    const branch = this.#focused ?? this.zoomed;
    const row = this.#rows[branch.depth] ?? [];
    const place = row.findIndex((box) => box.branch === branch);
    const below = () => this.#rows[branch.depth + 1]?.find((box) => box.branch.parent === branch)?.branch;
    /** @type {Map<string, () => void>} */
    const actions = new Map([
      ["ArrowUp", () => this.#focus(branch.parent)],
      ["ArrowDown", () => this.#focus(below())],
      ["ArrowLeft", () => this.#focus(row[place - 1]?.branch)],
      ["ArrowRight", () => this.#focus(row[place + 1]?.branch)],
      ["Enter", () => this.#zoom(branch)],
      ["Backspace", () => this.#zoom(this.zoomed.parent ?? this.zoomed)],
      ["Escape", () => this.#zoom(this.zoomed.path[0])],
    ]);
    actions.get(key)?.();
    return actions.has(key);
  }

  layOut() {
    const width = byId("extent").clientWidth;
    const { path } = this.zoomed;
    const scale = width / this.zoomed.total[0];
    this.#rows = this.zoomed.total[0] > 0 ? path.map((branch) => [{ branch, x: 0, width }]) : [];
    for (let above = this.#rows.at(-1) ?? []; above.length > 0;) {
      /** @type {Box[]} */
      const row = [];
      for (const box of above) {
        for (const branch of box.branch.children) {
          if (!(branch.total[0] * scale >= narrowest)) break;
          row.push({ branch, x: (branch.start - this.zoomed.start) * scale, width: branch.total[0] * scale });
        }
      }
      this.#rows.push((above = row));
    }
    byId("extent").style.height = `${this.#rows.length * rowHeight}px`;
    byId("empty").hidden = this.#rows.length > 0;
    this.draw();
  }

  draw() {
    const height = Math.min(this.#scroller.clientHeight, this.#rows.length * rowHeight);
    const top = this.#scroller.scrollTop;
    const pen = penFor(this.#canvas, byId("extent").clientWidth, height);
    const outlines = { own: themed("text"), selected: themed("mark") };
    const letter = pen.measureText("m").width;
    const first = Math.floor(top / rowHeight);
    for (const row of this.#rows.slice(first, first + Math.ceil(height / rowHeight) + 1)) {
      for (const box of row) this.#drawBox(pen, box, box.branch.depth * rowHeight - top, letter, outlines);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Box} box
   * @param {number} y
   * @param {number} letter its width
   * @param {{own: string, selected: string}} outlines
   */
  #drawBox(pen, { branch, x, width }, y, letter, outlines) {
    const { sums } = branch;
    const frame = sums.profile.frames[branch.frame];
    const isMatch = this.#matches?.[branch.frame] === 1;
    const isFaded = this.#matches ? !isMatch : branch.depth < this.zoomed.depth;
    const isComparison = sums.profile.header.comparison !== undefined;
    const inner = width > 3 ? width - 1 : width;
    pen.globalAlpha = isFaded ? (this.#matches ? 0.25 : 0.5) : 1;
    pen.fillStyle = isComparison
      ? trendColour(sums.trend(branch.total))
      : isMatch
        ? "hsl(312 85% 74%)"
        : frameColour(frame);
    pen.beginPath();
    pen.roundRect(x, y, inner, rowHeight - 1, inner > 6 ? 3 : 0);
    pen.fill();
    if (inner > 3 && (frame.kind === "label" || (isComparison && branch.total[2] === 0)))
      Flame.#hatch(pen, x, y, inner);
    pen.globalAlpha = 1;
    const isPointedAt = branch === this.#hovered || branch === this.#focused;
    if (isPointedAt || branch.frame === this.#selected) {
      pen.strokeStyle = isPointedAt ? outlines.own : outlines.selected;
      pen.lineWidth = branch === this.#focused || branch.frame === this.#selected ? 2 : 1;
      pen.beginPath();
      pen.roundRect(x + 1, y + 1, Math.max(inner - 2, 1), rowHeight - 3, 3);
      pen.stroke();
    }
    const room = Math.floor((inner - 8) / letter);
    if (room < 3) return;
    pen.fillStyle = !isFaded ? "#1b1712" : isDark() ? "#d5d9e0" : "#565d69";
    pen.fillText(Flame.#shortened(frame.brief, room), x + 4, y + rowHeight / 2, inner - 7);
    const { figure } = branch;
    if (room < frame.brief.length + figure.length + 3) return;
    pen.globalAlpha = 0.6;
    pen.fillText(figure, x + inner - 4 - figure.length * letter, y + rowHeight / 2);
  }

  /**
   * The end of a qualified name says more than its start.
   * @param {string} name
   * @param {number} room in letters
   */
  static #shortened(name, room) {
    if (name.length <= room) return name;
    const plain = name.replace(/^.*::(?=.)/, "");
    return plain.length <= room ? plain : `${plain.slice(0, room - 1)}\u2026`;
  }

  /**
   * Stripes the current path.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  static #hatch(pen, x, y, width) {
    pen.save();
    pen.clip();
    pen.beginPath();
    for (let start = x - rowHeight; start < x + width; start += 7) {
      pen.moveTo(start, y + rowHeight);
      pen.lineTo(start + rowHeight, y);
    }
    pen.strokeStyle = "#ffffff66";
    pen.lineWidth = 2;
    pen.stroke();
    pen.restore();
  }

  /** @param {Branch} branch */
  #reveal(branch) {
    const y = branch.depth * rowHeight;
    const scroller = this.#scroller;
    scroller.scrollTop = Math.min(
      Math.max(scroller.scrollTop, y + 3 * rowHeight - scroller.clientHeight),
      y - rowHeight,
    );
  }

  /** @param {Branch | undefined} branch */
  #focus(branch) {
    if (!branch) return;
    this.#focused = branch;
    this.#reveal(branch);
    if (branch.parent) this.page.select(branch.frame);
    this.#canvas.ariaLabel = `Flame graph, at ${branch.sums.profile.frames[branch.frame].brief}, ${branch.figure}`;
    this.draw();
  }

  /** @param {MouseEvent} event */
  #branchAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#scroller.scrollTop) / rowHeight)];
    return row?.find((box) => box.x <= offsetX && offsetX < box.x + box.width)?.branch;
  }
}
