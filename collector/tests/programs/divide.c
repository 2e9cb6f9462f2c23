// One loop whose time falls on a few instructions: each division waits for the one before.
#include <stdlib.h>
#include <time.h>

volatile unsigned long divisor = 3, sink;

__attribute__((noinline)) static void divide(void) {
    unsigned long value = sink;
    for (int round = 0; round < 1000000; round++) {
        value = ~value / divisor; // first
        value = ~value / divisor; // second
        value = value * value + round;
    }
    sink = value;
}

// Takes the CPU time to use, in milliseconds.
int main(int count, char **words) {
    while (count > 1 && clock() < atol(words[1]) * (CLOCKS_PER_SEC / 1000)) divide();
}
