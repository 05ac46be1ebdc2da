// Compiles new functions, makes them hot and drops them, without end. Usage: node ever_compiling.js
'use strict';

function round(number) {
  const source = `return function made${number}(n) {
    let state = ${number};
    for (let i = 0; i < n; i++) state = (state * 31 + i) | 0;
    return state;
  }`;
  const made = new Function(source)();
  for (let call = 0; call < 200; call++) made(2000);
}

for (let number = 0; ; number++) round(number);
