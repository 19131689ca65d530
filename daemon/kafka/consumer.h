#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "base/wakeup.h"
#include "kafka/settings.h"
#include "message/record.h"

namespace sidepost::kafka {

struct TopicPartitionOffset {
  std::string topic;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::string metadata{};  // Sent with a commit.
};

// A record, or the end of a partition.
struct PollResult {
  std::string_view topic;
  std::int32_t partition = 0;
  std::int64_t next_offset = 0;
  // The record at `next_offset - 1`. Unset at the end of the partition, which may be past its last
  // record, because transaction markers and aborted records also have offsets.
  std::optional<message::Record> record;
  Timestamp timestamp;
};

// A consumer group member whose offsets are stored externally. The group only assigns partitions:
// nothing is fetched until FetchFrom() supplies the offsets, and a rebalance stops fetching. So a
// member that cannot load its offsets does not delay a rebalance. Not thread-safe.
class Consumer {
 public:
  // The delay before a failed fetch is retried. A record of a recreated topic therefore arrives at
  // least this long after the old topic was deleted.
  static constexpr Duration kFetchErrorBackoff = std::chrono::milliseconds(500);

  // Does not wait for a broker. `wakeup` is notified when Poll() has an event to process.
  static Result<std::unique_ptr<Consumer>> Join(ClientSettings settings, const std::string& group,
                                                std::span<const std::string> topics,
                                                const Wakeup& wakeup);
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  ~Consumer();  // Leaves the group, waiting at most 2 s for its coordinator.

  // Processes rebalances and returns the next result, or null, without waiting. The result is valid
  // until the next call. Call this regularly, even while nothing is fetched.
  const PollResult* Poll();

  // Returns the new assignment, without offsets, if there was a rebalance since the last call.
  std::optional<std::vector<TopicPartitionOffset>> TakeAssignment();

  // Replaces the fetched partitions and discards prefetched records. Empty `offsets` stop fetching.
  Status FetchFrom(std::span<const TopicPartitionOffset> offsets);

  // Commits to the group asynchronously, and ignores the response.
  void Commit(std::span<const TopicPartitionOffset> offsets);

  // Returns the partition's high watermark as of its last fetch.
  [[nodiscard]] std::optional<std::int64_t> GetEndOffset(const std::string& topic,
                                                         std::int32_t partition) const;

  // Returns the latest error in Poll() since the last call. librdkafka retries automatically.
  std::optional<Error> TakeError();

  // True after a fatal error: the consumer must be replaced.
  [[nodiscard]] bool is_broken() const;

 private:
  struct State;
  explicit Consumer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace sidepost::kafka
