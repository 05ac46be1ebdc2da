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
  const isLong = Math.abs(nanoseconds) >= 1e9;
  return `${Number((nanoseconds / (isLong ? 1e9 : 1e6)).toFixed(isLong ? 2 : 1))} ${isLong ? "s" : "ms"}`;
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
