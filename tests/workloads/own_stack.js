// Runs one chain of calls through many kinds of function, and prints that chain as V8 itself gives it, outermost first.
// A quarter of the leaf's time is on the printed line and the rest on the next. With `calls`, it spends that in builtins.
// Usage: node own_stack.js SECONDS [worker|calls]
'use strict';
const { basename } = require('path');
const { Worker, isMainThread } = require('worker_threads');
const calls = process.argv[3] === 'calls';
let isFirst = true;

function show() {
  isFirst = false;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  for (const site of new Error().stack.slice(1).reverse()) {
    if (!site.getFileName()) continue;
    const file = basename(site.getFileName());
    const name = site.getFunctionName() || `(anonymous ${file}:${site.getEnclosingLineNumber()})`;
    require('fs').writeSync(1, `${name} (${file}:${site.getLineNumber()})\n`);
  }
}

function leaf(state, left, more) {
  if (isFirst) show(); for (; left > 0; left--) state = calls ? JSON.stringify(left).length : (state * 5 + left) & 0xffff;
  for (; more > 0; more--) state = calls ? JSON.stringify(more).length : (state * 5 + more) & 0xffff;
  return state;
}

class Shape {
  constructor(state) {
    this.state = calls ? leaf(state, 101, 303) : leaf(state, 10007, 30021);
  }
  static größe_λ(state) {
    return new Shape(state).state;
  }
}

const holder = {};
holder.inferred = function (state) {
  return [state].map((each) => {
    return Shape.größe_λ(each);
  })[0];
};

// It has too many variables for V8 to list their names, bytecodes with wide operands, and other ends to its lines.
const names = Array.from({ length: 300 }, (_, index) => `v${index}`);
const crowded = require('vm').runInThisContext(
  `(function crowded(next, state) {\r\n let ${names.map((name) => `${name} = state`)};\r` +
    ` if (state < 0) return () => [${names}];\u2028 return next(v299) + v0 - v1;\n})`,
  { filename: '/made/up.js', lineOffset: 100 },
);

function* steps(state) {
  for (;;) yield (state = crowded(holder.inferred, state));
}

function run(seconds) {
  const start = process.cpuUsage();
  const source = steps(1);
  for (let round = 1; round % 16 !== 0 || process.cpuUsage(start).user < seconds * 1e6; round++) source.next();
}

if (isMainThread && process.argv[3] === 'worker') new Worker(__filename, { argv: process.argv.slice(2) });
else run(Number(process.argv[2]));
