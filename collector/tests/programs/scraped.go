// Serves net/http/pprof, prints its address, and does what each line of its input says.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// So large that the runtime samples each one, and its figures are exact.
const block = 16 << 20

var kept [][]byte

//go:noinline
func warmUp(blocks int) {
	for ; blocks > 0; blocks-- {
		kept = append(kept, make([]byte, block))
	}
}

//go:noinline
func serve() {
	kept = append(kept, make([]byte, block))
}

//go:noinline
func contend() {
	var lock sync.Mutex
	var all sync.WaitGroup
	for i := 0; i < 4; i++ {
		all.Add(1)
		go func() {
			lock.Lock()
			time.Sleep(20 * time.Millisecond)
			lock.Unlock()
			all.Done()
		}()
	}
	all.Wait()
}

//go:noinline
func spin() {
	for {
		for end := time.Now().Add(20 * time.Millisecond); time.Now().Before(end); {
		}
		time.Sleep(40 * time.Millisecond)
	}
}

//go:noinline
func idle() {
	select {}
}

// In a new network namespace it is down.
func raiseLoopback() {
	request := struct {
		name  [16]byte
		flags [12]uint16
	}{[16]byte{'l', 'o'}, [12]uint16{syscall.IFF_UP}}
	socket, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	syscall.Syscall(syscall.SYS_IOCTL, uintptr(socket), syscall.SIOCSIFFLAGS, uintptr(unsafe.Pointer(&request)))
}

// The heap profile is as of the last collection but one.
func publish() {
	runtime.GC()
	runtime.GC()
}

func main() {
	address := flag.String("listen", "127.0.0.1:0", "")
	blocks := flag.Int("blocks", 3, "allocated at the start")
	token := flag.String("token", "", "asked for, over TLS with cert.pem and key.pem")
	isAlone := flag.Bool("alone", false, "in a network namespace")
	flag.Parse()
	if *isAlone {
		raiseLoopback()
	}
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	warmUp(*blocks)
	contend()
	pprof.Do(context.Background(), pprof.Labels("route", "cart"), func(context.Context) {
		for i := 0; i < 30; i++ {
			go idle()
		}
	})
	publish()

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	guard := http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if given := request.Header.Get("Authorization"); given != "Bearer "+*token {
			http.Error(reply, "not valid: "+given, http.StatusUnauthorized)
			return
		}
		http.DefaultServeMux.ServeHTTP(reply, request)
	})
	if *token == "" {
		go http.Serve(listener, nil)
	} else {
		go http.ServeTLS(listener, guard, "cert.pem", "key.pem")
	}
	fmt.Println(listener.Addr())

	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		switch lines.Text() {
		case "serve":
			serve()
			publish()
		case "contend":
			contend()
		case "spin":
			go spin()
		}
	}
}
