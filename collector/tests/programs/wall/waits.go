// One goroutine waits in a system call, with its thread. Another waits on a channel, without one.
package main

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

//go:noinline
func onSocket() {
	pair, _ := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	syscall.Read(pair[0], make([]byte, 1))
}

//go:noinline
func onChannel() { <-make(chan int) }

func main() {
	go onSocket()
	go onChannel()
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
