// left > left_caller > left_leaf, and the same on the right. Callers and leaves are closures that are made for one call,
// from scripts that are soon dropped, and both sides have one shape, so that each comes to lie where the other did.
// Usage: node --expose-gc two_sides.js SECONDS ROUNDS_BETWEEN_COLLECTIONS
'use strict';

function compile(side, number) {
  return new Function(`// ${number}
    function ${side}_leaf(count) {
      let list = [];
      for (let i = 0; i < count; i++) list = [i, ${number}, list.length];
      return list[0];
    }
    return function ${side}_caller(count) { return ${side}_leaf(count) + 1; };`);
}

function left(make, calls) {
  for (let call = 0; call < calls; call++) make()(2000);
}

function right(make, calls) {
  for (let call = 0; call < calls; call++) make()(2000);
}

const [seconds, roundsBetween] = process.argv.slice(2).map(Number);
const start = process.cpuUsage();
const lasting = { left: compile('left', 0), right: compile('right', 0) };
for (let round = 1; process.cpuUsage(start).user < seconds * 1e6; round++) {
  const run = Math.random() < 0.5 ? left : right;
  run(round % 4 === 0 ? lasting[run.name] : compile(run.name, round), 20 + Math.random() * 200);
  if (round % roundsBetween === 0) gc();
}
