//go:build !unix

package score

import "os/exec"

// runGroup runs cmd. Without process groups, only cmd itself can be killed.
func runGroup(cmd *exec.Cmd) error { return cmd.Run() }
