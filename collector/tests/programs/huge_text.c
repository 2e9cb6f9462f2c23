/* huge_text KIND: copies its code to other memory at the same address, as programs do to have it in huge
   pages. KIND is `private` or `shared`. It then prints a line, and works once its input ends. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static unsigned long start, length;

static int find_code(struct dl_phdr_info *program, size_t size, void *unused) {
  for (const ElfW(Phdr) *segment = program->dlpi_phdr; !length; segment++) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    start = (program->dlpi_addr + segment->p_vaddr) & -getpagesize();
    length = program->dlpi_addr + segment->p_vaddr + segment->p_memsz - start;
  }
  return 1;
}

FUNCTION void work(void) { spin(400); }

int main(int count, char **arguments) {
  dl_iterate_phdr(find_code, NULL);
  int sharing = strcmp(arguments[1], "shared") ? MAP_PRIVATE : MAP_SHARED;
  char *copy = mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC, sharing | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, (void *)start, length);
  __builtin___clear_cache(copy, copy + length);
  if (mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) return 1;
  if (mprotect((void *)start, length, PROT_READ | PROT_EXEC)) return 1;
  puts("ready");
  fflush(stdout);
  getchar();
  work();
  AFTER_CALL();
}
