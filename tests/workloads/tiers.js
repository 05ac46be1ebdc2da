// top > middle > one of five functions, which between them keep the interpreter, the compilers, the builtins and the
// collector busy. Usage: node tiers.js SECONDS [ROUNDS], which ends at whichever limit comes first.
'use strict';

function parse(round) {
  return JSON.parse(JSON.stringify({ round, list: Array.from({ length: 200 }, (_, i) => ({ id: 'n' + i })) })).round;
}

function match(round) {
  return ('word ' + round + ' ').repeat(200).replace(/(\w+) (\d+)/g, (all, word) => word.toUpperCase()).length;
}

function order(round) {
  return Array.from({ length: 300 }, (_, i) => (i * 7919 + round) % 1009).sort((a, b) => a - b)[0];
}

function fail(round) {
  let caught = 0;
  for (let i = 0; i < 20; i++) {
    try {
      if (i + round >= 0) throw new Error('expected');
    } catch {
      caught++;
    }
  }
  return caught;
}

// Code that is new each time never leaves the interpreter.
function fresh(round) {
  return new Function(`const m = new Map(); for (let i = 0; i < 500; i++) m.set(i + ${round}, [i]); return m.size`)();
}

function middle(round) {
  return parse(round) + match(round) + order(round) + fail(round) + fresh(round);
}

function top(seconds, rounds = Infinity) {
  const start = process.cpuUsage();
  for (let round = 0; round < rounds && process.cpuUsage(start).user < seconds * 1e6; round++) middle(round);
}

top(...process.argv.slice(2).map(Number));
