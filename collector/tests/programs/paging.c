/* Takes 2% of its page faults at a trickle and 98% in a flood. Under a frequency, the trickle lasts
   longer and so gets most of the samples, each with a small period. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { TRICKLE_FAULTS = 3000, FLOOD_FAULTS = 147000 };

static volatile char *page;
static long page_size;

static inline __attribute__((always_inline)) void fault(void) {
  *page = 1;
  madvise((void *)page, page_size, MADV_DONTNEED);
}

FUNCTION void trickle(void) {
  for (int done = 0; done < TRICKLE_FAULTS; done++) {
    fault();
    spin(1);
  }
}

FUNCTION void flood(void) {
  for (int done = 0; done < FLOOD_FAULTS; done++) fault();
}

int main(void) {
  page_size = sysconf(_SC_PAGESIZE);
  page = aligned_alloc(page_size, page_size);
  trickle();
  flood();
  AFTER_CALL();
}
