// Functions without branches, one for each kind of frame that Go makes on aarch64. It is never run: a test
// steps through its machine code.
package main

var sum int

//go:noinline
func frameless() { sum++ }

//go:noinline
func leafWithFrame(index int) {
	var numbers [8]int
	numbers[index&7] = sum
	sum = numbers[sum&7]
}

//go:noinline
func smallFrame() {
	frameless()
	leafWithFrame(sum)
}

//go:noinline
func largeFrame() {
	var numbers [32]int
	numbers[sum&31] = sum
	smallFrame()
	frameless()
	sum = numbers[sum&31]
}

func main() {
	largeFrame()
	sum++
}
