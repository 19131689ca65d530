#include "maintenance/gauges.h"

#include <algorithm>
#include <string_view>

#include "base/time.h"
#include "maintenance/gauges.sql.h"
#include "postgres/batch.h"

namespace sidepost::maintenance {

Status BacklogGauges::SampleDatabase(postgres::Connection& database) {
  postgres::Batch batch;
  const postgres::StatementId topics = batch.Add(sql::kListOutboxBacklogs);
  const postgres::StatementId handlers = batch.Add(sql::kListHandlerBacklogs);
  const postgres::StatementId dead_letter_counts = batch.Add(sql::kCountPendingDeadLetters);
  const postgres::StatementId pause_states = batch.Add(sql::kListPauseStates);
  const postgres::StatementId table_sizes = batch.Add(sql::kListTableSizes);
  const postgres::BatchResults results = SP_TRY(database.RunBatch(batch));

  for (auto& [series, value] : values_) value = 0;
  const auto set_value = [this](const telemetry::GaugeFamily& family, std::string_view label,
                                auto value) {
    values_[{&family, std::string(label)}] = std::max(0.0, static_cast<double>(value));
  };
  for (const postgres::Row& row : results[topics]) {
    const std::string_view topic = row.GetText("name");
    set_value(outbox_backlog_, topic, row.GetInt("backlog"));
    set_value(outbox_age_, topic, ToSeconds(row.Get<Duration>("oldest_age")));
  }
  for (const postgres::Row& row : results[handlers]) {
    const std::string_view handler = row.GetText("name");
    set_value(inbox_backlog_, handler, row.GetInt("backlog"));
    set_value(inbox_age_, handler, ToSeconds(row.Get<Duration>("oldest_age")));
    set_value(held_keys_, handler, row.GetInt("held_keys"));
    set_value(held_age_, handler, ToSeconds(row.Get<Duration>("oldest_held_age")));
  }
  set_value(dead_letters_, "outbox", results[dead_letter_counts].front().GetInt("outbox_count"));
  set_value(dead_letters_, "inbox", results[dead_letter_counts].front().GetInt("inbox_count"));
  for (const postgres::Row& row : results[pause_states]) {
    set_value(paused_, row.GetText("target"), row.GetBool("paused"));
  }
  for (const postgres::Row& row : results[table_sizes]) {
    set_value(table_size_, row.GetText("table_name"), row.GetInt("size_bytes"));
  }

  for (const auto& [series, value] : values_) series.first->GetSeries({series.second}).Set(value);
  std::erase_if(values_, [](const auto& sample) { return sample.second == 0; });
  return {};
}

}  // namespace sidepost::maintenance
