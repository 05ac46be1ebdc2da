// work > light (a quarter of the time) and heavy (the rest). Usage: node shares.js SECONDS
'use strict';

function light(state) {
  for (let left = 300007; left > 0; left--) state = (Math.imul(state, state) + left) | 0;
  return state;
}

function heavy(state) {
  for (let left = 900021; left > 0; left--) state = (Math.imul(state, state) + left) | 0;
  return state;
}

function work(seconds) {
  const start = process.cpuUsage();
  let state = 3;
  while (process.cpuUsage(start).user < seconds * 1e6) state = heavy(light(state));
  return state;
}

work(Number(process.argv[2]));
console.log('done');
