#pragma once

#include <map>
#include <string>
#include <utility>

#include "base/result.h"
#include "postgres/connection.h"
#include "telemetry/metrics.h"

namespace sidepost::maintenance {

// The gauges whose values come from the database. They are sampled in the background, so that a
// scrape never waits for Postgres. Used only by the housekeeping thread.
class BacklogGauges {
 public:
  // One round trip. After a failure the gauges keep their last values.
  Status SampleDatabase(postgres::Connection& database);

 private:
  using Series = std::pair<const telemetry::GaugeFamily*, std::string>;

  const telemetry::GaugeFamily outbox_backlog_{
      "sidepost_outbox_backlog", "Committed events that Kafka has not acknowledged.", {"topic"}};
  const telemetry::GaugeFamily outbox_age_{
      "sidepost_outbox_oldest_age_seconds", "Age of the oldest unsent event.", {"topic"}};
  const telemetry::GaugeFamily inbox_backlog_{
      "sidepost_inbox_backlog", "Messages that the handler has not finished.", {"handler"}};
  const telemetry::GaugeFamily inbox_age_{
      "sidepost_inbox_oldest_age_seconds", "Age of the oldest unfinished message.", {"handler"}};
  const telemetry::GaugeFamily held_keys_{
      "sidepost_held_keys", "Keys that wait for a failed message's next attempt.", {"handler"}};
  const telemetry::GaugeFamily held_age_{"sidepost_oldest_held_age_seconds",
                                         "Age of the oldest message that holds its key.",
                                         {"handler"}};
  const telemetry::GaugeFamily dead_letters_{
      "sidepost_dead_letters_pending",
      "Dead letters that have not been replayed, discarded or erased.",
      {"direction"}};
  const telemetry::GaugeFamily paused_{
      "sidepost_paused", "1 while the outbox or a handler is paused.", {"target"}};
  const telemetry::GaugeFamily table_size_{
      "sidepost_table_size_bytes", "Size on disk, with indexes and TOAST data.", {"table"}};

  // The last sample's non-zero values, so that a series absent from the next sample is reset to 0.
  std::map<Series, double> values_;
};

}  // namespace sidepost::maintenance
