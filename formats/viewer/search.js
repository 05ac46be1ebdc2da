// Which frames a search finds.

/** @typedef {import("./data.js").Frame} Frame */

/**
 * Text is sought as it stands wherever that finds anything, and only then as an expression; slashes around it make it
 * one at once. Capitals make it mind the case.
 * @param {Frame[]} frames
 * @param {string} query
 * @returns {{found: Uint8Array, how: string, problem: string}} by frame
 */
export function findFrames(frames, query) {
  const [, field, rest] = /^(?:(file|module):(?!:) *)?(.*)$/s.exec(query) ?? [];
  const pattern = /^\/(.+)\/$/s.exec(rest)?.[1];
  const text = rest.replace(/\u2026$/, "");
  const mindsCase = text !== text.toLowerCase();
  const plain = (/** @type {string} */ each) => (mindsCase ? each : each.toLowerCase());
  let problem = "";
  /** @type {RegExp | undefined} */
  let expression;
  try {
    // A label that the profile lacks is not meant as a class of letters.
    if (!/^\[[\w ,]{3,}\]$/.test(text)) expression = new RegExp(pattern ?? text, mindsCase ? "" : "i");
  } catch (error) {
    problem = String(error).replace(/^.*: /s, "").toLowerCase();
  }
  /** @type {(frame: Frame) => string[]} */
  const names = (frame) => (field === "file" ? [frame.file] : field ? [frame.module] : [frame.name, frame.brief]);
  /** @type {(frame: Frame) => string[]} */
  const places = (frame) => (field ? [] : [frame.module, frame.file]);
  const has = (/** @type {string} */ each) => pattern === undefined && plain(each).includes(text);
  const isFileCalledSo = (/** @type {string} */ each) => text.includes(".") && plain(`/${each}`).endsWith(`/${text}`);
  const matches = (/** @type {string} */ each) => each !== "" && expression?.test(each) === true;
  /** @type {[string, (frame: Frame) => boolean][]} */
  const ways = [
    ["", (frame) => names(frame).some(has) || places(frame).some(isFileCalledSo)],
    ["as a pattern", (frame) => names(frame).some(matches)],
    ["by file or module", (frame) => places(frame).some(has)],
  ];
  for (const [how, test] of ways) {
    // The last frame is the root.
    const found = Uint8Array.from(frames, (frame, index) => Number(index + 1 < frames.length && test(frame)));
    if (found.includes(1)) return { found, how, problem: "" };
  }
  return { found: new Uint8Array(frames.length), how: "", problem };
}
