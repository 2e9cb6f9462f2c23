/* Takes 2% of its page faults at a trickle and 98% in a flood. Under a frequency, the trickle lasts
   longer and so gets most of the samples, each with a small period.

   The period that the kernel gives perf overshoots wildly where the rate jumps. So with an argument the
   flood swells gradually, and the program waits for perf to attach after the burst of faults that starts
   every program. */
#define _GNU_SOURCE
#include <stdio.h>

#include "faults.h"
#include "spin.h"

enum { TRICKLE_FAULTS = 3000, FLOOD_FAULTS = 147000, TRICKLE_GAP_NS = 1000000 };

static long swell_faults;

static inline __attribute__((always_inline)) void fault(long gap_nanoseconds) {
  long next = used_nanoseconds() + gap_nanoseconds;
  fault_once();
  while (used_nanoseconds() < next) {}
}

FUNCTION void trickle(void) {
  for (int done = 0; done < TRICKLE_FAULTS; done++) fault(TRICKLE_GAP_NS);
}

FUNCTION void flood(void) {
  for (long done = 1; done <= FLOOD_FAULTS; done++) fault(TRICKLE_GAP_NS * swell_faults / (swell_faults + done));
}

int main(int count, char **words) {
  prepare_faults();
  /* Brings in the pages of the code that a fault runs. */
  fault(0);
  if (count > 1) {
    swell_faults = 100;
    puts("ready");
    fflush(stdout);
    getchar();
  }
  trickle();
  flood();
  AFTER_CALL();
}
