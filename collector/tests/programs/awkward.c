/* awkward KIND MILLISECONDS: stacks that are hard to unwind. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

static long milliseconds;

FUNCTION void handler(int unused) { spin(milliseconds + 0 * unused); }

FUNCTION void interrupted(int flags) {
  stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaltstack(&other, NULL);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  AFTER_CALL();
}

FUNCTION void return_at_once(int unused) {}

/* Spends its time on the way into and out of a handler. */
FUNCTION void keep_raising(void) {
  signal(SIGUSR1, return_at_once);
  while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
    for (int step = 0; step < 100; step++) raise(SIGUSR1);
}

FUNCTION void ask_the_time(void) {
  struct timespec now;
  while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
    for (int step = 0; step < 10000; step++) clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void bottom(void) { spin(milliseconds); }

FUNCTION void recurse(int depth) {
  if (depth > 1) recurse(depth - 1); else bottom();
  AFTER_CALL();
}

/* An over-aligned local beside one of variable length makes the compiler describe the frame with
   DWARF expressions. */
FUNCTION void realigned(int length) {
  _Alignas(64) char aligned[64];
  char variable[length];
  __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
  bottom();
  AFTER_CALL();
}

int main(int count, char **arguments) {
  const char *kind = arguments[1];
  milliseconds = atol(arguments[2]);
  if (!strcmp(kind, "signal")) interrupted(0);
  if (!strcmp(kind, "signal-on-other-stack")) interrupted(SA_ONSTACK);
  if (!strcmp(kind, "many-signals")) keep_raising();
  if (!strcmp(kind, "vdso")) ask_the_time();
  if (!strcmp(kind, "recursion")) recurse(2000);
  if (!strcmp(kind, "too-deep")) recurse(20000);
  if (!strcmp(kind, "realigned")) realigned(count);
  AFTER_CALL();
}
