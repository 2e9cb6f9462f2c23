/* shares MODE SECONDS [COUNT]: lives for so long, and then prints the seconds that each function took in all.

   mixed    Threads that take turns at waits of 50 µs, one long wait and work, beside one that waits throughout.
   brief    Threads and processes of 5 ms.
   busy     Nothing but work. It prints what the kernel says it has run.
   writing  Writes that wait for the disk.
   crowd    COUNT idle threads, of which one wakes every 50 ms.
   relay    Two threads that wake each other. It prints how often. */
#include "common.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { SHORT_WAITS, LONG_WAIT, WORK, WHOLE_WAIT, BRIEF_THREAD, BRIEF_PROCESS, FUNCTIONS };
static const char *names[] = {"short_waits", "long_wait", "work", "whole_wait", "brief_thread", "brief_process"};
static atomic_long nanoseconds[FUNCTIONS];
static double end;
static sem_t turns[2];

#define TIMED(function, call) do { double began = seconds_now(); call; nanoseconds[function] += (long)((seconds_now() - began) * 1e9); } while (0)

FUNCTION void short_waits(void) { for (int count = 0; count < 200; count++) usleep(50); AFTER_CALL(); }
FUNCTION void long_wait(void) { usleep(30000); AFTER_CALL(); }
FUNCTION void work(void) { spin(10); }

FUNCTION void *whole_wait(void *unused) {
  TIMED(WHOLE_WAIT, usleep((end - seconds_now()) * 1e6));
  return NULL;
}

FUNCTION void *take_turns(void *unused) {
  while (seconds_now() < end) {
    TIMED(SHORT_WAITS, short_waits());
    TIMED(LONG_WAIT, long_wait());
    TIMED(WORK, work());
  }
  return NULL;
}

FUNCTION void *brief_thread(void *unused) {
  TIMED(BRIEF_THREAD, usleep(5000));
  return NULL;
}

/* Its parent could only tell when it has got to run again itself. */
FUNCTION void brief_process(int report) {
  double began = seconds_now();
  usleep(5000);
  long lived = (seconds_now() - began) * 1e9;
  _exit(write(report, &lived, sizeof lived) < 0);
}

FUNCTION void write_through(int file) {
  static char page[4096];
  if (pwrite(file, page, sizeof page, 0) < 0 || fsync(file)) abort();
}

FUNCTION void *await_turns(void *unused) {
  for (;;) sem_wait(&turns[0]);
}

FUNCTION void *answer(void *unused) {
  for (;;) sem_wait(&turns[0]), sem_post(&turns[1]);
}

int main(int count, char **arguments) {
  const char *mode = arguments[1];
  double began = seconds_now();
  end = began + atof(arguments[2]);
  if (!strcmp(mode, "mixed")) {
    pthread_t threads[] = {start("timed", whole_wait), start("timed", take_turns), start("timed", take_turns)};
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
  } else if (!strcmp(mode, "brief")) {
    int reports[2];
    for (long lived = pipe(reports); seconds_now() < end; nanoseconds[BRIEF_PROCESS] += lived) {
      pthread_join(start("timed", brief_thread), NULL);
      if (!fork()) brief_process(reports[1]);
      if (read(reports[0], &lived, sizeof lived) < 0 || wait(NULL) < 0) abort();
    }
  } else if (!strcmp(mode, "busy")) {
    while (seconds_now() < end) work();
    printf("ran %f\n", used_nanoseconds() / 1e9);
  } else if (!strcmp(mode, "writing")) {
    for (int file = open("written", O_CREAT | O_WRONLY, 0600); seconds_now() < end;) write_through(file);
  } else if (!strcmp(mode, "crowd")) {
    for (int left = atoi(arguments[3]); left; left--) start("idler", await_turns);
    while (seconds_now() < end) sem_post(&turns[0]), usleep(50000);
  } else if (!strcmp(mode, "relay")) {
    long rounds = 0;
    for (start("partner", answer); seconds_now() < end; rounds++) sem_post(&turns[0]), sem_wait(&turns[1]);
    printf("rounds %ld\nrounds_a_cpu_second %f\n", rounds, rounds / ((double)clock() / CLOCKS_PER_SEC));
  }
  for (int index = 0; index < FUNCTIONS; index++) {
    if (nanoseconds[index]) printf("%s %f\n", names[index], nanoseconds[index] / 1e9);
  }
  printf("main %f\n", seconds_now() - began);
}
