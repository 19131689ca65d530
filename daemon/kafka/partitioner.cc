#include "kafka/partitioner.h"

#include <librdkafka/rdkafka.h>

namespace sidepost::kafka {

int ComputeMurmur2Partition(std::string_view key, int partition_count) {
  return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partition_count, nullptr,
                                          nullptr);
}

int ComputeCrc32Partition(std::string_view key, int partition_count) {
  return rd_kafka_msg_partitioner_consistent(nullptr, key.data(), key.size(), partition_count,
                                             nullptr, nullptr);
}

int ComputeFnv1aPartition(std::string_view key, int partition_count) {
  return rd_kafka_msg_partitioner_fnv1a(nullptr, key.data(), key.size(), partition_count, nullptr,
                                        nullptr);
}

}  // namespace sidepost::kafka
