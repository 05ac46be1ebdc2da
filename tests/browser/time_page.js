// Usage: node time_page.js FILE. Prints how long the page takes to draw, and to draw the other two views.
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { folder, launch, open } from "./browser.js";

copyFileSync(process.argv[2], join(folder, "page.html"));
const browser = await launch();
const { page, problems } = await open(browser, "page.html");
const times = await page.evaluate(async () => {
  const drawn = () => new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())));
  const moments = [0, await drawn()];
  for (const tab of ["tab-inverted", "tab-table"]) {
    document.getElementById(tab).click();
    moments.push(await drawn());
  }
  return moments.slice(1).map((moment, index) => ((moment - moments[index]) / 1000).toFixed(2));
});
console.log(`the page draws in ${times[0]} s; inverted ${times[1]} s, table ${times[2]} s`, ...problems);
await browser.close();
