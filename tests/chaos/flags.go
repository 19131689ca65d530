package chaos

import (
	"errors"
	"flag"
	"strings"
)

// RegisterFlags defines the flags that scripts/chaos and scripts/test-upgrade share. The current
// values of o are their defaults.
func (o *Options) RegisterFlags(flags *flag.FlagSet) {
	flags.Uint64Var(&o.Seed, "seed", o.Seed, "determines the faults, the events and the handlers' behavior")
	flags.Float64Var(&o.EventsPerSecond, "rate", o.EventsPerSecond, "events per second; 0 is unlimited")
	flags.IntVar(&o.BrokerCount, "brokers", o.BrokerCount, "Kafka brokers: 1, or 3 for leader changes")
	flags.BoolVar(&o.UsePgBouncer, "pgbouncer", o.UsePgBouncer, "put PgBouncer between the replicas and Postgres")
	flags.BoolVar(&o.InjectHangs, "hangs", o.InjectHangs, "let handlers exceed their deadlines")
	flags.BoolVar(&o.IsVerbose, "verbose", o.IsVerbose, "log each stage's progress, and keep the replicas' logs")
	flags.DurationVar(&o.FaultInterval, "interval", o.FaultInterval, "the mean time between faults")
	flags.Func("faults", "all (the default), none, or some of "+strings.Join(listFaultNames(), ","),
		func(list string) (err error) {
			o.Faults, err = ParseFaults(list)
			return err
		})
}

// Validate returns an error that names the first flag with an invalid value.
func (o Options) Validate() error {
	switch {
	case o.Binary == "":
		return errors.New("the binary is not set; start this program with its script in scripts/")
	case o.Duration <= 0:
		return errors.New("--duration must be positive")
	case o.FaultInterval <= 0:
		return errors.New("--interval must be positive")
	case o.EventsPerSecond < 0:
		return errors.New("--rate must not be negative")
	case o.BrokerCount != 1 && o.BrokerCount != 3:
		return errors.New("--brokers must be 1 or 3")
	case o.ReplicaCount < 1 || o.ReplicaCount > 10:
		return errors.New("--replicas must be from 1 to 10")
	case o.ReplicaCount == 1 && o.HasSurvivor:
		return errors.New("--replicas must be at least 2 with --survivor or --campaign")
	}
	return nil
}
