// orders MILLISECONDS: allocates, sorts and reads the clock on several goroutines.
package main

import (
	"os"
	"sort"
	"strconv"
	"sync"
	"syscall"
	"time"
)

//go:noinline
func sortOrders(seed int) int {
	var names []string
	for index := 0; index < 5000; index++ {
		names = append(names, strconv.Itoa(index*7919%5003+seed+time.Now().Nanosecond()))
	}
	sort.Strings(names)
	return len(names)
}

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	var group sync.WaitGroup
	for worker := 0; worker < 2; worker++ {
		group.Add(1)
		go func(seed int) {
			defer group.Done()
			for used() < time.Duration(milliseconds)*time.Millisecond {
				sortOrders(seed)
			}
		}(worker)
	}
	group.Wait()
}
