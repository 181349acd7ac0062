//go:build !linux

package main

import "syscall"

func leaveToKernel(syscall.Signal) {}
