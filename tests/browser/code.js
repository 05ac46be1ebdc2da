// What a page shows of the code itself: instructions, and the standard library's frames.
import assert from "node:assert/strict";
import { pageTest, search, words } from "./browser.js";

export function testCode(browser) {
  const checkAssembly = async (page) => {
    await search(page, "/^chase$/");
    await page.click("#rows tr");
    await page.waitForSelector("#lines-panel.assembly");
    assert.match(await words(page, "#lines"), /inlined follow misses.c:8 .* u?div /);
    assert.match(await words(page, "#lines-note"), /^A sample lands just after the slow instruction/);
  };
  const makeAssembly = `gcc -O2 -g $W/misses.c -o misses && $PROF record -q -o misses.pb.gz -- ./misses 0.3
    $PROF report misses.pb.gz --asm chase -o asm.html`;
  pageTest(browser, "a function has its instructions", "asm.html#view=table", checkAssembly, makeAssembly);

  const checkHiding = async (page) => {
    assert.match(await words(page, "#rows"), /std::sort/);
    await page.click("#hide");
    await page.waitForFunction(() => /^(?!.*std::sort).*order/s.test(document.querySelector("#rows")?.innerText));
    assert.match(page.url(), /hide=stdlib/);
  };
  const makeHiding = `printf 'main;order;std::sort<int*> 9\\nmain 1\\n' | $PROF report - -o hide.html`;
  pageTest(browser, "the standard library can be hidden", "hide.html#view=table", checkHiding, makeHiding);
}
