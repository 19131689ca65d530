// A page is a k-way merge of every EntrySource of every service. The page token holds one cursor
// for each source, so no row is skipped or repeated where a source's sort order and its timestamps
// disagree.

#include "reports/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "message/identity.h"
#include "operations/limits.h"
#include "operations/proto_fields.h"
#include "reports/entries.h"
#include "reports/journey.h"

namespace sidepost::reports {
namespace {

// One EntrySource of one service.
struct MergeInput {
  std::optional<EntryCursor> cursor;
  std::vector<FoundEntry> entries;
  std::size_t next_index = 0;
};

// For each input: `<sort_key>.<id_hash>_`, or `_` if it has no cursor.
std::string EncodeSearchToken(const std::vector<MergeInput>& inputs) {
  std::string token;
  for (const MergeInput& input : inputs) {
    if (input.cursor) {
      const auto id = message::FormatHex(input.cursor->id_hash);
      token += fmt::format("{}.{}", input.cursor->sort_key, std::string_view(id.data(), id.size()));
    }
    token += '_';
  }
  return token;
}

Result<std::vector<MergeInput>> DecodeSearchToken(std::string_view token, std::size_t input_count) {
  std::vector<MergeInput> inputs(input_count);
  if (token.empty()) return inputs;
  std::string_view remaining = token;
  for (MergeInput& input : inputs) {
    const std::string_view part = remaining.substr(0, remaining.find('_'));
    remaining.remove_prefix(std::min(remaining.size(), part.size() + 1));
    const std::size_t dot_index = part.find('.');
    if (const auto sort_key = ParseInteger<std::int64_t>(part.substr(0, dot_index))) {
      input.cursor = {.sort_key = *sort_key,
                      .id_hash = message::HashId(part.substr(dot_index + 1))};
    }
  }
  if (EncodeSearchToken(inputs) != token) return operations::MakePageTokenError();
  return inputs;
}

// Returns the input whose next entry sorts first, or nullptr if all are exhausted.
MergeInput* SelectNextInput(std::vector<MergeInput>& inputs, bool oldest_first) {
  MergeInput* selected = nullptr;
  const auto get_next_time = [](const MergeInput& input) {
    return operations::ToTimestamp(input.entries[input.next_index].entry.stored_at());
  };
  for (MergeInput& input : inputs) {
    if (input.next_index == input.entries.size()) continue;
    if (selected == nullptr || (get_next_time(input) < get_next_time(*selected)) == oldest_first) {
      selected = &input;
    }
  }
  return selected;
}

Result<v1::SearchResponse> ReadSearchPage(std::span<operations::Session> sessions,
                                          const v1::SearchRequest& request) {
  const auto filter =
      SP_TRY(operations::Filter::Parse(request.filter(), "search", {"handler", "reason"}));
  const std::int32_t limit = SP_TRY(operations::ResolvePageSize(request.limit()));
  auto inputs =
      SP_TRY(DecodeSearchToken(request.page_token(), sessions.size() * kEntrySources.size()));
  auto input = inputs.begin();
  for (operations::Session& session : sessions) {
    const Status status = session.RunTransaction([&]() -> Status {
      for (const EntrySource source : kEntrySources) {
        const EntryQuery query{.source = source,
                               .limit = limit + 1,
                               .oldest_first = request.oldest_first(),
                               .after = input->cursor};
        (input++)->entries = SP_TRY(FindEntries(session, filter, query));
      }
      return {};
    });
    if (!status) {
      return MakeError(status.error().kind, "{}: {}", session.topology().service,
                       status.error().message);
    }
  }

  v1::SearchResponse page;
  while (MergeInput* next_input = SelectNextInput(inputs, request.oldest_first())) {
    if (page.entries_size() == limit) {
      page.set_next_page_token(EncodeSearchToken(inputs));
      break;
    }
    auto& [entry, cursor] = next_input->entries[next_input->next_index++];
    next_input->cursor = cursor;
    *page.add_entries() = std::move(entry);
  }
  if (page.entries().empty()) SP_TRY(filter.ValidateUnmatchedId());
  return page;
}

// Replaces the filter with the correlation id of the request's first match, if that has one.
Result<v1::SearchRequest> BuildRelatedRequest(std::span<operations::Session> sessions,
                                              v1::SearchRequest request) {
  v1::SearchRequest first_match_request = request;
  first_match_request.clear_page_token();
  first_match_request.set_limit(1);
  const v1::SearchResponse page = SP_TRY(ReadSearchPage(sessions, first_match_request));
  if (!page.entries().empty() && !page.entries(0).correlation_id().empty()) {
    request.clear_filter();
    request.mutable_filter()->set_correlation_id(page.entries(0).correlation_id());
  }
  return request;
}

}  // namespace

Result<v1::SearchResponse> SearchEntries(std::span<operations::Session> sessions,
                                         const v1::SearchRequest& request) {
  const v1::Filter& filter = request.filter();
  if (filter.key().empty() && filter.correlation_id().empty() && filter.id().empty()) {
    return MakeError(ErrorKind::kInvalid, "search needs a key, a correlation id or an id");
  }
  const v1::SearchRequest effective_request =
      request.related() ? SP_TRY(BuildRelatedRequest(sessions, request)) : request;
  v1::SearchResponse page = SP_TRY(ReadSearchPage(sessions, effective_request));
  BuildJourney(page, GetWallTime());
  return page;
}

}  // namespace sidepost::reports
