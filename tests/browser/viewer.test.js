// The page, the picture and the speedscope file, in a browser.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { folder, launch, open, shell } from "./browser.js";

const hostile = "</script><img src=x onerror=alert(1)><!--]]>&amp";
const stacks = `app;main;parse;copy 40\napp;main;draw;draw;copy 20\napp;main;draw 10\napp;main;${hostile} 25
app;[incomplete];copy 5\n`;
let browser;

before(async () => {
  writeFileSync(join(folder, "a.folded"), stacks);
  shell("$PROF report a.folded -o a.html -o a.svg -o a.speedscope.json");
  browser = await launch();
});
after(() => browser.close());

/** Runs `body` on a page, which must raise no error and make no request. */
function pageTest(title, name, body, prepare = "true") {
  test(title, async () => {
    shell(prepare);
    const { page, problems } = await open(browser, name);
    await body(page);
    assert.deepEqual(problems, []);
  });
}

const words = async (page, selector) => (await page.innerText(selector)).replace(/\s+/g, " ").trim();

/** The tooltip of the box at a share of the width and a depth, where the root is 0. */
async function hover(page, share, depth) {
  const canvas = await page.locator("#canvas").boundingBox();
  await page.mouse.move(canvas.x + share * canvas.width, canvas.y + 20 * depth + 10);
  return (await page.isVisible("#tooltip")) ? words(page, "#tooltip") : "";
}

function colourAt(page, share, depth) {
  const read = (canvas, [x, y]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(x * canvas.width), -y);
    return [...copy.getImageData(0, 0, 1, 1).data];
  };
  return page.$eval("#canvas", read, [share, 20 * depth + 2]);
}

pageTest("boxes are as wide as their shares, and names stay text", "a.html", async (page) => {
  assert.equal(await hover(page, 0.39, 3), "parse Total 40.0% 40 Self 0.0% 0");
  assert.equal(await hover(page, 0.41, 3), "draw Total 30.0% 30 Self 10.0% 10");
  assert.equal(await hover(page, 0.8, 3), `${hostile} Total 25.0% 25 Self 25.0% 25`);
  assert.equal(await hover(page, 0.8, 4), "");
  assert.equal((await colourAt(page, 0.39, 3))[3], 255);
  assert.equal((await colourAt(page, 0.8, 4))[3], 0);
  assert.equal(await page.locator("img").count(), 0);
});

pageTest("a click zooms in, and a breadcrumb out", "a.html", async (page) => {
  await hover(page, 0.5, 3);
  await page.mouse.down();
  await page.mouse.up();
  assert.equal(await words(page, "#breadcrumbs"), "all › app › main › draw");
  assert.match(await hover(page, 0.05, 5), /^copy Total 20.0%/);
  assert.equal(await words(page, "#callers"), "main 30.0%");
  assert.equal(await words(page, "#callees"), "copy 20.0%");
  await page.click("#breadcrumbs button:first-child");
  assert.match(await hover(page, 0.05, 3), /^parse/);
});

pageTest("the keys move, zoom and reset", "a.html", async (page) => {
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  assert.equal(await words(page, "#breadcrumbs"), "all › app › main › draw");
  await page.keyboard.press("Backspace");
  assert.equal(await words(page, "#breadcrumbs"), "all › app › main");
  await page.keyboard.press("Escape");
  assert.equal(await words(page, "#breadcrumbs"), "all");
});

pageTest("a search counts each sample once, and fades the rest", "a.html", async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("^(draw|copy)$");
  assert.equal(await words(page, "#matched"), "75.0% matched");
  assert.ok((await colourAt(page, 0.2, 3))[3] < 100 && (await colourAt(page, 0.5, 3))[3] === 255);
  await page.fill("#search", "alert(");
  assert.equal(await words(page, "#matched"), "25.0% matched");
});

pageTest("the inverted view starts at the leaves", "a.html", async (page) => {
  await page.click("#tab-inverted");
  assert.equal(await hover(page, 0.6, 1), "copy Total 65.0% 65 Self 65.0% 65");
  assert.match(await hover(page, 0.5, 2), /^draw Total 20.0%/);
});

