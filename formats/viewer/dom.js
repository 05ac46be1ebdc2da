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
 * Makes it answer to a click, and to Enter.
 * @param {HTMLElement} element
 * @param {() => void} action
 */
export function withAction(element, action) {
  element.tabIndex = 0;
  element.onclick = action;
  element.onkeydown = (event) => {
    if (event.key === "Enter" && element.tagName !== "BUTTON") action();
  };
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("i", "swatch");
  element.style.background = colour;
  return element;
}
