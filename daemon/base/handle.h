#pragma once

#include <memory>

namespace sidepost {

template <auto kDestroy>
struct FunctionDeleter {
  void operator()(auto* pointer) const { kDestroy(pointer); }
};

// RAII owner of a C library's object, for example `Handle<PGconn, PQfinish>`.
template <typename T, auto kDestroy>
using Handle = std::unique_ptr<T, FunctionDeleter<kDestroy>>;

}  // namespace sidepost
