/* jit [KIND]: a runtime in miniature. It runs code from anonymous memory, and names it `first` in a perf map.
     (none)        The same address is then named `second`, and runs again.
     large         120,000 other functions follow it in the map.
     fork          A child runs it, while the parent names that address anew.
     waiting-fork  A child prints its pid, and runs it once the input ends. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#if defined(__aarch64__)
/* The frame record is at the top of the frame, as runtimes have it. gcc gives a leaf none. */
__asm__(
    ".pushsection template, \"ax\"\n"
    "  stp x29, x30, [sp, -16]!; mov x29, sp\n"
    "1: subs x0, x0, 1; b.gt 1b\n"
    "  ldp x29, x30, [sp], 16; ret\n"
    ".popsection\n");
#else
__attribute__((section("template"), optimize("O0", "no-omit-frame-pointer"))) void count_down(long steps) {
  while (steps > 0) steps--;
}
#endif
extern char __start_template[], __stop_template[];

static FILE *map;
static char *code;
static long size;

static void name(const char *text) {
  fprintf(map, "%lx %lx %s\n", (long)code, size, text);
  fflush(map);
}

FUNCTION void run(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) ((void (*)(long))code)(1000000);
  sleep(1);
}

int main(int count, char **arguments) {
  const char *kind = count > 1 ? arguments[1] : "";
  size = __stop_template - __start_template;
  code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, __start_template, size);
  __builtin___clear_cache(code, code + size);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  map = fopen(path, "w");
  name("first");
  if (!strcmp(kind, "large")) {
    for (long number = 1; number <= 120000; number++) fprintf(map, "%lx 20 cold_%ld\n", number * 64, number);
    fflush(map);
  }
  int waits = !strcmp(kind, "waiting-fork"), forks = waits || !strcmp(kind, "fork");
  if (forks && fork()) {
    if (!waits) sleep(1), name("second");
    wait(NULL);
    return unlink(path);
  }
  if (waits) printf("ready\n%d\n", getpid()), fflush(stdout), getchar();
  run();
  if (forks && !waits) run();
  if (count == 1) name("second"), run();
  return forks ? 0 : unlink(path);
}
