/* The first thread ends. A second one then prints a line, and works once the input ends. */
#include <pthread.h>
#include <stdio.h>

#include "spin.h"

static pthread_t first;

FUNCTION void work(void) { spin(400); }

FUNCTION void *survivor(void *unused) {
  pthread_join(first, NULL);
  puts("ready");
  fflush(stdout);
  getchar();
  work();
  return unused;
}

int main(void) {
  pthread_t second;
  first = pthread_self();
  pthread_create(&second, NULL, survivor, NULL);
  pthread_exit(NULL);
}
