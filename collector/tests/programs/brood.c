/* brood CHILDREN FAULTS MILLISECONDS: forks and waits in turns, on one CPU. Each child takes FAULTS page
   faults. The parent takes as many before each fork, and then spins. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults.h"
#include "spin.h"

static long faults;

static inline __attribute__((always_inline)) void fault(void) {
  for (long done = 0; done < faults; done++) fault_once();
}

FUNCTION void parent(long milliseconds) {
  fault();
  for (long end = used_nanoseconds() + milliseconds * 1000000; used_nanoseconds() < end;) {
    for (volatile int step = 0; step < 30000; step++) {}
  }
}

FUNCTION void child(void) {
  fault();
  _exit(0);
}

int main(int count, char **words) {
  if (count != 4) return 2;
  prepare_faults();
  faults = atol(words[2]);
  for (long children = atol(words[1]); children > 0; children--) {
    parent(atol(words[3]));
    if (fork() == 0) child();
    wait(NULL);
  }
}
