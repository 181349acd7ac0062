//go:build !linux

package postgres

import (
	"syscall"
	"testing"
)

func unprivileged(_ testing.TB, bin, _ string) (string, *syscall.SysProcAttr) { return bin, nil }
