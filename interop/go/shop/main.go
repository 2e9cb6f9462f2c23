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

var kept [][]byte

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
	fast_lookup()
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
	}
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
