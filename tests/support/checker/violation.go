// Package checker verifies Sidepost's delivery guarantees from outside: it sees only what the
// application committed and what receivers got, and shares no code with the daemon. ArrivalChecker
// checks one receiver while events arrive; FindViolations checks the History of a finished run.
package checker

// Kind is the class of a violation.
type Kind string

// The kinds of violation. Altered, Crashed and NotLive are detected by the caller during the run.
const (
	Lost                 Kind = "lost"
	Phantom              Kind = "phantom"
	OutOfOrder           Kind = "out of order"
	Repeated             Kind = "repeated effects"
	UnexpectedDeadLetter Kind = "unexpected dead letters"
	UnclearedBacklog     Kind = "uncleared backlogs"
	Altered              Kind = "altered"
	Crashed              Kind = "crashes"
	NotLive              Kind = "failed liveness probes"
)

// Kinds lists every Kind, in the order of reports.
var Kinds = []Kind{
	Lost, Phantom, OutOfOrder, Repeated, UnexpectedDeadLetter, UnclearedBacklog, Altered, Crashed, NotLive,
}

// Violation is one instance of a violated guarantee.
type Violation struct {
	Kind   Kind
	Detail string
}
