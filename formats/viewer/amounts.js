// How much each sample counts for, in one value and one part of the time.

/**
 * @typedef {import("./data.js").Profile} Profile
 * @typedef {{from: number, to: number}} Range
 */

/**
 * A wait counts for as much of it as lies in the range, as with --from and --to.
 * @param {Profile} profile
 * @param {number} value
 * @param {Range | undefined} range
 */
export function amountsIn(profile, value, range) {
  const all = profile.values[value].map((amount) => Math.max(amount, 0));
  if (!range) return all;
  const { entries } = profile;
  const { time, weight, sample } = entries;
  const isCount = profile.header.values[value].name === "samples";
  const [parts, wholes] = isCount ? [entries.count, entries.counts] : [weight, entries.weights];
  const inside = new Float64Array(all.length);
  for (const track of profile.tracks) {
    for (let entry = entries.firstFrom(track, range.from); entry < track.end; entry++) {
      const share = entries.isWait(entry)
        ? (Math.min(time[entry], range.to) - Math.max(time[entry] - weight[entry], range.from)) / weight[entry]
        : Number(time[entry] < range.to);
      if (share > 0) inside[sample[entry]] += share * parts[entry];
    }
  }
  return all.map((amount, index) => (amount * inside[index]) / wholes[index] || 0);
}

/**
 * The four parts of an Amount in a comparison. By share, what was before is scaled to the total that came after.
 * @param {Profile} profile
 * @param {boolean} isAbsolute
 */
export function comparedAmounts({ header, values }, isAbsolute) {
  const fine = header.comparison?.fine ?? 1;
  const [before, after, deviation] = values.map((column) => column.map((amount) => amount / fine));
  const [was, is] = [before, after].map(sumOf);
  const scale = isAbsolute || was === 0 || is === 0 ? 1 : is / was;
  const columns = [
    before.map((amount, sample) => Math.abs(after[sample] - scale * amount)),
    before.map((amount) => scale * amount),
    after,
    deviation.map((amount, sample) => (before[sample] === 0 ? amount : scale * amount) ** 2),
  ];
  return { columns, scale, was, is };
}

/** @param {Float64Array} amounts */
export function sumOf(amounts) {
  let sum = 0;
  for (let index = 0; index < amounts.length; index++) sum += amounts[index];
  return sum;
}

/**
 * The sums of `amounts` by a key, the largest first, each with its largest sample. The key 0 is left out.
 * @param {Float64Array} amounts by sample
 * @param {(sample: number) => number} keyOf
 */
export function ranked(amounts, keyOf) {
  /** @type {Map<number, {key: number, amount: number, sample: number}>} */
  const groups = new Map();
  amounts.forEach((amount, sample) => {
    const key = amount > 0 ? keyOf(sample) : 0;
    if (key === 0) return;
    const group = groups.get(key) ?? { key, amount: 0, sample };
    group.amount += amount;
    if (amount > amounts[group.sample]) group.sample = sample;
    groups.set(key, group);
  });
  return [...groups.values()].sort((a, b) => b.amount - a.amount);
}
