/* shortlived threads|forks|orphans COUNT MILLISECONDS: prints a line, waits for its input to close, and then
   starts them one after another. Nobody waits for orphans, so the kernel charges nobody for them. Prints the
   CPU time of it all, in nanoseconds. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long milliseconds;

FUNCTION void *brief(void *unused) {
  spin(milliseconds);
  return unused;
}

int main(int count, char **words) {
  if (count != 4) return 2;
  milliseconds = atol(words[3]);
  if (!strcmp(words[1], "orphans")) signal(SIGCHLD, SIG_IGN);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {}
  for (long left = atol(words[2]); left > 0; left--) {
    if (!strcmp(words[1], "threads")) {
      pthread_t thread;
      pthread_create(&thread, NULL, brief, NULL);
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      brief(NULL);
      _exit(0);
    } else {
      wait(NULL);
    }
  }
  long microseconds = 0;
  for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
    struct rusage used;
    getrusage(who, &used);
    microseconds += (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
  }
  printf("%ld\n", microseconds * 1000);
}
