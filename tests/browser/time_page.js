// Usage: node time_page.js FILE. Prints how long the page takes to draw, to choose a range, and to draw other views.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { folder, launch, open } from "./browser.js";

copyFileSync(process.argv[2], join(folder, "page.html"));
const browser = await launch();
const { page, problems } = await open(browser, "page.html");
const text = await page.evaluate(async () => {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
  const timed = async (action) => {
    const start = await drawn();
    action();
    return Math.round((await drawn()) - start);
  };
  const parts = [`the page draws in ${((await drawn()) / 1000).toFixed(2)} s`];
  const { time } = JSON.parse(document.getElementById("header").textContent);
  const ranges = [];
  for (let tenth = 0; time && tenth < 9; tenth++) {
    const hash = `#range=${Math.round((time.end * tenth) / 2e4)}_${Math.round((time.end * (tenth + 1)) / 1e4)}`;
    ranges.push(await timed(() => (history.pushState(null, "", hash), dispatchEvent(new PopStateEvent("popstate")))));
  }
  ranges.sort((a, b) => a - b);
  if (time) parts.push(`a range in ${ranges[4]} ms (at most ${ranges[8]})`);
  for (const view of ["inverted", "table", ...(time ? ["chart"] : [])])
    parts.push(`${view} ${await timed(() => document.getElementById(`tab-${view}`).click())} ms`);
  return parts.join("; ");
});
console.log(text, ...problems);
await browser.close();
