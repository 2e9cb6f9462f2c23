// inlined MILLISECONDS [PROFILE]: spends them in a function that only a profile gets inlined, under calls that
// always are. It can write Go's own profile of that.
package main

import (
	"os"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"
)

var sum uint64

func scramble(x uint64) uint64 { return x ^ x>>29*0xbf58476d1ce4e5b9 }

func large(x uint64) uint64 {
	x = scramble(scramble(scramble(scramble(x + 1))))
	x = scramble(scramble(scramble(scramble(x + 2))))
	x = scramble(scramble(scramble(scramble(x + 3))))
	return x
}

func middle(x uint64) uint64 {
	return large(x) // middle calls large
}

//go:noinline
func outer() {
	for step := 0; step < 100000; step++ {
		sum = middle(sum) // outer calls middle
	}
}

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	if len(os.Args) > 2 {
		file, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	for used() < time.Duration(milliseconds)*time.Millisecond {
		outer()
	}
}
