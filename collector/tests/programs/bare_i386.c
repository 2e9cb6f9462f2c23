/* A 32-bit program that needs no C library. It works in `_start`'s callees, in both kinds of signal handler,
   and in system calls through the vDSO. */
#define FUNCTION __attribute__((noinline, noclone, used))
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

enum { EXIT = 1, GETPID = 20, KILL = 37, SIGACTION = 67, CLOCK_GETTIME = 265 };
enum { AT_SYSINFO = 32, SIGUSR1 = 10, SA_SIGINFO = 4, CLOCK_THREAD_CPUTIME = 3 };

static long vdso_entry;

FUNCTION long system_call(long number, long first, long second, long third) {
  __asm__ volatile("call *%4" : "+a"(number) : "b"(first), "c"(second), "d"(third), "m"(vdso_entry) : "memory");
  return number;
}

FUNCTION long used_milliseconds(void) {
  long time[2];
  system_call(CLOCK_GETTIME, CLOCK_THREAD_CPUTIME, (long)time, 0);
  return time[0] * 1000 + time[1] / 1000000;
}

FUNCTION void work(int steps) {
  for (long end = used_milliseconds() + 200; used_milliseconds() < end;)
    for (volatile int step = 0; step < steps; step++) {}
}

FUNCTION void handler(int unused) {
  work(100000);
  AFTER_CALL();
}

FUNCTION void interrupted(long flags) {
  long action[4] = {(long)handler, 0, flags, 0};
  system_call(SIGACTION, SIGUSR1, (long)action, 0);
  system_call(KILL, system_call(GETPID, 0, 0, 0), SIGUSR1, 0);
  AFTER_CALL();
}

/* A frame that is aligned anew is described with DWARF expressions. */
FUNCTION void realigned(int length) {
  _Alignas(64) char aligned[64];
  char variable[length];
  __asm__ volatile("" : : "r"(aligned), "r"(variable) : "memory");
  work(100000);
  AFTER_CALL();
}

/* The kernel leaves the arguments, the environment and its own vector where a return address would be. */
void _start(void) {
  long *word = (long *)__builtin_frame_address(0) + 1;
  for (word += *word + 2; *word++;) {}
  for (; *word != AT_SYSINFO; word += 2) {}
  vdso_entry = word[1];
  realigned(8);
  interrupted(0);
  interrupted(SA_SIGINFO);
  system_call(EXIT, 0, 0, 0);
}
