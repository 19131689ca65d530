package checker

import (
	"fmt"
	"testing"
	"time"
)

func TestArrivalCheckerDetectsLossPhantomsReorderingAndDuplicates(t *testing.T) {
	for name, test := range map[string]struct {
		checker  *ArrivalChecker
		arrivals []int
		expected string
	}{
		"keys are interleaved":  {NewArrivalChecker(4, 2), []int{1, 3, 0, 2}, "<nil>"},
		"a duplicate is late":   {NewArrivalChecker(4, 2), []int{0, 2, 0, 1, 3}, "<nil>"},
		"order is not checked":  {NewArrivalChecker(4, 0), []int{3, 2, 1, 0}, "<nil>"},
		"an event is lost":      {NewArrivalChecker(4, 2), []int{0, 1, 1, 3}, "1 of 4 events are missing"},
		"a key is reordered":    {NewArrivalChecker(4, 2), []int{2, 0, 1, 3}, "event 0 arrived after event 2 of the same key"},
		"an event is a phantom": {NewArrivalChecker(4, 2), []int{0, 1, 2, 3, 4}, "event 4 arrived but was never sent"},
		"an event is repeated":  {NewExactlyOnceChecker(2, 2), []int{0, 1, 0}, "event 0 arrived more than once"},
	} {
		for _, index := range test.arrivals {
			test.checker.RecordArrival(index, time.Now())
		}
		if actual := fmt.Sprint(test.checker.CheckArrivals()); actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}
