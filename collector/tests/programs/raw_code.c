/* raw_code FILE: writes a function's machine code to a file, and runs it from there. */
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((section("template"), optimize("O0"))) void count_down(long steps) {
  while (steps > 0) steps--;
}
extern char __start_template[], __stop_template[];

int main(int count, char **arguments) {
  long size = __stop_template - __start_template;
  int file = open(arguments[1], O_RDWR | O_CREAT, 0700);
  if (write(file, __start_template, size) != size) return 1;
  void (*code)(long) = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  while (clock() < CLOCKS_PER_SEC / 3) code(1000000);
}
