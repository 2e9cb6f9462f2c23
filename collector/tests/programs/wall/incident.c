/* Four threads serve requests, and hold a lock across a slow call. Eight more have nothing to do. */
#include "common.h"

#include <sys/socket.h>

static pthread_mutex_t prices = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;
static int line[2];

FUNCTION void *backend(void *unused) {
  for (char byte; read(line[1], &byte, 1) > 0 && !usleep(20000) && write(line[1], &byte, 1) > 0;) {}
  return NULL;
}

FUNCTION void fetch_rates(void) {
  char byte = 0;
  if (write(line[0], &byte, 1) < 0 || read(line[0], &byte, 1) < 0) abort();
}

FUNCTION void price_cart(void) {
  pthread_mutex_lock(&prices);
  fetch_rates();
  pthread_mutex_unlock(&prices);
  AFTER_CALL();
}

FUNCTION void *serve(void *unused) {
  for (;;) price_cart();
}

FUNCTION void take_job(void) {
  pthread_mutex_lock(&guard);
  for (;;) pthread_cond_wait(&has_job, &guard);
}

FUNCTION void *spare(void *unused) {
  take_job();
  AFTER_CALL();
  return NULL;
}

int main(void) {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, line)) abort();
  start("backend", backend);
  for (int count = 0; count < 4; count++) start("request", serve);
  for (int count = 0; count < 8; count++) start("spare", spare);
  run_until_told();
}
