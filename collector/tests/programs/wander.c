/* wander: works a little, in stacks that are mostly new, until its input closes. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static void turn(long path);

FUNCTION void left(long path) { turn(path); AFTER_CALL(); }
FUNCTION void right(long path) { turn(path); AFTER_CALL(); }
FUNCTION void arrive(void) { spin(1); }

static inline __attribute__((always_inline)) void turn(long path) {
  if (path <= 1) arrive(); else if (path % 2) left(path / 2); else right(path / 2);
}

int main(void) {
  struct pollfd input = {.fd = 0, .events = POLLIN};
  srandom(getpid());
  while (poll(&input, 1, 50) == 0) left(random() % 1024);
}
