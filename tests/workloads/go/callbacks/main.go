// main > enter_c > backInGo > inner_c, with work at each of the last three.
package main

// void enter_c(void);
// void inner_c(void);
import "C"

var state uint64

//export backInGo
func backInGo() {
	for left := 0; left < 300000; left++ {
		state = state*state + 1
	}
	C.inner_c()
}

func main() {
	for lap := 0; lap < 1000; lap++ {
		C.enter_c()
	}
}
