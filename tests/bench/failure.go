package main

import (
	"context"
	"fmt"
	"time"

	"sidepost/tests/support/harness"
)

// A partial result is unusable, so a trial's steps panic with a failure. Deferred cleanups run, and
// catchFailure converts the failure to an error.
type failure struct{ error }

func panicOnError(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	panicOnError(err)
	return value
}

func failf(format string, args ...any) { panicOnError(fmt.Errorf(format, args...)) }

func catchFailure(step func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	step()
	return nil
}

// runInBackground runs step on a goroutine. The returned function waits for it, and propagates its
// failure.
func runInBackground(step func()) (wait func()) {
	done := make(chan error, 1)
	go func() { done <- catchFailure(step) }()
	return func() { panicOnError(<-done) }
}

// runInParallel runs step(0) to step(count-1) concurrently.
func runInParallel(count int, step func(int)) {
	for i := range count {
		defer runInBackground(func() { step(i) })()
	}
}

// progressTimeout is the longest time that a trial may make no progress.
const progressTimeout = time.Minute

// waitUntil repeats step until it succeeds, for at most progressTimeout.
func waitUntil(ctx context.Context, step func()) {
	panicOnError(harness.WaitUntil(ctx, progressTimeout, 10*time.Millisecond, func(context.Context) error {
		return catchFailure(step)
	}))
}
