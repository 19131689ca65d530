#pragma once

// The listener and callback addresses. A non-loopback address requires mutual TLS.

#include "config/field.h"
#include "config/topology.h"

namespace sidepost::config {

ListenSettings ReadListenSection(const Field& section);

// Reads the `callback`, `callback_tls` and `concurrency` of one handler's `section`.
void ReadCallback(const Field& section, const ListenSettings& listen, HandlerSettings& handler);

}  // namespace sidepost::config
