// The timeline, the flame chart, spans and waits.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { boxOf, colourAt, folder, hover, pageTest, pick, press, search, shell, step, words } from "./browser.js";

/** As `perf script` prints it: one thread does one thing and then another, and 2,000 others have a sample each. */
function script() {
  const sample = (tid, time, leaf) =>
    `worker 7/${tid} ${(100 + time).toFixed(6)}: 1000000 cpu-clock:\n\t10 ${leaf}+0x1 (/app)\n\t20 main+0x1 (/app)\n\n`;
  const busy = Array.from({ length: 1000 }, (_, index) => sample(7, index / 1000, index < 750 ? "first" : "second"));
  const idle = Array.from({ length: 2000 }, (_, index) => sample(8 + index, 0.5, "nap"));
  return busy.concat(idle).join("");
}

const laneLeft = 210;

async function drag(page, from, to) {
  const { x, y, width } = await boxOf(page, "#lanes");
  const at = (share) => Math.round(x + laneLeft + share * (width - laneLeft));
  await page.mouse.move(at(from), Math.round(y + 25));
  await page.mouse.down();
  await page.mouse.move(at(to), Math.round(y + 25), { steps: 3 });
  await page.mouse.up();
}

export function testTimes(browser) {
  writeFileSync(join(folder, "script"), script());
  shell(`$PROF report script -o times.html; gcc -O2 -g -pthread $W/spike.c -o spike
    $PROF record -q --wall -o spike.pb.gz -o spike.html -- sh -c 'exec ./spike'`);
  const hasWakers = shell("$PROF doctor").includes("ok   wakers");

  pageTest(browser, "dragging a range filters the views, and Back undoes it", "times.html#view=table", async (page) => {
    assert.match(await words(page, "#rows tr"), /^66.7% 2,000 .* nap/);
    await drag(page, 0.6, 0.8);
    assert.match(await words(page, "#rows"), /^7[45].\d% 1(49|50|51) .* first app 2[45].\d% (49|50|51) .* second/);
    assert.match(
      await words(page, "#headline"),
      /^Samples: (199|200|201), from 0.(59|60)\d s to 0.(79|80)\d s, 6.\d% of all/,
    );
    assert.match(await words(page, "#selected"), /^first/);
    await step(page, -1);
    assert.match(await words(page, "#selected"), /^nap/);
  });

  pageTest(browser, "idle threads fold away, and the keys reach them", "times.html", async (page) => {
    assert.equal((await boxOf(page, "#lanes-extent")).height, 3 * 18);
    await press(page, "l", "ArrowDown", "ArrowDown", "Enter");
    assert.equal((await boxOf(page, "#lanes-extent")).height, 2003 * 18);
    assert.ok((await boxOf(page, "#lanes")).height < 200);
    await press(page, "ArrowDown", "Enter");
    assert.match(await words(page, "#headline"), /^Samples: 1, in thread worker \(8\)/);
    await press(page, "Enter", "ArrowRight", "ArrowRight");
    assert.match(await words(page, "#range-text"), /^0.0\d+ s to 0.(099|100)\d* s/);
  });

  pageTest(browser, "the flame chart is in the order of time", "times.html#view=chart", async (page) => {
    assert.match(await hover(page, 0.1, 3), /^first For 7[45]\d/);
    assert.match(await hover(page, 0.9, 3), /^second For 2[45]\d/);
    await drag(page, 0.7, 0.8);
    assert.match(await hover(page, 0.6, 3), /^second For (49|50)/);
  });

  pageTest(browser, "a spike is found by its span, and its lock's holder by its wait", "spike.html", async (page) => {
    await pick(page, "#spans", "GET /slow");
    await pick(page, "#tid", "handler");
    assert.match(await words(page, "#range-text"), /\((\d{3}(.\d)? ms|[\d.]+ s)\)$/);
    await page.click("#tab-waits");
    assert.match(await words(page, "#wait-list li"), /^\[blocked\] pthread_mutex_lock from handle (9\d|100)/);
    assert.match(await words(page, "#wait-stack"), /pthread_mutex_lock .* handle spike.c:\d+ serve/);
    if (!hasWakers) return assert.match(await words(page, "#waker-note"), /has no wakers|sees no wakers/);
    assert.match(
      await words(page, "#waker-list li"),
      /^(pthread_mutex_unlock from compact|\[earlier\] in spin) (9\d|100)/,
    );
    assert.match(await words(page, "#waker-stack"), /thread janitor .* compact spike.c:\d+ tidy/);
    await pick(page, "#value", "their wakers");
    await page.click("#tab-table");
    await search(page, "/^compact$/");
    assert.match(await words(page, "#rows"), /^0.0% 0 ms (9\d|100).* compact/);
  });

  pageTest(browser, "a lane tells running from blocked", "spike.html", async (page) => {
    await pick(page, "#spans", "GET /slow");
    await page.click("#zoom-time");
    // On a busy machine the janitor waits for a CPU much of the time.
    const shares = Array.from({ length: 60 }, (_, index) => 0.4 + index / 200);
    const isOrange = async (lane) => {
      const samples = shares.map((share) => colourAt(page, "#lanes", share, 18 * lane + 15));
      return (await Promise.all(samples)).some(([red, , blue]) => red > blue + 100);
    };
    // The first thread is folded away if it happens to have no running sample.
    const lanes = await Promise.all([1, 2, 3].map(isOrange));
    assert.match(lanes.join(" "), /^(false false true|false true false)$/);
  });
}
