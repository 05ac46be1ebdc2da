<?php
// Like turns.py. Usage: php turns.php SECONDS_OF_CPU
function light_leaf($state) {
    for ($left = 400 + $state % 800; $left > 0; $left--) $state = ($state * 75 + 74) % 65537;
    return $state;
}

function heavy_leaf($state, $unused) {
    for ($left = 400 + $state % 800; $left > 0; $left--) $state = ($state * 75 + 74) % 65537;
    return $state;
}

class Work {
    function light($state) { return light_leaf($state); }

    function heavy($state) { return array_reduce([1, 2], 'heavy_leaf', $state); }
}

function driver($seconds) {
    [$work, $state, $light, $start] = [new Work(), 1, 0, hrtime(true)];
    while (getrusage()['ru_utime.tv_sec'] + getrusage()['ru_utime.tv_usec'] / 1e6 < $seconds) {
        for ($lap = 0; $lap < 100; $lap++) {
            $light -= hrtime(true);
            $state = $work->light($state);
            $light += hrtime(true);
            $state = $work->heavy($state);
        }
    }
    echo $light / (hrtime(true) - $start), "\n";
}

driver((float) $argv[1]);
