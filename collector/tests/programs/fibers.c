/* fibers KIND MILLISECONDS: works on a stack of its own making.
     context  By `makecontext`, which plants a return address in the C library.
     zero     By hand, with a return address of zero, as many coroutine libraries do. */
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "spin.h"

static long milliseconds;

FUNCTION void work(void) { spin(milliseconds); }

FUNCTION void fiber(void) {
  work();
  exit(0);
}

int main(int count, char **arguments) {
  _Alignas(16) char stack[32768];
  milliseconds = atol(arguments[2]);
  if (!strcmp(arguments[1], "zero")) {
#if defined(__x86_64__)
    __asm__ volatile("mov %0, %%rsp; push $0; jmp fiber" : : "r"(stack + sizeof stack) : "memory");
#else
    __asm__ volatile("mov sp, %0; mov x30, xzr; b fiber" : : "r"(stack + sizeof stack) : "memory");
#endif
  }
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&context, fiber, 0);
  setcontext(&context);
  return count;
}
