// 75% of the time is in alpha;leaf and 25% in beta;leaf.
package main

import (
	"runtime"
	"syscall"
	"unsafe"
)

const clockThreadCPUTime = 3

var turns int

//go:noinline
func threadTimeNs() int64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

//go:noinline
func leaf(durationMs int64) {
	for endNs := threadTimeNs() + durationMs*1000000; threadTimeNs() < endNs; {
		for turn := 0; turn < 50000; turn++ {
			turns += turn
		}
	}
}

//go:noinline
func alpha() {
	leaf(18)
}

//go:noinline
func beta() {
	leaf(6)
}

func main() {
	runtime.LockOSThread()
	for round := 0; round < 10; round++ {
		alpha()
		beta()
	}
}
