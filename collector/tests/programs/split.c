/* split MILLISECONDS: spends them 60:30:10, the 30 on a second thread, and prints the CPU time that the
   kernel reports, in nanoseconds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static long total;

FUNCTION void sixty(void) { spin(total * 6 / 10); }
FUNCTION void thirty(void) { spin(total * 3 / 10); }
FUNCTION static void ten(void) { spin(total / 10); }

FUNCTION void *second_thread(void *unused) {
  thirty();
  AFTER_CALL();
  return unused;
}

int main(int count, char **arguments) {
  total = count > 1 ? atol(arguments[1]) : 1000;
  pthread_t thread;
  pthread_create(&thread, NULL, second_thread, NULL);
  sixty();
  ten();
  pthread_join(thread, NULL);
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  printf("%lld\n", used.tv_sec * 1000000000LL + used.tv_nsec);
}
