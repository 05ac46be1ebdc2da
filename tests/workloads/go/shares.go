// A goroutine runs work > light (a quarter of the time) and heavy (the rest), each through the inlined spin.
// With an argument, it makes garbage instead, which keeps the runtime busy on its system stacks.
package main

import (
	"os"
	"runtime"
)

func spin(units int, state uint64) uint64 {
	for left := units * 250007; left > 0; left-- {
		state = state*state + 1
	}
	return state
}

//go:noinline
func light(state uint64) uint64 { return spin(1, state) }

//go:noinline
func heavy(state uint64) uint64 { return spin(3, state) }

//go:noinline
func work(done chan uint64) {
	state := uint64(3)
	for round := 0; round < 400; round++ {
		state = heavy(light(state))
	}
	done <- state
}

type node struct{ next *node }

func collect() {
	var head *node
	for i := 0; i < 2000000; i++ {
		head = &node{head}
	}
	for i := 0; i < 15; i++ {
		runtime.GC()
	}
	runtime.KeepAlive(head)
}

func main() {
	if len(os.Args) > 1 {
		collect()
		return
	}
	done := make(chan uint64)
	go work(done)
	<-done
}
