// Every test of the page, in one browser.
import { after } from "node:test";
import { launch } from "./browser.js";
import { testCode } from "./code.js";
import { testOtherViewers } from "./other_viewers.js";
import { testTimes } from "./times.js";
import { testValues } from "./values.js";
import { testViews } from "./views.js";

const browser = await launch();
after(() => browser.close());
for (const declare of [testViews, testValues, testCode, testTimes, testOtherViewers]) declare(browser);
