/* Stands in for a JVM that is held up at its start, while it is in the folder of its counters. */
#include <stdio.h>
#include <unistd.h>

#include "spin.h"

int main(void) {
  if (chdir("hsperfdata_user") != 0) return 1;
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {}
  if (chdir("..") != 0) return 1;
  spin(1000);
}
