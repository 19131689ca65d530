#include "outbox/event_batch.h"

#include <fmt/core.h>

#include <cstddef>

#include "outbox/event_batch.sql.h"

namespace sidepost::outbox {
namespace {

std::string BuildInsertEventBatchSql() {
  constexpr int kFirstTextFieldParameter = 13;
  const auto format_fields = [](std::string_view pattern) {
    return message::FormatFieldList(pattern, &message::TextField::is_in_api,
                                    kFirstTextFieldParameter);
  };
  return fmt::format(fmt::runtime(sql::kInsertEventBatch),
                     fmt::arg("text_fields", format_fields("{name}")),
                     fmt::arg("text_field_values", format_fields("nullif({name}, '')")),
                     fmt::arg("text_field_parameters", format_fields("${number}")));
}

template <typename T, typename Member>
postgres::Array<T> BuildEventColumn(std::span<const NewEvent> events, Member NewEvent::* member) {
  postgres::Array<T> column;
  for (const NewEvent& event : events) {
    const std::optional value = event.*member;
    value ? column.Add(T{*value}) : column.AddNull();
  }
  return column;
}

postgres::Statement BuildInsertEventBatchStatement(std::span<const NewEvent> events) {
  static const std::string kSql = BuildInsertEventBatchSql();
  postgres::Array<std::string_view> headers;
  postgres::Array<int> last_header_indexes;
  for (const NewEvent& event : events) {
    for (const auto& [name, value] : event.headers) {
      headers.Add(name);
      headers.Add(value);
    }
    last_header_indexes.Add(static_cast<int>(headers.size()));
  }
  postgres::Statement statement(
      kSql, BuildEventColumn<std::string_view>(events, &NewEvent::type),
      BuildEventColumn<postgres::Bytes>(events, &NewEvent::payload),
      BuildEventColumn<std::string_view>(events, &NewEvent::key),
      BuildEventColumn<std::string_view>(events, &NewEvent::id),
      BuildEventColumn<std::string_view>(events, &NewEvent::topic), std::move(last_header_indexes),
      BuildEventColumn<int>(events, &NewEvent::version),
      BuildEventColumn<Timestamp>(events, &NewEvent::occurred_at),
      BuildEventColumn<Timestamp>(events, &NewEvent::deliver_at),
      BuildEventColumn<bool>(events, &NewEvent::is_tombstone), std::move(headers),
      BuildEventColumn<postgres::Bytes>(events, &NewEvent::key_bytes));
  for (const message::TextField& field : message::kTextFields) {
    if (!field.is_in_api) continue;
    postgres::Array<std::string_view> values;
    for (const NewEvent& event : events) values.Add(event.fields.*field.member);
    statement.Bind(std::move(values));
  }
  return statement;
}

// Inserts `events` in a transaction that is always rolled back.
Status ValidateEvents(postgres::Connection& database, std::span<const NewEvent> events) {
  bool is_valid = false;
  const Status status = database.RunTransaction([&]() -> Status {
    SP_TRY(database.Run(BuildInsertEventBatchStatement(events)));
    is_valid = true;
    return MakeError(ErrorKind::kInternal, "rollback requested");
  });
  return is_valid ? Status() : status;
}

}  // namespace

Result<std::vector<std::string>> InsertEvents(postgres::Connection& database,
                                              std::span<const NewEvent> events,
                                              postgres::Batch batch) {
  const postgres::StatementId insert_id = batch.Add(BuildInsertEventBatchStatement(events));
  const postgres::BatchResults results = SP_TRY(database.RunBatch(batch));
  const postgres::Rows& rows = results[insert_id];
  const postgres::Column id_column = rows.GetColumn("id");
  std::vector<std::string> ids;
  ids.reserve(rows.size());
  for (const postgres::Row row : rows) ids.emplace_back(row.GetText(id_column));
  return ids;
}

// An unfinalized schema and a log position that is in use are conflicts too, and store nothing.
bool IsDuplicateIdError(const Error& error) {
  return error.kind == ErrorKind::kConflict && error.message.contains("outbox_pkey");
}

std::optional<InvalidEvent> FindFirstInvalidEvent(postgres::Connection& database,
                                                  std::span<const NewEvent> events) {
  // The events before `begin` are valid. The first invalid one, if any, is before `end`.
  std::size_t begin = 0;
  std::size_t end = events.size();
  while (begin < end) {
    const std::size_t event_count = (end - begin + 1) / 2;
    const Status status = ValidateEvents(database, events.subspan(begin, event_count));
    if (status) {
      begin += event_count;
    } else if (status.error().kind != ErrorKind::kInvalid) {
      break;
    } else if (event_count == 1) {
      return InvalidEvent{.index = begin, .error = status.error()};
    } else {
      end = begin + event_count;
    }
  }
  return std::nullopt;
}

}  // namespace sidepost::outbox
