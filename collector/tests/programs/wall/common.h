#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../spin.h"

static inline double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static inline pthread_t start(const char *name, void *(*function)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL)) abort();
  pthread_setname_np(thread, name);
  return thread;
}

/* Says that the program is ready, and returns when its input closes. */
static inline void run_until_told(void) {
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {}
}
