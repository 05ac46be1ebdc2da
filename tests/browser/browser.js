// Real Chromium and Firefox, and a folder in which to make pages with the prof named by $PROF.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import puppeteer from "puppeteer-core";

export const folder = mkdtempSync(join(tmpdir(), "prof-test-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** Runs a shell command in the folder. The workloads' sources are in $W. */
export function shell(command) {
  const env = { ...process.env, W: new URL("../workloads", import.meta.url).pathname };
  return execSync(command, { cwd: folder, env, encoding: "utf8", stdio: "pipe" }).trim();
}

/** The one that $PROF_BROWSER names, or else Chromium. */
export function launch() {
  if (process.env.PROF_BROWSER === "firefox") {
    const executablePath = shell("command -v firefox-esr || command -v firefox");
    const extraPrefsFirefox = { "network.dns.disabled": true, "ui.systemUsesDarkTheme": 0 };
    return puppeteer.launch({ browser: "firefox", executablePath, extraPrefsFirefox, timeout: 120_000 });
  }
  const args = [
    "--no-sandbox",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
  ];
  const executablePath = shell("command -v chromium || command -v chromium-browser");
  return puppeteer.launch({ executablePath, args, timeout: 120_000 });
}

/** `problems` gets every error, dialog, and request besides the page's own. */
export async function open(browser, name) {
  const page = await browser.newPage();
  await page.setViewport({ width: 1232, height: 800 });
  const address = `file://${join(folder, name)}`;
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
  await page.goto(address);
  return { page, problems };
}

/** Runs `body` on a page, which must raise no error and make no request. `prepare` is a shell command. */
export function pageTest(browser, title, name, body, prepare = "true") {
  test(title, async () => {
    shell(prepare);
    const { page, problems } = await open(browser, name);
    await body(page);
    assert.deepEqual(problems, []);
    await page.close();
  });
}

export const words = (page, selector) => page.$eval(selector, (found) => found.innerText.replace(/\s+/g, " ").trim());
export const isShown = (page, selector) => page.$eval(selector, (found) => found.checkVisibility());
export const boxOf = (page, selector) => page.$eval(selector, (found) => found.getBoundingClientRect().toJSON());

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export function search(page, text) {
  const enter = (box, value) => Object.assign(box, { value }).dispatchEvent(new Event("input"));
  return page.$eval("#search", enter, text);
}

/** Picks the first option whose text has `text`. */
export async function pick(page, selector, text) {
  const find = (menu, wanted) => [...menu.options].find((option) => option.text.includes(wanted)).value;
  await page.select(selector, await page.$eval(selector, find, text));
}

/** Goes back or forth in the history. */
export function step(page, by) {
  const move = (steps) => new Promise((done) => (addEventListener("popstate", () => done()), history.go(steps)));
  return page.evaluate(move, by);
}

/** The tooltip of the box at a share of the width and a depth, where the root is 0. */
export async function hover(page, share, depth) {
  const canvas = await boxOf(page, "#canvas");
  await page.mouse.move(Math.round(canvas.x + share * canvas.width), Math.round(canvas.y + 20 * depth + 10));
  return (await isShown(page, "#tooltip")) ? words(page, "#tooltip") : "";
}

export async function clickBox(page, share, depth) {
  await hover(page, share, depth);
  await page.mouse.down();
  await page.mouse.up();
}

/** Red, green, blue and alpha, at a share of a canvas's width. */
export function colourAt(page, selector, share, y) {
  const read = (canvas, across, down) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(across * canvas.width), -down);
    return [...copy.getImageData(0, 0, 1, 1).data];
  };
  return page.$eval(selector, read, share, y);
}
