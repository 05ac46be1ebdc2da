// Making elements. Names from the profile only ever become text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} classes
 * @param {(Node | string)[]} children
 */
export function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {number} share from 0 to 1
 */
export function withBar(element, share) {
  element.classList.add("bar");
  element.style.setProperty("--share", `${100 * Math.min(Math.abs(share) || 0, 1)}%`);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {() => void} action
 */
export function withAction(element, action) {
  element.onclick = action;
  return element;
}

/**
 * Replaces the content of a list. The whole list is one stop for Tab, the arrows move within it, Enter clicks, and if
 * it had the focus it keeps it.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} items those with no action are passed over
 * @param {{current?: HTMLElement, clicksOnMove?: boolean}} options
 */
export function fillList(list, items, { current, clicksOnMove } = {}) {
  const hadFocus = list.contains(document.activeElement);
  const stops = items.filter((item) => item.onclick);
  const start = current ?? stops[0] ?? list;
  for (const item of [list, ...stops]) item.tabIndex = item === start && item !== list ? 0 : -1;
  list.replaceChildren(...items);
  list.onkeydown = (event) => {
    const from = stops.findIndex((item) => item === event.target);
    const steps = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, PageUp: -10, PageDown: 10 };
    const step = Object.entries({ ...steps, Home: -Infinity, End: Infinity }).find(([key]) => key === event.key)?.[1];
    if (from < 0 || event.altKey || (step === undefined && event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    const next = stops[Math.max(0, Math.min(from + (step ?? 0), stops.length - 1))];
    for (const item of stops) item.tabIndex = item === next ? 0 : -1;
    next.focus();
    if (clicksOnMove || step === undefined) next.click();
  };
  if (hadFocus) start.focus();
}

/**
 * Shows `content` beside the pointer, or with none hides the tooltip.
 * @param {HTMLElement | undefined} content
 * @param {{clientX: number, clientY: number}} pointer
 */
export function showTooltip(content, { clientX, clientY } = { clientX: 0, clientY: 0 }) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !content;
  if (!content) return;
  tooltip.replaceChildren(content);
  tooltip.style.left = "0";
  const isLow = clientY + tooltip.offsetHeight + 24 > innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${isLow ? clientY - tooltip.offsetHeight - 12 : clientY + 18}px`;
}

/**
 * Clears a canvas, and gives it that size in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function penFor(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${themed("mono")}`;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * One of the style sheet's variables.
 * @param {string} name
 */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("i", "swatch");
  element.style.background = colour;
  return element;
}
