#pragma once

#include <string_view>

namespace sidepost::kafka {

// Each returns the partition index of `key`, as the default partitioner of the named client does.
int ComputeMurmur2Partition(std::string_view key, int partition_count);  // Java.
int ComputeCrc32Partition(std::string_view key, int partition_count);    // librdkafka.
int ComputeFnv1aPartition(std::string_view key, int partition_count);    // Sarama.

}  // namespace sidepost::kafka
