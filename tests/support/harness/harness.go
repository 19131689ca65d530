// Package harness starts and controls real servers and sidecars for all Go tests and the benchmark.
package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"
)

// portReservations holds a bound UDP socket for each allocated port, so that no other call, in any
// process, allocates a port whose TCP server has not started yet or is restarting.
var portReservations sync.Map

// listenOnFreePort stays below the kernel's ephemeral range, which outgoing connections use.
func listenOnFreePort() (net.Listener, error) {
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", 10000+rand.IntN(10000))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		portReservations.Store(address, reservation)
		if listener, err := net.Listen("tcp", address); err == nil {
			return listener, nil
		}
	}
	return nil, errors.New("no free loopback port between 10000 and 20000")
}

// AllocateAddress reserves and returns a loopback host:port that has no listener.
func AllocateAddress() (string, error) {
	listener, err := listenOnFreePort()
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Sleep waits for duration. It returns false if ctx is done first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// WaitUntil calls condition every interval until it returns nil. After timeout it returns the last
// error of condition.
func WaitUntil(
	ctx context.Context, timeout, interval time.Duration, condition func(context.Context) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var lastErr error
	for {
		err := condition(ctx)
		if err == nil {
			return nil
		}
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		if !Sleep(ctx, interval) {
			return fmt.Errorf("condition not met within %s: %w", timeout, lastErr)
		}
	}
}
