//go:build linux

package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/inspect-receipts/receipt/internal/rig"
)

// A cost is a whole process's wall time and peak memory.
type cost struct {
	wall time.Duration
	mib  float64
}

// run returns a command's output. A command that fails has no meaningful time, so that ends the run.
func run(args ...string) []byte {
	var stderr bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stderr = rig.Environ("COSIGN_PASSWORD="), &stderr
	out, err := cmd.Output()
	if err != nil {
		log.Panicf("%.300s: %v\n%s%s", fmt.Sprint(args), err, out, &stderr)
	}
	return out
}

// race runs the commands in turn for some rounds, so that they share any noise,
// and returns each one's median time and greatest memory.
func race(rounds int, commands ...[]string) []cost {
	walls, costs := make([][]time.Duration, len(commands)), make([]cost, len(commands))
	for range rounds {
		for i, command := range commands {
			var c cost
			must(fmt.Sscan(string(run(append([]string{must(os.Executable()), launchFlag}, command...)...)), &c.wall, &c.mib))
			walls[i], costs[i].mib = append(walls[i], c.wall), max(costs[i].mib, c.mib)
		}
	}
	for i := range costs {
		costs[i].wall = median(walls[i])
	}
	return costs
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

const launchFlag = "-launch"

// launch measures a command from a fresh process, because Linux starts a child's
// peak memory at its parent's.
func launch(args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	start := time.Now()
	check(cmd.Run())
	fmt.Println(int64(time.Since(start)), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
}
