<?php
// busy.php SECONDS: uses that much CPU time, in a program that has no profiler of its own.

function price(int $items): int
{
    for ($sum = 0; $items > 0; $items--) {
        $sum += $items * $items % 7;
    }
    return $sum;
}

function slow_checkout(int $seconds): void
{
    while (getrusage()["ru_utime.tv_sec"] < $seconds) {
        price(500_000);
    }
}

slow_checkout((int) $argv[1]);
