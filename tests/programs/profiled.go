// Writes Go's own CPU, heap and block profiles into the current folder.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte
var sum int

func mix(value int) int { return value * value % 7 }

//go:noinline
func spin() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 200e6; syscall.Getrusage(0, &usage) {
		for turn := 0; turn < 500000; turn++ {
			sum += mix(turn + sum)
		}
	}
}

//go:noinline
func hold() {
	for block := 0; block < 16; block++ {
		kept = append(kept, make([]byte, 1<<20))
	}
	kept = append([][]byte{}, kept[:4]...)
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu"))
	spin()
	pprof.StopCPUProfile()
	hold()
	<-time.After(10 * time.Millisecond)
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "block", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