pageTest("the table sorts, and selects", "a.html", async (page) => {
  await page.click("#tab-table");
  assert.equal(await words(page, "#rows tr"), "65.0% 65 65.0% 65 copy");
  await page.click("#rows tr");
  assert.equal(await words(page, "#callers"), "parse 40.0% draw 20.0% [incomplete] 5.0%");
  await page.click("th:has-text('Total') button");
  assert.equal(await words(page, "#rows tr:nth-child(5)"), "10.0% 10 30.0% 30 draw");
});

pageTest("the theme changes", "a.html", async (page) => {
  const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
  assert.equal(await background(), "rgb(255, 255, 255)");
  await page.click("#theme");
  assert.equal(await background(), "rgb(20, 22, 27)");
});

pageTest(
  "a heap profile has values, processes, threads, lines and charts",
  "heap.html",
  async (page) => {
    assert.match(await words(page, "#headline"), /100.0% whole/);
    await page.selectOption("#value", { label: "inuse_space" });
    await page.selectOption("#process", { index: 1 });

    await page.click("#tab-table");
    await page.fill("#search", "^(family|leak)$");
    assert.match(await words(page, "#rows"), /^[\d.]+% 1.95 KiB .* family app allocations.cpp:\d+ .* 0.977 KiB leak/);
    await page.selectOption("#thread", { index: 2 });
    assert.match(await words(page, "#rows"), /^[\d.]+% 0.977 KiB [\d.]+% 0.977 KiB leak app [^ ]*$/);
    await page.selectOption("#process", { index: 2 });
    assert.match(await words(page, "#rows"), /^[\d.]+% 6.84 KiB .* leak/);
    await page.click("#tab-heap");
    assert.match(await page.textContent("#timeline text.peak"), /^peak: 1\d\d KiB after/);
    assert.match(await words(page, "#sizes"), /4 KiB 2 /);
  },
  "g++ -std=c++20 -O2 -g -w $W/allocations.cpp -o app; $PROF heap --interval 1 -o heap.html -- ./app family",
);

pageTest(
  "a difference shows what is new and what has gone",
  "diff.html",
  async (page) => {
    assert.match(await hover(page, 0.1, 2), /^same Total ~−1.0% 50.0% → 49.0%/);
    assert.match(await hover(page, 0.6, 2), /^new Total \+51.0%/);
    assert.match(await hover(page, 0.9, 2), /^old Total −50.0% 50.0% → 0.0%/);
    const redness = async (share) => colourAt(page, share, 2).then(([red, , blue]) => Math.round((red - blue) / 80));
    assert.deepEqual([await redness(0.1), await redness(0.6), await redness(0.9)].map(Math.sign).map(String), [
      "0",
      "1",
      "-1",
    ]);
  },
  `printf 'main;old 500\\nmain;same 500\\n' > 1; printf 'main;new 510\\nmain;same 490\\n' > 2
    $PROF diff 1 2 -o diff.html`,
);

pageTest(
  "an empty profile says so",
  "empty.html",
  async (page) => {
    assert.ok(await page.isVisible("#empty"));
    for (const key of ["ArrowDown", "Enter", "2", "3"]) await page.keyboard.press(key);
  },
  "$PROF report a.folded --focus nothing -o empty.html",
);

pageTest("the picture is well-formed, and names stay text", "a.svg", async (page) => {
  const titles = await page.$$eval("g > title", (all) => all.map((title) => title.textContent));
  assert.ok(titles.includes(`${hostile} (25, 25.0%)`));
  assert.equal(await page.locator("parsererror").count(), 0);
});

for (const name of ["a.speedscope.json", "out.folded"]) {
  test(`speedscope loads ${name}`, async () => {
    shell("$PROF report a.folded -o out.folded");
    const page = await browser.newPage();
    await page.goto(new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href);
    await page.setInputFiles("input[type=file]", join(folder, name));
    await page.getByText("Sandwich").click();
    await page.getByText("copy").waitFor();
    assert.match(await words(page, "body"), /65 \(65%\) 65 \(65%\) copy/);
  });
}
