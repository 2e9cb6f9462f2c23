<?php
// shapes.php CASE SECONDS [wait]: keeps busy in a shape that a test knows, at once or when its input has ended.

namespace Shop;

function spin(int $rounds): int
{
    $sum = 0;
    for ($index = 0; $index < $rounds; $index++) {
        $sum = ($sum + $index) & 0xffff; // the loop's body
    }
    return $sum;
}

class Cart
{
    public function price(): void
    {
        spin(30000); // three quarters
        spin(10000); // one quarter
    }

    public static function total(): void
    {
        $cart = new class extends Cart {
            public function __call(string $name, array $arguments): void
            {
                $this->price();
            }
        };
        array_map(fn () => $cart->missing(), [1]);
    }
}

function cpu_seconds(): float
{
    $usage = getrusage();
    return $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
}

function repeat(callable $work): void
{
    $end = cpu_seconds() + $GLOBALS['argv'][2];
    while (cpu_seconds() < $end) {
        $work();
    }
}

function split(): void
{
    repeat([new Cart(), 'price']);
}

function closures(): void
{
    repeat(fn () => Cart::total());
}

function numbers(): \Generator
{
    yield spin(20000);
}

function inner(): \Generator
{
    yield from numbers();
}

function middle(): \Generator
{
    yield from inner();
}

function outer(): \Generator
{
    yield from middle();
}

function consume(): void
{
    foreach (outer() as $_) {
    }
}

function generators(): void
{
    repeat(consume(...));
}

function task(): void
{
    while (true) {
        \Fiber::suspend();
        spin(20000);
    }
}

function fibers(): void
{
    $fiber = new \Fiber(task(...));
    $fiber->start();
    repeat($fiber->resume(...));
}

function library(): void
{
    $bytes = random_bytes(1 << 20);
    repeat(fn () => openssl_digest($bytes, 'sha512'));
}

function cycles(): void
{
    for ($index = 0; $index < 30000; $index++) {
        $node = new \stdClass();
        $node->next = $node;
    }
}

function collect(): void
{
    repeat(cycles(...));
}

function compile(): void
{
    $source = 'return; ' . str_repeat('$a = [$b + 1, $c];', 500);
    repeat(fn () => eval($source));
}

function descend(int $depth): void
{
    $depth ? descend($depth - 1) : split();
}

function deep(): void
{
    descend(600);
}

function too_deep(): void
{
    descend(2000);
}

// Each closure's code and file name are freed with it, and the next takes their place.
function run_new(string $colour): void
{
    (require "$colour.php")();
}

function as_red(): void
{
    run_new('red');
}

function as_tan(): void
{
    run_new('tan');
}

function reuse(): void
{
    repeat(fn () => [as_red(), as_tan(), gc_collect_cycles()]);
}

function größe_价格(): void
{
    split();
}

function included(): void
{
    require 'vendor/acme/tax/src/rates.php';
}

function forked(): void
{
    // The child ends with its parent.
    $parent = getmypid();
    if (pcntl_fork() === 0) {
        repeat(fn () => posix_getppid() === $parent ? spin(20000) : exit);
    }
    pcntl_wait($status);
}

function waiting(): void
{
    echo "ready\n";
    stream_set_blocking(STDIN, false);
    while (fread(STDIN, 1) === '' && !feof(STDIN)) {
        usleep(1000);
    }
}

if (isset($argv[3])) {
    waiting();
}
('Shop\\' . $argv[1])();
