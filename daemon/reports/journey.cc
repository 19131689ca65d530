#include "reports/journey.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dead_letters/reasons.h"
#include "message/identity.h"
#include "operations/proto_fields.h"

namespace sidepost::reports {
namespace {

struct JourneyEvent {
  std::vector<const v1::Entry*> rows;      // Outbox entries first, then by stored_at.
  std::vector<std::size_t> child_indexes;  // The events that this one caused.
  bool has_parent = false;
  bool is_visited = false;
};

template <typename TimedMessage>
void SetTimeSpan(std::optional<Timestamp> start, Timestamp end, TimedMessage& timed_message) {
  if (!start) return;
  operations::SetTimestamp(*start, *timed_message.mutable_started_at());
  operations::SetDuration(end - *start, *timed_message.mutable_took());
}

void AddAttempts(const v1::Handling& handling, v1::Hop& hop) {
  if (handling.failure_times().empty()) return;
  std::vector<Timestamp> end_times;
  for (const auto& time : handling.failure_times()) {
    end_times.push_back(operations::ToTimestamp(time));
  }
  const bool is_finished = handling.state() == "finished";
  if (is_finished) end_times.push_back(operations::ToTimestamp(handling.finished_at()));

  auto attempt_number = handling.attempts() - static_cast<std::uint32_t>(end_times.size());
  std::optional<Timestamp> start;
  if (attempt_number == 0) start = operations::ToTimestamp(hop.started_at());
  for (const Timestamp end : end_times) {
    v1::Attempt& attempt = *hop.add_timed_attempts();
    attempt.set_number(++attempt_number);
    attempt.set_state(is_finished && attempt_number == handling.attempts() ? "finished" : "failed");
    SetTimeSpan(std::exchange(start, end), end, attempt);
  }
}

v1::Hop& AddHop(v1::JourneyNode& node, const v1::Entry& row, const char* stage,
                std::optional<Timestamp> start, Timestamp end) {
  v1::Hop& hop = *node.add_hops();
  hop.set_service(row.service());
  hop.set_stage(stage);
  hop.set_state(row.state());
  SetTimeSpan(start, end, hop);
  return hop;
}

void AddHandlings(v1::JourneyNode& node, const v1::Entry& row, const char* stage,
                  Timestamp first_start, Timestamp now) {
  std::map<std::string, Timestamp> start_times;  // Per handler: the end of its previous handling.
  for (const v1::Handling& handling : row.handlings()) {
    const Timestamp end =
        handling.has_finished_at() ? operations::ToTimestamp(handling.finished_at()) : now;
    Timestamp& start = start_times.try_emplace(handling.handler(), first_start).first->second;
    v1::Hop& hop = AddHop(node, row, stage, std::exchange(start, end), end);
    hop.set_handler(handling.handler());
    hop.set_state(handling.state());
    hop.set_attempts(handling.attempts());
    hop.set_last_error(handling.last_error());
    AddAttempts(handling, hop);
  }
}

void PopulateNode(const JourneyEvent& event, Timestamp now, v1::JourneyNode& node) {
  const v1::Entry& first_row = *event.rows.front();
  node.set_id(first_row.id());
  node.set_type(first_row.type());
  node.set_topic(first_row.topic());
  node.set_correlation_id(first_row.correlation_id());
  if (first_row.has_key()) node.set_key(first_row.key());

  std::optional<Timestamp> commit_time;
  for (const v1::Entry* row : event.rows) {
    const Timestamp stored_time = operations::ToTimestamp(row->stored_at());
    if (row->direction() == "inbox") {
      v1::Hop& hop = AddHop(node, *row, "kafka", commit_time, stored_time);
      if (!row->handlings().empty()) hop.set_state("received");
      AddHandlings(node, *row, "handle", stored_time, now);
      continue;
    }
    if (row->has_committed_at()) commit_time = operations::ToTimestamp(row->committed_at());
    AddHandlings(node, *row, "publish", stored_time, now);
    if (row->state() == "sent" || row->handlings().empty()) {
      AddHop(node, *row, "publish", stored_time, commit_time.value_or(stored_time));
    }
  }
}

void AppendSubtree(std::vector<JourneyEvent>& events, std::size_t index, std::uint32_t depth,
                   Timestamp now, v1::SearchResponse& page) {
  if (std::exchange(events[index].is_visited, true)) return;
  v1::JourneyNode& node = *page.add_tree();
  node.set_depth(depth);
  PopulateNode(events[index], now, node);
  for (const std::size_t child_index : events[index].child_indexes) {
    AppendSubtree(events, child_index, depth + 1, now, page);
  }
}

// Groups the entries by id and topic, oldest event first. A conflicting record is another event.
std::vector<JourneyEvent> GroupByEvent(const v1::SearchResponse& page) {
  std::vector<const v1::Entry*> rows;
  for (const v1::Entry& entry : page.entries()) rows.push_back(&entry);
  std::ranges::stable_sort(rows, {}, [](const v1::Entry* row) {
    return std::pair(operations::ToTimestamp(row->stored_at()), row->offset());
  });

  std::vector<JourneyEvent> events;
  std::map<std::pair<message::Id, std::string>, std::size_t> index_by_event;
  for (const v1::Entry* row : rows) {
    if (std::ranges::count(row->handlings(), dead_letters::kIdConflict, &v1::Handling::reason) >
        0) {
      events.emplace_back().rows.push_back(row);
      continue;
    }
    const auto [slot, is_inserted] =
        index_by_event.try_emplace({message::HashId(row->id()), row->topic()}, events.size());
    if (is_inserted) events.emplace_back();
    // The outbox entry goes first regardless of stored_at, because the services' clocks may be
    // skewed.
    auto& event_rows = events[slot->second].rows;
    event_rows.insert(row->direction() == "outbox" ? event_rows.begin() : event_rows.end(), row);
  }
  return events;
}

}  // namespace

void BuildJourney(v1::SearchResponse& page, Timestamp now) {
  std::vector<JourneyEvent> events = GroupByEvent(page);
  std::map<message::Id, std::size_t> index_by_id;
  for (std::size_t i = 0; i < events.size(); ++i) {
    index_by_id.try_emplace(message::HashId(events[i].rows.front()->id()), i);
  }
  for (std::size_t i = 0; i < events.size(); ++i) {
    const auto parent = index_by_id.find(message::HashId(events[i].rows.front()->causation_id()));
    if (parent == index_by_id.end() || parent->second == i) continue;
    events[parent->second].child_indexes.push_back(i);
    events[i].has_parent = true;
  }
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (!events[i].has_parent) AppendSubtree(events, i, 0, now, page);
  }
  // Applications set causation ids, so they can form cycles, which have no root.
  for (std::size_t i = 0; i < events.size(); ++i) AppendSubtree(events, i, 0, now, page);
}

}  // namespace sidepost::reports
