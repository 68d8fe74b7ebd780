// Spends its time in main.outer, into which main.inner is inlined.
package main

func inner(value uint64) uint64 {
	value ^= value << 13
	value ^= value >> 7
	return value ^ value<<17
}

//go:noinline
func outer(value uint64) uint64 {
	for turn := 0; turn < 50_000_000; turn++ {
		value = inner(value)
	}
	return value
}

func main() {
	println(outer(1))
}
