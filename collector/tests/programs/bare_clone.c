/* Works under two functions that have no unwind tables and clear the frame pointer. One is the first of a new
   stack, as in musl's `clone`. The other only looks like it. */
#include <sys/wait.h>

#include "spin.h"

FUNCTION void work(void) { spin(300); }

void start_child(char *stack), after_system_call(void);

#if defined(__x86_64__)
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
#else
__asm__(
    ".text\n"
    ".type start_child, @function\n"
    "start_child:\n"
    "  mov x1, x0; mov x0, 17; mov x8, 220\n" /* clone(SIGCHLD, stack) */
    "  svc 0; cbz x0, 1f; ret\n"
    "1: mov x29, 0; bl work\n"
    "  mov x0, 0; mov x8, 93; svc 0\n" /* exit(0) */
    ".size start_child, . - start_child\n"
    ".fill 32, 1, 0\n"
    ".type after_system_call, @function\n"
    "after_system_call:\n"
    "  stp x29, x30, [sp, -16]!; mov x8, 172; svc 0\n" /* getpid() */
    "  mov x29, 0; bl work\n"
    "  ldp x29, x30, [sp], 16; ret\n"
    ".size after_system_call, . - after_system_call\n");
#endif

int main(void) {
  static _Alignas(16) char stack[32768];
  start_child(stack + sizeof stack);
  wait(NULL);
  after_system_call();
}
