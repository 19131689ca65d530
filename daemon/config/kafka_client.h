#pragma once

#include "config/topology.h"
#include "kafka/settings.h"

namespace sidepost::config {

// Returns the settings for the service's Kafka clients. They hold no reference to `topology`.
inline kafka::ClientSettings BuildKafkaClientSettings(const Topology& topology) {
  return {.brokers = topology.kafka.brokers,
          .client_id = topology.service,
          .read_properties = [kafka = topology.kafka] { return kafka.ReadProperties(); }};
}

}  // namespace sidepost::config
