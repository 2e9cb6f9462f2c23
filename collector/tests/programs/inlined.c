/* inlined MILLISECONDS [DEPTH]: spends them under inlined calls, at the bottom of a recursion. */
#include <stdlib.h>

#include "spin.h"

#define INLINED static inline __attribute__((always_inline))

FUNCTION void work(long milliseconds) { spin(milliseconds); }

INLINED void inner(long milliseconds) {
  work(milliseconds); /* inner calls work */
  AFTER_CALL();
}

INLINED void middle(long milliseconds) {
  inner(milliseconds); /* middle calls inner */
}

FUNCTION void outer(long milliseconds) {
  middle(milliseconds); /* outer calls middle */
}

FUNCTION void recur(long depth, long milliseconds);

#define LEVEL(name, next) \
  INLINED void name(long depth, long milliseconds) { next(depth, milliseconds); }
LEVEL(seventh, recur)
LEVEL(sixth, seventh)
LEVEL(fifth, sixth)
LEVEL(fourth, fifth)
LEVEL(third, fourth)
LEVEL(second, third)
LEVEL(first, second)

void recur(long depth, long milliseconds) {
  if (depth > 0) {
    first(depth - 1, milliseconds);
  } else {
    outer(milliseconds);
  }
  AFTER_CALL();
}

/* A linker that discards this leaves its DWARF at address 0, from where it reaches over other code. */
void unused(void) {
  __asm__ volatile(".fill 16384");
  middle(1);
}

int main(int count, char **arguments) {
  recur(count > 2 ? atol(arguments[2]) : 0, atol(arguments[1]));
  return 0;
}
