// The graphs, the table and the panel: what they show, their keys, their address, and small screens.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { boxOf, clickBox, colourAt, folder, hover, isShown, pageTest, press } from "./browser.js";
import { search, shell, step, words } from "./browser.js";

const hostile = "</script><img src=x onerror=alert(1)><!--]]>&amp";
const stacks = `app;main;parse;copy 40\napp;main;draw;draw;copy 20\napp;main;draw 10\napp;main;${hostile} 25
app;[incomplete];copy 5\n`;
const awkward = `app;std::map<int, long>::operator[] 10\napp;[unsampled] 20\napp;a.b 30\napp;axb;operator() 40\n`;

export function testViews(browser) {
  writeFileSync(join(folder, "a.folded"), stacks);
  writeFileSync(join(folder, "awkward.folded"), awkward);
  shell("$PROF report a.folded -o a.html -o a.svg && $PROF report awkward.folded -o awkward.html");
  const check = (title, body) => pageTest(browser, title, "a.html", body);
  const boxColour = (page, share, depth) => colourAt(page, "#canvas", share, 20 * depth + 3);
  const focused = (page) => page.evaluate(() => document.activeElement.innerText.replace(/\s+/g, " ").trim());

  check("boxes are as wide as their shares, and names stay text", async (page) => {
    assert.equal(await hover(page, 0.39, 3), "parse Total 40.0% 40 Self 0.0% 0");
    assert.equal(await hover(page, 0.41, 3), "draw Total 30.0% 30 Self 10.0% 10");
    assert.equal(await hover(page, 0.8, 3), `${hostile} Total 25.0% 25 Self 25.0% 25`);
    assert.equal(await hover(page, 0.8, 4), "");
    assert.equal((await boxColour(page, 0.39, 3))[3], 255);
    assert.equal((await boxColour(page, 0.8, 4))[3], 0);
    assert.equal(await page.$("img"), null);
  });

  check("a click zooms in, and a breadcrumb out", async (page) => {
    await clickBox(page, 0.5, 3);
    assert.equal(await words(page, "#breadcrumbs"), "all › app › main › draw");
    assert.match(await hover(page, 0.05, 5), /^copy Total 20.0%/);
    assert.equal(await words(page, "#callers"), "main 30.0%");
    assert.equal(await words(page, "#callees"), "copy 20.0%");
    await page.click("#breadcrumbs button:first-child");
    assert.match(await hover(page, 0.05, 3), /^parse/);
  });

  check("the keys move, zoom and reset", async (page) => {
    await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    assert.equal(await words(page, "#breadcrumbs"), "all › app › main › draw");
    await press(page, "Backspace");
    assert.equal(await words(page, "#breadcrumbs"), "all › app › main");
    await press(page, "Escape");
    assert.equal(await words(page, "#breadcrumbs"), "all");
  });

  check("history and a reload keep the state, and a zoom outlasts a change of view", async (page) => {
    const state = async () => [
      await words(page, "#tabs [aria-selected=true]"),
      await words(page, "#breadcrumbs"),
      await page.$eval("#search", (box) => box.value),
    ];
    await press(page, "/", "c", "o", "p", "Enter");
    await clickBox(page, 0.5, 3);
    await page.click("#tab-inverted");
    assert.equal(await hover(page, 0.3, 1), "copy Total 20.0% 20 Self 20.0% 20");
    await page.reload();
    assert.deepEqual(await state(), ["Inverted", "all › app › main › draw", "cop"]);
    await step(page, -1);
    assert.deepEqual(await state(), ["Flame graph", "all › app › main › draw", "cop"]);
    await step(page, -1);
    assert.deepEqual(await state(), ["Flame graph", "all", "cop"]);
    await step(page, -1);
    assert.deepEqual(await state(), ["Flame graph", "all", ""]);
    await step(page, 3);
    assert.equal((await state())[0], "Inverted");
  });

  pageTest(
    browser,
    "a wrong address is harmless",
    "a.html#view=x&zoom=9_x&select=1e9&range=5_9&sort=y",
    async (page) => {
      assert.match(await hover(page, 0.39, 3), /^parse/);
    },
  );

  check("a search counts each sample once, and fades the rest", async (page) => {
    await search(page, "^(draw|copy)$");
    assert.equal(await words(page, "#matched"), "75.0% matched as a pattern");
    assert.ok((await boxColour(page, 0.2, 3))[3] < 100 && (await boxColour(page, 0.5, 3))[3] === 255);
  });

  pageTest(browser, "a name is found as it is shown, and a bad pattern is explained", "awkward.html", async (page) => {
    for (const [text, result] of [
      ["std::map::operator[]", /^10.0% matched$/],
      ["map<int, long>", /^10.0% matched$/],
      ["[unsampled]", /^20.0% matched$/],
      ["[incomplete]", /^no match$/],
      ["a.b", /^30.0% matched$/],
      ["/^a.b/", /^70.0% matched as a pattern$/],
      ["operator()", /^40.0% matched$/],
      ["(draw", /^no match, and no pattern: unterminated \w+$/],
    ]) {
      await search(page, text);
      assert.match(await words(page, "#matched"), result, text);
    }
  });

  check("the inverted view starts at the leaves", async (page) => {
    await page.click("#tab-inverted");
    assert.equal(await hover(page, 0.6, 1), "copy Total 65.0% 65 Self 65.0% 65");
    assert.match(await hover(page, 0.5, 2), /^draw Total 20.0%/);
  });

  check("the table sorts, and what it selects is marked in the graph", async (page) => {
    const edges = () => Promise.all([colourAt(page, "#canvas", 0.2, 81), colourAt(page, "#canvas", 0.2, 61)]);
    const isBlue = ([red, , blue]) => blue > red;
    assert.deepEqual((await edges()).map(isBlue), [false, false]);
    await page.click("#tab-table");
    assert.equal(await words(page, "#rows tr"), "65.0% 65 65.0% 65 copy");
    await page.click("#rows tr");
    assert.equal(await words(page, "#callers"), "parse 40.0% draw 20.0% [incomplete] 5.0%");
    await page.click("th:nth-child(2)");
    assert.equal(await words(page, "#rows tr:nth-child(5)"), "10.0% 10 30.0% 30 draw");
    await page.click("#tab-flame");
    assert.deepEqual((await edges()).map(isBlue), [true, false]);
  });

  check("arrows move between rows, the callers are one Tab away, and the focus stays in sight", async (page) => {
    await press(page, "3", "ArrowDown", "ArrowDown");
    assert.equal(await focused(page), "10.0% 10 30.0% 30 draw");
    assert.match(await words(page, "#selected"), /^draw/);
    assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
    await press(page, "Tab");
    assert.equal(await focused(page), "main 30.0%");
    await press(page, "Enter");
    assert.equal(await focused(page), "app 95.0%");
    await press(page, "1");
    assert.equal(await page.evaluate(() => document.activeElement.id), "canvas");
  });

  check("a small screen has the names, the callers and the lines", async (page) => {
    await page.click("#tab-table");
    for (const [width, height] of [
      [400, 800],
      [640, 800],
      [1000, 500],
    ]) {
      await page.setViewport({ width, height });
      assert.ok((await boxOf(page, "#rows .name")).width > 150, `${width}`);
      for (const part of ["#callers", "#selected", "#lines-panel"])
        assert.ok((await boxOf(page, part)).height > 10, part);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
  });

  check("the theme changes", async (page) => {
    const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    assert.equal(await background(), "rgb(255, 255, 255)");
    await page.click("#theme");
    assert.equal(await background(), "rgb(20, 22, 27)");
  });

  const checkEmpty = async (page) => {
    assert.ok(await isShown(page, "#empty"));
    await press(page, "ArrowDown", "Enter", "2", "3", "4");
  };
  const makeEmpty = "$PROF record -q --focus nothing -o empty.html -- true";
  pageTest(browser, "an empty profile says so", "empty.html", checkEmpty, makeEmpty);

  pageTest(browser, "the picture is well-formed, and names stay text", "a.svg", async (page) => {
    const titles = await page.$$eval("g > title", (all) => all.map((title) => title.textContent));
    assert.ok(titles.includes(`${hostile} (25, 25.0%)`));
    assert.equal(await page.$("parsererror"), null);
  });
}
