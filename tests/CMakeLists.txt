find_package(Catch2 3 REQUIRED)
find_package(rapidcheck REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
include(Catch)

# Tests wait on servers, so optimizing them would only slow the build.
add_compile_options(${SIDEPOST_WARNINGS} -O0 -U_FORTIFY_SOURCE)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC SIDEPOST_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                           PRIVATE SIDEPOST_DEFAULT_BIN="$<TARGET_FILE:sidepost>")
target_link_libraries(test_support PUBLIC sidepost_base Catch2::Catch2 sidepost_stubs
                      simdjson::simdjson PRIVATE PkgConfig::pq PkgConfig::rdkafka PkgConfig::curl)

function(sidepost_tests program directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${program} ${sources})
  target_link_libraries(${program} PRIVATE Catch2::Catch2WithMain ${ARGN})
  set(properties LABELS ${directory} TIMEOUT 300 ENVIRONMENT RC_PARAMS=seed=1)
  catch_discover_tests(${program} TEST_SPEC "~[alone]" PROPERTIES ${properties})
  # A test tagged [alone] checks a promised time limit that its neighbours' load could break.
  catch_discover_tests(${program} TEST_SPEC "[alone]" PROPERTIES ${properties} RUN_SERIAL TRUE)
endfunction()

sidepost_tests(unit_tests unit sidepost_runtime rapidcheck test_support)
sidepost_tests(integration_tests integration test_support)
sidepost_tests(fault_tests faults test_support sidepost_kafka sidepost_postgres)

# Only scripts/fuzz builds these.
foreach(parser IN ITEMS topology settings values envelope token)
  add_executable(fuzz_${parser} EXCLUDE_FROM_ALL fuzz/main.cc fuzz/${parser}.cc)
  target_include_directories(fuzz_${parser} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(fuzz_${parser} PRIVATE sidepost_envelope)
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_token PRIVATE ${PROJECT_SOURCE_DIR}/daemon/dispatch/token.cc)
