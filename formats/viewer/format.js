// Numbers as text for people.

/** @param {number} bytes */
export function bytesText(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; Math.abs(bytes) >= 999.5; unit++) bytes /= 1024;
  return `${Number(bytes.toPrecision(3))} ${units[unit]}`;
}

/** @param {number} nanoseconds */
export function timeText(nanoseconds) {
  if (nanoseconds !== 0 && Math.abs(nanoseconds) < 1e6) return `${Number((nanoseconds / 1e3).toPrecision(3))} \u00b5s`;
  const isLong = Math.abs(nanoseconds) >= 1e9;
  return `${Number((nanoseconds / (isLong ? 1e9 : 1e6)).toFixed(isLong ? 2 : 1))} ${isLong ? "s" : "ms"}`;
}

/**
 * A place on the time axis, with enough digits to tell it from one that is `step` away.
 * @param {number} nanoseconds
 * @param {number} step
 */
export function momentText(nanoseconds, step) {
  const digits = Math.max(0, Math.min(Math.ceil(9 - Math.log10(step) - 1e-9), 6));
  return `${(nanoseconds / 1e9).toFixed(digits)} s`;
}

/** @param {{from: number, to: number}} range */
export function rangeText({ from, to }) {
  const step = (to - from) / 100;
  return `${momentText(from, step)} to ${momentText(to, step)}`;
}

/**
 * A value in plain words.
 * @param {string} name
 * @param {string} moment of a heap profile's live values
 */
export function valueText(name, moment = "at the end") {
  const words = new Map([
    ["samples", "Samples"],
    ["cpu", "CPU time"],
    ["wall", "Elapsed time"],
    ["wakers", "Waits, at their wakers"],
    ["alloc_space", "Allocated in all"],
    ["alloc_objects", "Objects allocated"],
    ["temporary_objects", "Objects freed at once"],
    ["peak_space", "Live at the peak"],
    ["inuse_space", moment === "at exit" ? "Leaked: live at exit" : `Live ${moment}`],
    ["inuse_objects", `Objects live ${moment}`],
  ]);
  return words.get(name) ?? name;
}

const counts = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

/**
 * @param {number} amount
 * @param {string} unit
 */
export function amountText(amount, unit) {
  if (unit === "bytes") return bytesText(amount);
  if (unit === "nanoseconds") return timeText(amount);
  if (unit === "microseconds") return timeText(amount * 1e3);
  return counts.format(unit === "millionths" ? amount / 1e6 : amount);
}

/**
 * It is 0.0% or 100.0% only if it is exactly that.
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
  const share = whole === 0 ? 0 : (100 * part) / whole;
  if (share > 0 && share < 0.05) return "<0.1%";
  return `${(share < 100 - 1e-9 ? Math.min(share, 99.9) : share).toFixed(1)}%`;
}
