package harness

import (
	"errors"
	"os"
)

// Environment holds the binary under test and the shared servers, as exported by scripts/test.
type Environment struct {
	Binary       string // $SIDEPOST_BIN
	DatabaseURL  string // $DATABASE_URL, for a role that may create databases
	KafkaBrokers string // $KAFKA_BROKERS, separated by commas
}

// ReadEnvironment returns an error unless all three variables are set.
func ReadEnvironment() (Environment, error) {
	e := Environment{os.Getenv("SIDEPOST_BIN"), os.Getenv("DATABASE_URL"), os.Getenv("KAFKA_BROKERS")}
	if e.Binary == "" || e.DatabaseURL == "" || e.KafkaBrokers == "" {
		return e, errors.New("SIDEPOST_BIN, DATABASE_URL and KAFKA_BROKERS must be set; " +
			"`scripts/stack up` prints the last two")
	}
	return e, nil
}
