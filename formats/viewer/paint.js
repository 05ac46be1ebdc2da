// The colours of frames.

/** For each kind of frame: the range of its hues, its saturation, and its lightness on light and on dark. */
const shades = new Map([
  ["native", [16, 46, 92, 70, 62]],
  ["inlined", [24, 48, 86, 86, 79]],
  ["jit", [92, 152, 52, 68, 58]],
  ["kernel", [228, 266, 74, 80, 74]],
  ["label", [220, 220, 10, 86, 62]],
  ["process", [212, 212, 30, 80, 68]],
]);

export function isDark() {
  return document.documentElement.classList.contains("dark");
}

/**
 * From 0 to 1.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return (Math.imul(hash, 2654435761) >>> 24) / 255;
}

/**
 * The hue follows the module and, a little, the name; so a library stands out, and a function always looks the same.
 * @param {{name: string, kind: string, module: string}} frame
 */
export function frameColour({ name, kind, module }) {
  if (name === "[incomplete]" || name === "[lost]") return `hsl(350 75% ${isDark() ? 70 : 80}%)`;
  if (name.startsWith("[waiting for a CPU]")) return `hsl(276 62% ${isDark() ? 72 : 80}%)`;
  if (name.startsWith("[waiting]") || name.startsWith("[blocked]")) return `hsl(196 62% ${isDark() ? 62 : 76}%)`;
  const [from, to, saturation, onLight, onDark] = shades.get(kind) ?? [];
  const part = kind === "jit" || kind === "kernel" ? scatter(name) : 0.55 * scatter(module) + 0.45 * scatter(name);
  return `hsl(${from + (to - from) * part} ${saturation - (isDark() ? 14 : 0)}% ${isDark() ? onDark : onLight}%)`;
}

/** @param {number} trend from -1 (gone) to 1 (new) */
export function trendColour(trend) {
  if (trend === 0) return `hsl(220 10% ${isDark() ? 66 : 89}%)`;
  return `hsl(${trend > 0 ? 6 : 212} ${62 + 22 * Math.abs(trend)}% ${(isDark() ? 80 : 87) - 21 * Math.abs(trend)}%)`;
}

/**
 * Colours with their meanings.
 * @param {Set<string>} kinds those that the profile has
 * @param {string[] | undefined} trends in a comparison, the words for more and for less
 * @returns {[string, string][]}
 */
export function legendOf(kinds, trends) {
  if (trends) {
    return ["new", trends[0], "within noise (~)", trends[1], "gone"].map((meaning, index) => [
      trendColour([1, 0.3, 0, -0.3, -1][index]),
      meaning,
    ]);
  }
  const shown = ["native", "inlined", "jit", "kernel", "label"].filter((kind) => kinds.has(kind));
  return shown.map((kind) => [
    frameColour({ name: "a", kind, module: "b" }),
    kind === "jit" ? "JIT" : kind === "label" ? "label, not code" : kind,
  ]);
}
