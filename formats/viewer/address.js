// The page's state, which lives in the address after its "#", so that history, reloads and links keep it.

/** @typedef {Record<string, string | number | undefined>} Changes an empty or undefined value removes its key */

export class Address {
  #state = new URLSearchParams(location.hash.slice(1));
  /** @type {number | undefined} */
  #timer;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    onpopstate = () => {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      this.#state = new URLSearchParams(location.hash.slice(1));
      onChange();
    };
  }

  /** @param {string} key */
  text(key) {
    return this.#state.get(key) ?? "";
  }

  /**
   * Empty unless all of them are numbers. Anyone can edit an address.
   * @param {string} key
   */
  numbers(key) {
    const numbers = this.#state.get(key)?.split("_").map(Number) ?? [];
    return numbers.every(Number.isFinite) ? numbers : [];
  }

  /**
   * Makes a step that Back undoes.
   * @param {Changes} changes
   */
  go(changes) {
    if (this.#timer !== undefined) this.#write();
    if (this.#apply(changes)) history.pushState(null, "", `#${this.#state}`);
    this.onChange();
  }

  /**
   * Changes the current step. Browsers allow only a few writes of the address in a second, so a run of them is put off.
   * @param {Changes} changes
   */
  amend(changes) {
    if (!this.#apply(changes)) return;
    if (this.#timer === undefined) {
      this.#write();
      this.#timer = setTimeout(() => this.#write(), 250);
    }
    this.onChange();
  }

  /**
   * @param {Changes} changes
   * @returns {boolean} whether they are any
   */
  #apply(changes) {
    const before = String(this.#state);
    for (const [key, value] of Object.entries(changes)) {
      if (value === undefined || value === "") this.#state.delete(key);
      else this.#state.set(key, String(value));
    }
    return String(this.#state) !== before;
  }

  #write() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (location.hash.slice(1) !== String(this.#state)) history.replaceState(null, "", `#${this.#state}`);
  }
}

/**
 * A function that works its result out afresh only when its arguments differ from those of the last call.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...parts: Arguments) => Result} work
 * @returns {(...parts: Arguments) => Result}
 */
export function remembering(work) {
  /** @type {{parts: Arguments, result: Result} | undefined} */
  let last;
  return (...parts) => {
    if (!last || parts.some((part, index) => part !== last?.parts[index])) last = { parts, result: work(...parts) };
    return last.result;
  };
}
