// What prof writes for speedscope and for the Firefox Profiler, as those load it.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { folder, shell, words } from "./browser.js";

const inModules = (path) => new URL(`node_modules/${path}`, import.meta.url);

/** It uses the files of the other tests. */
export function testOtherViewers(browser) {
  if (process.env.PROF_BROWSER === "firefox") return;
  for (const [input, name, expected] of [
    ["a.folded", "a.speedscope.json", /65 \(65%\) 65 \(65%\) copy/],
    ["a.folded", "out.folded", /65 \(65%\) 65 \(65%\) copy/],
    ["script", "times.speedscope.json", /worker \(7\) of worker \(1\/2001\).* 750.00ms \(75%\) first/],
  ]) {
    test(`speedscope loads ${name}`, async () => {
      shell(`$PROF report ${input} -o ${name}`);
      const page = await browser.newPage();
      await page.goto(inModules("speedscope/dist/release/index.html").href);
      await (await page.waitForSelector("input[type=file]")).uploadFile(join(folder, name));
      await page.locator("::-p-text(Sandwich)").click();
      await page.waitForSelector("::-p-text(Symbol Name)");
      assert.match(await words(page, "body"), expected);
      await page.close();
    });
  }

  const node = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "prof-dev/runtimes/node24/bin/node");
  test("the Firefox Profiler loads threads, times, lines, categories and spans", { skip: !existsSync(node) }, () => {
    const cli = (command) =>
      shell(`PROFILER_CLI_SESSION_DIR=$PWD/sessions ${node} ${inModules(".bin/profiler-cli").pathname} ${command}`);
    shell("$PROF report spike.pb.gz -o spike.firefox.json.gz && $PROF report heap.pb.gz -o heap.firefox.json.gz");
    const { threads } = JSON.parse(gunzipSync(readFileSync(join(folder, "spike.firefox.json.gz"))));
    const { frameTable, funcTable, stringArray, samples } = threads.find(({ name }) => name === "handler");
    const lines = frameTable.line.filter(
      (_, frame) => stringArray[funcTable.name[frameTable.func[frame]]] === "handle",
    );
    assert.ok(lines.includes(Number(shell("grep -n -m1 mutex_lock $W/spike.c | cut -d: -f1"))), `${lines}`);
    assert.ok(samples.time.at(-1) > 500 && samples.time.every((time, at) => time >= (samples.time[at - 1] ?? 0)));
    try {
      cli("load spike.firefox.json.gz");
      const handle = /(t-\d+): handler/.exec(cli("profile info --all"))[1];
      cli(`thread select ${handle}`);
      assert.match(cli("thread samples"), /Blocked/);
      cli(`thread select t-${threads.findIndex(({ markers }) => markers.length > 0)}`);
      assert.match(cli("thread markers"), /GET \/slow/);
      cli("load heap.firefox.json.gz");
      assert.match(cli("thread samples"), /work/);
    } finally {
      cli("stop --all");
    }
  });
}
