// The `offsets` table: for each partition, the first offset that is not yet stored in the inbox.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "inbox/offset_rows.h"
#include "postgres/connection.h"

namespace sidepost::inbox {

// Returns the rows of `topics`, for every cluster id and topic id.
Result<std::vector<OffsetRow>> LoadOffsets(postgres::Connection& database,
                                           const std::vector<std::string>& topics);

// Inserts a row for each partition that has none.
Status InsertStartOffsets(postgres::Connection& database, const StartOffsets& start_offsets);

// The first statement of a transaction that stores messages. It takes the queue lock, and fails
// with kStale unless every row has its expected_offset.
postgres::Statement BuildAdvanceOffsetsStatement(const OffsetUpdates& updates);

// Decodes that statement's result: the next ctid_hint of each update.
std::vector<std::string> DecodeCtidHints(const postgres::Rows& rows);

// Selects `has_moved_offset`: true if any row is missing or does not have its expected_offset.
postgres::Statement BuildMovedOffsetQuery(const OffsetUpdates& updates);

}  // namespace sidepost::inbox
