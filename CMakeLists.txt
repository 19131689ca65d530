cmake_minimum_required(VERSION 3.25)

# Defaults for a new build directory; -D overrides them.
if(NOT DEFINED ENV{CMAKE_BUILD_TYPE})
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo, Debug or None")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "C++ flags of a Release build")

project(sidepost VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Transactional outbox and inbox sidecar for Postgres and Kafka")

option(BUILD_TESTING "Build the test programs" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# gRPC's and Abseil's headers must match their libraries, which distributions build with NDEBUG.
if(NOT CMAKE_CXX_FLAGS MATCHES -DNDEBUG)
  add_compile_definitions(NDEBUG)
endif()

# Hardening defaults. Each is omitted if CXXFLAGS or LDFLAGS select another level.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fno-stack-protector|-fstack-protector(-all|-explicit| |$)")
  add_compile_options(-fstack-protector-strong)
endif()
if(NOT CMAKE_CXX_FLAGS MATCHES _FORTIFY_SOURCE)
  # Some compilers predefine it, and redefining it would lower their level.
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_FLAGS -O2)
  check_cxx_symbol_exists(_FORTIFY_SOURCE "" SIDEPOST_FORTIFY_SOURCE_PREDEFINED)
  unset(CMAKE_REQUIRED_FLAGS)
  if(NOT SIDEPOST_FORTIFY_SOURCE_PREDEFINED)
    add_compile_options($<$<CONFIG:Release>:-D_FORTIFY_SOURCE=2>)
  endif()
endif()
add_link_options(LINKER:--as-needed)
if(NOT CMAKE_EXE_LINKER_FLAGS MATCHES "norelro|-z[, ]lazy")
  add_link_options(LINKER:-z,relro,-z,now)
endif()

set(SIDEPOST_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-restrict)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(mimalloc REQUIRED)
find_package(opentelemetry-cpp CONFIG REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq>=14)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
# scripts/build passes its own librdkafka in CMAKE_PREFIX_PATH.
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.14.2)
pkg_check_modules(ssl REQUIRED IMPORTED_TARGET libssl)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

add_subdirectory(proto)
add_subdirectory(daemon)
include(deploy/package/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
