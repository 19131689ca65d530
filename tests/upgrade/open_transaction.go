package upgrade

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sidepost/tests/support/harness"
)

const (
	pacedWriterCount = 4
	// pacedWriterInterval is far above a transaction's normal duration, so the commit rate drops
	// only when transactions are blocked, and does not measure the machine's speed.
	pacedWriterInterval    = 100 * time.Millisecond
	maxBaselineDuration    = 5 * time.Second
	maxTransactionDuration = time.Second
	minCommitRateRatio     = 0.8
)

type writeMeasurement struct {
	commitsPerSecond float64
	maxDuration      time.Duration
}

// runBesideOpenTransaction calls replaceBinary while a transaction with an uncommitted publish is
// open, and commits it OpenTransactionDuration after replaceBinary has returned. The other
// transactions must meet maxTransactionDuration and minCommitRateRatio meanwhile. The new replica
// need not become ready before the commit.
func (s *scenario) runBesideOpenTransaction(ctx context.Context, replaceBinary func() error) error {
	baseline, err := s.measureWrites(ctx, func() error {
		harness.Sleep(ctx, min(s.OpenTransactionDuration/2, maxBaselineDuration))
		return nil
	})
	if err != nil {
		return err
	}
	tx, err := s.application.pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback(ctx)
	e := newEvent(mainTopic, "open-transaction", acceptedType)
	s.application.expectEffect(e)
	if err := s.application.writeEvent(ctx, tx, publishSQL, e); err != nil {
		return err
	}
	// The previous process stops first, so that its shutdown does not dilute the measurement.
	if err := replaceBinary(); err != nil {
		return err
	}
	actual, err := s.measureWrites(ctx, func() error {
		harness.Sleep(ctx, s.OpenTransactionDuration)
		return tx.Commit(ctx)
	})
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("beside a transaction open for %s: %.1f commits/s (baseline %.1f), longest transaction %s",
		s.OpenTransactionDuration, actual.commitsPerSecond, baseline.commitsPerSecond, actual.maxDuration.Round(time.Millisecond))
	if actual.maxDuration >= maxTransactionDuration || actual.commitsPerSecond < minCommitRateRatio*baseline.commitsPerSecond {
		return fmt.Errorf("%s; expected at least %.0f%% of the baseline, and under %s",
			summary, 100*minCommitRateRatio, maxTransactionDuration)
	}
	s.run.Logf("%s", summary)
	return nil
}

// measureWrites runs the paced writers until action returns. Each starts one transaction per
// pacedWriterInterval, and skips the intervals that pass while it is blocked.
func (s *scenario) measureWrites(ctx context.Context, action func() error) (measurement writeMeasurement, err error) {
	var mutex sync.Mutex
	commitCount, startTime := 0, time.Now()
	pacingContext, stopWriters := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		defer stopWriters()
		return action()
	})
	for writerIndex := range pacedWriterCount {
		sql := []string{publishSQL, insertSQL, insertAdoptedSQL}[writerIndex%3]
		group.Go(func() error {
			for harness.Sleep(pacingContext, pacedWriterInterval-time.Since(startTime)%pacedWriterInterval) {
				transactionStart := time.Now()
				e := newEvent(mainTopic, fmt.Sprint("paced-writer-", writerIndex), acceptedType)
				if err := s.application.publishEvent(ctx, sql, e); err != nil {
					return err
				}
				mutex.Lock()
				commitCount++
				measurement.maxDuration = max(measurement.maxDuration, time.Since(transactionStart))
				mutex.Unlock()
			}
			return nil
		})
	}
	err = group.Wait()
	measurement.commitsPerSecond = float64(commitCount) / time.Since(startTime).Seconds()
	return measurement, err
}
