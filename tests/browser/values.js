// Pages of heap profiles and of differences, and source lines, which follow the value.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { colourAt, folder, hover, pageTest, pick, search, shell, words } from "./browser.js";

const first = `#include <pthread.h>
#include <stdlib.h>
void* volatile kept;
void other(void);
static void work(void) {
  for (int i = 0; i < 100; ++i) free(kept = malloc(1 << 20));
  kept = malloc(3 << 20); /* </script> */
}
void descend(int depth) {
  if (depth > 0) descend(depth - 1);
  if (depth == 0) kept = malloc(1 << 20);
}
void* thread(void* unused) { pthread_setname_np(pthread_self(), "helper"); other(); return unused; }
int main(void) {
  pthread_t id;
  work();
  descend(3);
  pthread_create(&id, 0, thread, 0);
  return pthread_join(id, 0);
}
`;
const second = `#include <stdlib.h>
extern void* volatile kept;
static void work(void) { kept = malloc(2 << 20); }
void other(void) { work(); }
`;

export function testValues(browser) {
  writeFileSync(join(folder, "first.c"), first);
  writeFileSync(join(folder, "second.c"), second);
  shell(`gcc -g -D_GNU_SOURCE -pthread first.c second.c -o leaky
    $PROF heap -q --interval 1 -o heap.pb.gz -- sh -c 'exec ./leaky'
    $PROF report heap.pb.gz -o heap.html && $PROF report heap.pb.gz --embed-source -o source.html
    $PROF report heap.pb.gz --focus descend -o part.html`);
  const rows = async (page, name) => (await search(page, `/^${name}$/`), words(page, "#rows"));
  const last = (page) => page.$eval("#levels .last", (text) => text.textContent);

  pageTest(browser, "a heap page opens on its leaks, in plain words", "heap.html", async (page) => {
    assert.match(
      await words(page, "#answers [aria-pressed=true]"),
      /^Leaked: live at exit 6(.0\d)? MiB .* work at first.c:7$/,
    );
    assert.match(
      await words(page, "#answers button:last-child"),
      /^Allocated in all 106 MiB 94.\d% from work at first.c:6$/,
    );
    await page.click("#answers button:last-child");
    assert.match(await hover(page, 0.5, 0), /^all Total 100.0% 106 MiB/);
  });

  pageTest(browser, "a function has its own file, and the line of the value", "heap.html#view=table", async (page) => {
    assert.match(await rows(page, "work"), /3 MiB work leaky first.c:7 .* 2 MiB work leaky second.c:3$/);
    assert.match(await rows(page, "descend"), /first.c:11$/);
    await pick(page, "#value", "Allocated in all");
    assert.match(await rows(page, "work"), /103 MiB work leaky first.c:6 /);
    assert.equal(await words(page, "#headline"), "Allocated in all: 106 MiB");
    await search(page, "file:second.c");
    assert.match(await words(page, "#rows"), /^\S+ 2 MiB \S+ 2 MiB work .* other leaky second.c:4$/);
    await search(page, "module:leak");
    assert.match(await words(page, "#matched"), /^9\d|^100/);
  });

  pageTest(browser, "the header, the selection and the charts follow the thread", "heap.html", async (page) => {
    assert.match(await words(page, "#selected"), /first.c:7$/);
    await pick(page, "#tid", "% helper");
    assert.match(
      await words(page, "#headline"),
      /^Leaked: live at exit: 2 MiB, in thread helper \(\d+\), 33.\d% of all$/,
    );
    assert.match(await words(page, "#selected"), /second.c:3$/);
    await page.click("#tab-heap");
    assert.equal(await last(page), "2 MiB live at exit");
    assert.match(await words(page, "#sizes"), /Bytes 2 MiB 1 100.0% 2 MiB 100.0%$/);
    await pick(page, "#tid", "All");
    assert.match(await last(page), /^6(.0\d)? MiB live at exit$/);
  });

  const checkResident = async (page) =>
    assert.match(await page.$eval("#levels", (chart) => chart.textContent), /dashed: resident, at most [\d.]+ .iB/);
  const makeResident = "$PROF heap -q --interval 1 -o sleep.html -- sleep 1";
  pageTest(browser, "resident memory is beside the live bytes", "sleep.html#view=heap", checkResident, makeResident);

  pageTest(browser, "the charts follow the report's filters", "part.html#view=heap", async (page) => {
    assert.equal(await last(page), "1 MiB live at exit");
  });

  pageTest(browser, "source text is in a page only when it is asked for", "source.html", async (page) => {
    assert.match(await words(page, "#lines"), / 3 MiB 3 MiB 7 kept = malloc\(3 << 20\); \/\* <\/script> \*\/ 8 }/);
    assert.ok(!readFileSync(join(folder, "heap.html"), "utf8").includes("kept = malloc"));
  });

  const checkDifference = async (page) => {
    const rednessOf = async (share) => {
      const [red, , blue] = await colourAt(page, "#canvas", share, 43);
      return Math.sign(Math.round((red - blue) / 60)) + 0;
    };
    assert.equal(await words(page, "#headline"), "Samples: 10,000 → 5,000 (−50.0%); comparing amounts");
    assert.match(await hover(page, 0.1, 2), /^gone Total −6,000 6,000 → 0/);
    assert.match(await hover(page, 0.5, 2), /^faster Total −1,000 3,000 → 2,000/);
    assert.deepEqual(await Promise.all([0.1, 0.5, 0.8, 0.95].map(rednessOf)), [-1, -1, 0, 1]);
    await page.click("#tab-table");
    assert.match(await words(page, "#rows"), /^slower .* new faster .* gone .* faster within noise, .* same/i);
    await pick(page, "#compare", "shares");
    assert.match(await rows(page, "faster"), /^a larger share \+10.0% 30.0% → 40.0% \(3,000 → 2,000\)/i);
  };
  const makeDifference = `printf 'main;gone 6000\\nmain;faster 3000\\nmain;same 1000\\n' > 1
    printf 'main;new 1990\\nmain;faster 2000\\nmain;same 1010\\n' > 2; $PROF diff 1 2 -o diff.html`;
  pageTest(browser, "a difference has amounts and shares", "diff.html", checkDifference, makeDifference);
}
