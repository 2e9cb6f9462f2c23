/* waiting MILLISECONDS: starts a thread, says so, and when its input closes works on both threads and in
   a new child. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static long milliseconds;

FUNCTION void in_first_thread(void) { spin(milliseconds); }
FUNCTION void in_child(void) { spin(milliseconds); }

FUNCTION void *in_old_thread(void *unused) {
  while (read(0, &unused, 1) > 0) {}
  spin(milliseconds);
  return NULL;
}

int main(int count, char **arguments) {
  milliseconds = atol(arguments[count - 1]);
  pthread_t thread;
  pthread_create(&thread, NULL, in_old_thread, NULL);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {}
  if (fork() == 0) {
    in_child();
    _exit(0);
  }
  in_first_thread();
  pthread_join(thread, NULL);
  wait(NULL);
}
