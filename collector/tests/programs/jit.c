/* A runtime in miniature: runs code from anonymous memory, and names it in a perf map. The same address
   is named `first`, and then `second`. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

__attribute__((section("template"), optimize("O0", "no-omit-frame-pointer"))) void count_down(long steps) {
  while (steps > 0) steps--;
}
extern char __start_template[], __stop_template[];

FUNCTION void run_as(const char *name, FILE *map, void (*code)(long), long size) {
  fprintf(map, "%lx %lx %s\n", (long)code, size, name);
  fflush(map);
  for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) code(1000000);
  sleep(1);
}

int main(void) {
  long size = __stop_template - __start_template;
  char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, __start_template, size);
  __builtin___clear_cache(code, code + size);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE *map = fopen(path, "w");
  run_as("first", map, (void (*)(long))code, size);
  run_as("second", map, (void (*)(long))code, size);
  return unlink(path);
}
