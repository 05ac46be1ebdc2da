<?php
// Like parked.py, with one thread.
function note($name) {
    $calls = debug_backtrace();
    $lines = '';
    foreach ($calls as $depth => $call) {
        if (!isset($call['file'])) continue;
        $caller = $calls[$depth + 1] ?? ['function' => '{main}'];
        if ($caller['function'] == 'outer') continue; // It only delegates.
        $lines .= $caller['function'] . ' ' . basename($call['file']) . ':' . $call['line'] . "\n";
    }
    file_put_contents("$name.part", $lines);
    rename("$name.part", "$name.stack");
    return 600;
}

function park($name) {
    sleep(note($name));
}

function inner() {
    yield park('main');
}

function outer() {
    yield from inner();
}

class Till {
    static function open() { return (new Till())->größe(); }

    function größe() {
        return array_map(function ($unused) {
            foreach (outer() as $item) return $item;
        }, [1]);
    }
}

Till::open();
