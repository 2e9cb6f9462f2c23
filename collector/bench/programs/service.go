// A small JSON service that calls itself, and serves net/http/pprof. Its heap profile is as diverse as
// that of a program which has run for a long time: it starts by allocating along many call paths.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net"
	"net/http"
	_ "net/http/pprof"
	"regexp"
	"runtime"
	"text/template"
	"time"
)

var (
	page  = template.Must(template.New("").Parse(`{{range $name, $value := .}}{{printf "%s=%v" $name $value}}{{end}}`))
	cache = make([]any, 64)
)

func order(depth int) any {
	if depth == 0 {
		return fmt.Sprint(rand.Int())
	}
	if rand.Intn(2) == 0 {
		return []any{order(depth - 1), rand.Float64()}
	}
	return map[string]any{"item": order(depth - 1), "count": rand.Intn(9)}
}

func checkout(reply http.ResponseWriter, request *http.Request) {
	var cart map[string]any
	json.NewDecoder(request.Body).Decode(&cart)
	cache[rand.Intn(len(cache))] = []any{cart, make([]byte, 100_000), regexp.MustCompile(`(cart|pay)-\d+`)}
	page.Execute(reply, cart)
}

func call(url string) {
	body, _ := json.Marshal(map[string]any{"order": order(rand.Intn(4))})
	reply, err := http.Post(url, "application/json", bytes.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(io.Discard, reply.Body)
	reply.Body.Close()
}

func stacks() int {
	count, _ := runtime.MemProfile(nil, true)
	return count
}

func main() {
	wanted := flag.Int("stacks", 300, "in its heap profile, at least")
	flag.Parse()
	runtime.SetMutexProfileFraction(5)
	runtime.SetBlockProfileRate(10_000)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/checkout", checkout)
	go http.Serve(listener, nil)
	url := "http://" + listener.Addr().String() + "/checkout"

	usual := runtime.MemProfileRate
	runtime.MemProfileRate = 512
	for stacks() < *wanted {
		call(url)
	}
	runtime.MemProfileRate = usual
	runtime.GC()
	fmt.Println(listener.Addr().(*net.TCPAddr).Port, stacks())
	for range time.Tick(100 * time.Millisecond) {
		call(url)
	}
}
