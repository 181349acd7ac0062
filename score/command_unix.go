//go:build unix

package score

import (
	"os/exec"
	"syscall"
)

// runGroup runs cmd in a process group of its own, and leaves nothing in that group alive.
func runGroup(cmd *exec.Cmd) error {
	kill := func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.SysProcAttr, cmd.Cancel = &syscall.SysProcAttr{Setpgid: true}, kill
	if err := cmd.Start(); err != nil {
		return err
	}
	err := cmd.Wait()
	_ = kill() // it fails when the group is already empty
	return err
}
