/* Works under two functions that have no unwind tables and clear the frame pointer. One is the first of a new
   stack, as in musl's `clone`. The other only looks like it. */
#include <sys/wait.h>

#include "spin.h"

FUNCTION void work(void) { spin(300); }

void start_child(char *stack), after_system_call(void);

__asm__(
    ".text\n"
    ".type start_child, @function\n"
    "start_child:\n"
    "  mov %rdi, %rsi; mov $17, %edi; mov $56, %eax\n" /* clone(SIGCHLD, stack) */
    "  syscall; test %eax, %eax; jnz 1f\n"
    "  xor %ebp, %ebp; call work\n"
    "  xor %edi, %edi; mov $60, %eax; syscall\n" /* exit(0) */
    "1: ret\n"
    ".size start_child, . - start_child\n"
    ".fill 32, 1, 0xcc\n"
    ".type after_system_call, @function\n"
    "after_system_call:\n"
    "  push %rbp; mov $39, %eax; syscall\n" /* getpid() */
    "  xor %ebp, %ebp; call work\n"
    "  pop %rbp; ret\n"
    ".size after_system_call, . - after_system_call\n");

int main(void) {
  static _Alignas(16) char stack[32768];
  start_child(stack + sizeof stack);
  wait(NULL);
  after_system_call();
}
