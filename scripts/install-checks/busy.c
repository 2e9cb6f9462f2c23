/* Spends its time in one function of its own and in the kernel, until it is ended. */
#include <sys/stat.h>

__attribute__((noinline)) void keep_busy(void) {
    for (volatile int i = 0; i < 100000; i++) {
    }
}

int main(void) {
    for (struct stat found;;) {
        keep_busy();
        for (int i = 0; i < 50; i++) stat("/", &found);
    }
}
