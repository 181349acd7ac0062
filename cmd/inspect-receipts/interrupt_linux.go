package main

import (
	"syscall"
	"unsafe"
)

// leaveToKernel removes Go's handler, which runs on one thread while the others
// carry on. The kernel's default action stops them all as the signal is sent.
func leaveToKernel(sig syscall.Signal) {
	const maskSize = 8
	var defaultAction [8]uint64 // a zero struct sigaction, whatever its layout
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0)
}
