package compat

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"emberbox/cmd/internal/client"
	"emberbox/server/api"
)

// RelayCommand is the subcommand of this program that must call RunRelay.
const RelayCommand = "compat-relay"

const (
	watchInterval = 100 * time.Millisecond
	answerLimit   = 30 * time.Second
)

// report is all that the relay's process writes. It is not JSON, since a variable may hold any bytes.
type report struct {
	Environment []string
	Failure     string
}

// Launch starts a relay that lasts as long as this process, and returns the environment that leads to it. The caller
// then becomes the program, so that nothing stands between the program and its terminal, its signals or its parent.
func Launch() ([]string, error) {
	got, err := startRelay()
	if err != nil {
		return nil, fmt.Errorf("start the relay: %w", err)
	}
	if got.Failure != "" {
		return nil, errors.New(got.Failure)
	}
	return got.Environment, nil
}

func startRelay() (got report, err error) {
	cmd := relayProcess(strconv.Itoa(os.Getpid()))
	output, err := cmd.StdoutPipe()
	if err != nil {
		return got, err
	}
	if err := cmd.Start(); err != nil {
		return got, err
	}
	decodeErr := gob.NewDecoder(output).Decode(&got)
	waitErr := cmd.Wait()
	return got, errors.Join(decodeErr, waitErr)
}

func relayProcess(args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", append([]string{RelayCommand}, args...)...)
	cmd.Args[0] = os.Args[0]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// RunRelay is the process that Launch starts. It first starts itself again and exits,
// so that a program which waits for all its children does not wait for the relay.
func RunRelay(args []string, lookup client.Lookup) error {
	if len(args) == 1 {
		cmd := relayProcess(args[0], "detached")
		cmd.Stdout = os.Stdout
		return cmd.Start()
	}
	pid, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	program, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	// A supervisor may signal both at once, and the program still has its sandboxes to delete.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var result report
	rl, err := connect(lookup)
	if err == nil {
		defer os.RemoveAll(rl.dir)
		result.Environment, err = rl.environment(os.Environ())
	}
	if err != nil {
		result.Failure = err.Error()
	}
	reportErr := gob.NewEncoder(os.Stdout).Encode(result)
	if err := errors.Join(err, reportErr); err != nil {
		return err
	}
	for !errors.Is(program.Signal(syscall.Signal(0)), os.ErrProcessDone) {
		time.Sleep(watchInterval)
	}
	return nil
}

func connect(lookup client.Lookup) (*relay, error) {
	config, err := lookup.Config()
	if err != nil {
		return nil, err
	}
	server := client.Client{Config: config}
	ctx, cancel := context.WithTimeout(context.Background(), answerLimit)
	defer cancel()
	// This tries the key too, so that the program's own errors need not be about a key that it never saw.
	err = server.Call(ctx, http.MethodGet, "/sandboxes?limit=1", nil, new([]api.Sandbox))
	var health api.Health
	if err == nil {
		err = server.Call(ctx, http.MethodGet, "/health", nil, &health)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the server at %s does not answer; check EMBERBOX_URL", server.URL)
	}
	if err != nil {
		return nil, err
	}
	return start(ctx, server, health.Domain)
}
