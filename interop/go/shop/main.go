// A service that Pyroscope's Go SDK profiles.
package main

import (
	"context"
	"log"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/grafana/pyroscope-go"
)

var (
	kept  [][]byte
	total uint64
)

func main() {
	runtime.SetMutexProfileFraction(1)
	runtime.SetBlockProfileRate(1)
	profiler, err := pyroscope.Start(pyroscope.Config{
		ApplicationName:   "shop.go",
		ServerAddress:     os.Getenv("SERVER"),
		BasicAuthUser:     "any",
		BasicAuthPassword: os.Getenv("TOKEN"),
		TenantID:          "team-a",
		Tags:              map[string]string{"region": "eu-west"},
		UploadRate:        2 * time.Second,
		ProfileTypes: append(pyroscope.DefaultProfileTypes, pyroscope.ProfileGoroutines,
			pyroscope.ProfileMutexCount, pyroscope.ProfileMutexDuration,
			pyroscope.ProfileBlockCount, pyroscope.ProfileBlockDuration),
	})
	if err != nil {
		log.Fatal(err)
	}
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("endpoint", "checkout"), func(context.Context) {
		slow_checkout()
	})
	pyroscope.TagWrapper(context.Background(), pyroscope.Labels("span_id", "f0f067aa0ba902b7"), func(context.Context) {
		fast_lookup()
	})
	contend()
	kept = append(kept, make([]byte, 32<<20))
	runtime.GC()
	profiler.Flush(true)
	if err := profiler.Stop(); err != nil {
		log.Fatal(err)
	}
}

// The names are those of the same functions in the other languages.
func slow_checkout() { burn(2 * time.Second) }
func fast_lookup()   { burn(time.Second) }

func burn(length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); {
		for range 1000 {
			total = price(total)
		}
	}
}

// Too long for the compiler to inline, unless a profile tells it that the call is hot.
func price(cents uint64) uint64 {
	for item := range uint64(8) {
		cents = cents*31 + cents>>3 ^ cents<<7 + item*item
		cents = cents*37 + cents>>5 ^ cents<<9 + item*cents
		cents = cents*41 + cents>>7 ^ cents<<11 + item*item
		cents = cents*43 + cents>>9 ^ cents<<13 + item*cents
		cents = cents*47 + cents>>11 ^ cents<<15 + item*item
	}
	return cents
}

func contend() {
	var lock sync.Mutex
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			lock.Lock()
			defer lock.Unlock()
			time.Sleep(20 * time.Millisecond)
		})
	}
	workers.Wait()
}
