// Calls a library's function, and one of its own. It is never run.
#include <stdio.h>

int twice(int number) {
    return 2 * number;
}

int main(void) {
    return twice(puts("hello"));
}
