// mixed: spends 300 ms in Go, and then as long in C.
package main

/*
#include <time.h>

static long used_milliseconds(void) { return clock() / (CLOCKS_PER_SEC / 1000); }

__attribute__((noinline)) void in_c(void) {
  for (volatile int step = 0; step < 1000000; step++) {}
}
*/
import "C"

var sum int

//go:noinline
func inGo() {
	for step := 0; step < 1000000; step++ {
		sum += step
	}
}

//go:noinline
func callC() {
	C.in_c()
}

func main() {
	for C.used_milliseconds() < 300 {
		inGo()
	}
	for C.used_milliseconds() < 600 {
		callC()
	}
}
