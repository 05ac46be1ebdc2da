// Spends its time in C, called from Go.
package main

// #include "../spin.h"
// REAL_FUNCTION static void inner(void) { spin(1); }
// REAL_FUNCTION static void in_c(void) { FOR_CPU_SECONDS(0.5) inner(); }
import "C"

//go:noinline
func callC() { C.in_c() }

func main() { callC() }
