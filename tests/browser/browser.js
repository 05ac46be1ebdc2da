// Real Chromium, and a folder in which to make pages with the prof named by $PROF.
import { execSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";

export const folder = mkdtempSync(join(tmpdir(), "prof-test-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** Runs a shell command in the folder. The workloads' sources are in $W. */
export function shell(command) {
  const env = { ...process.env, W: new URL("../workloads", import.meta.url).pathname };
  return execSync(command, { cwd: folder, env, encoding: "utf8", stdio: "pipe" }).trim();
}

export function launch() {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  const executablePath = shell("command -v chromium || command -v chromium-browser");
  return chromium.launch({ executablePath, args, chromiumSandbox: false });
}

/** `problems` gets every error, dialog, and request besides the page's own. */
export async function open(browser, name, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1232, height: 800 }, ...options });
  const address = `file://${join(folder, name)}`;
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()));
  page.on("request", (request) => request.url() === address || problems.push(request.url()));
  await page.goto(address);
  return { page, problems };
}
