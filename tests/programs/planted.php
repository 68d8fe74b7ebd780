<?php
// Spends 75% of its time under heavy() and 25% under light(). Usage: planted.php SECONDS [KIND]
// Under FPM, those two come in the query.
namespace Planted;

function spin(float $seconds): void
{
    $end = cpu_seconds() + $seconds;
    while (cpu_seconds() < $end) {
        $total = 0;
        for ($number = 0; $number < 50000; $number++) {
            $total += $number * $number % 7;
        }
    }
}

class Work
{
    public function heavy(float $seconds): void
    {
        spin($seconds);
    }

    // Through native code, and back into the interpreter.
    public static function light(float $seconds): void
    {
        array_map(function ($seconds) {
            spin($seconds);
        }, [$seconds]);
    }
}

function inner(float $seconds): \Generator
{
    yield (new Work())->heavy($seconds);
}

function middle(float $seconds): \Generator
{
    yield from inner($seconds);
}

function outer(float $seconds): \Generator
{
    yield from middle($seconds);
}

function steady(float $seconds, string $kind): void
{
    if ($kind == "coroutines") {
        foreach (outer(0.75 * $seconds) as $nothing) {
        }
        (new \Fiber(Work::light(...)))->start(0.25 * $seconds);
    } else {
        (new Work())->heavy(0.75 * $seconds);
        Work::light(0.25 * $seconds);
    }
}

require __DIR__ . "/cpu_seconds.php";
if (PHP_SAPI == "cli") {
    spin(0.1); // until the runtime has been recognised
}
steady((float)($_GET["seconds"] ?? $argv[1]), $argv[2] ?? "");
