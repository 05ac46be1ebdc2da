<?php
// Spends its time in compiled code, and in the C functions that it calls.
function mix(int $state): int { return ($state * 31 + 7) % 1000003; }

function work(): int {
    $state = 1;
    for ($lap = 0; $lap < 300000; $lap++) {
        for ($step = 0; $step < 200; $step++) $state = mix($state);
        $state += strlen(md5(str_repeat("x", $state % 200)));
    }
    return $state;
}

echo work() > 0 ? "done\n" : "";
