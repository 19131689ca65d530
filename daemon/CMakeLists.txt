add_compile_options(${SIDEPOST_WARNINGS})
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB sql_definitions CONFIGURE_DEPENDS base/shared_constants.h */*.fragments.sql)
include(message/fields.cmake)
sidepost_write_field_fragments(${generated}/message/fields.fragments.sql)
list(APPEND sql_definitions ${generated}/message/fields.fragments.sql)

# Generates HEADER, for DIRECTORY's library, from the remaining arguments; see embed.cmake.
function(sidepost_embed directory header namespace constant)
  if(namespace STREQUAL sql)
    set(definitions ${sql_definitions})
  endif()
  add_custom_command(
    OUTPUT ${generated}/${header}
    COMMAND ${CMAKE_COMMAND} -DNAMESPACE=sidepost::${directory}::${namespace} -DCONSTANT=${constant}
            -DOUTPUT=${generated}/${header} "-DINPUTS=${ARGN}" "-DDEFINITIONS=${definitions}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS ${ARGN} ${definitions} embed.cmake
    VERBATIM)
  target_sources(sidepost_${directory} PRIVATE ${generated}/${header})
endfunction()

# Makes DIRECTORY a library. USES names the directories above it that it may include, along with
# what those use; any other include fails the build. OWNS names the tables that only its SQL may
# write. LINKS names the libraries that it wraps.
#
#   x.sql             named statements, embedded as "DIRECTORY/x.sql.h"
#   x.fragments.sql   named SQL text that any .sql file includes as @kName@
#   x.functions.sql   functions and views, installed in the order of this file, then by file name
#   x.api.sql         functions with stable names that applications call, installed after those
function(sidepost_directory directory)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS;OWNS")
  set(library sidepost_${directory})
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cc)
  file(GLOB other_files CONFIGURE_DEPENDS ${directory}/*.h ${directory}/*.sql)
  if(NOT sources)
    set(sources ${generated}/empty.cc)
    file(CONFIGURE OUTPUT ${sources} CONTENT "")
  endif()
  add_library(${library} STATIC ${sources})

  set(allowed ${directory})
  foreach(used IN LISTS arg_USES)
    get_target_property(inherited sidepost_${used} ALLOWED_INCLUDES)
    list(APPEND allowed ${inherited})
    target_link_libraries(${library} PUBLIC sidepost_${used})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_target_properties(${library} PROPERTIES ALLOWED_INCLUDES "${allowed}")
  target_link_libraries(${library} PRIVATE ${arg_LINKS})
  add_custom_command(
    OUTPUT ${generated}/${directory}/layers.stamp
    COMMAND ${CMAKE_COMMAND} -DDIRECTORY=${directory} "-DALLOWED=${allowed}"
            "-DFILES=${sources};${other_files}" "-DOWNED=${arg_OWNS}"
            -DOUTPUT=${generated}/${directory}/layers.stamp
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.cmake
    DEPENDS ${sources} ${other_files} check_layers.cmake
    VERBATIM)
  target_sources(${library} PRIVATE ${generated}/${directory}/layers.stamp)

  file(GLOB sql_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${directory}/*.sql)
  foreach(sql_file IN LISTS sql_files)
    if(sql_file MATCHES "\\.functions\\.sql$")
      list(APPEND function_files ${CMAKE_CURRENT_SOURCE_DIR}/${sql_file})
    elseif(sql_file MATCHES "\\.api\\.sql$")
      list(APPEND api_files ${CMAKE_CURRENT_SOURCE_DIR}/${sql_file})
    elseif(NOT sql_file MATCHES "\\.fragments\\.sql$")
      sidepost_embed(${directory} ${sql_file}.h sql "" ${CMAKE_CURRENT_SOURCE_DIR}/${sql_file})
    endif()
  endforeach()
  set(function_files ${function_files} PARENT_SCOPE)
  set(api_files ${api_files} PARENT_SCOPE)
endfunction()

set_target_properties(sidepost_protos PROPERTIES ALLOWED_INCLUDES sidepost)

sidepost_directory(base LINKS simdjson::simdjson)
target_link_libraries(sidepost_base PUBLIC fmt::fmt Threads::Threads)
target_include_directories(sidepost_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(sidepost_base SYSTEM PUBLIC ${generated})
target_compile_definitions(sidepost_base PUBLIC SIDEPOST_VERSION="${PROJECT_VERSION}")
sidepost_directory(message USES base LINKS PkgConfig::crypto)

sidepost_directory(telemetry USES base
                   LINKS spdlog::spdlog PkgConfig::prometheus protobuf::libprotobuf
                         opentelemetry-cpp::trace opentelemetry-cpp::otlp_grpc_exporter
                         opentelemetry-cpp::otlp_http_exporter)
sidepost_directory(postgres USES base LINKS PkgConfig::pq PkgConfig::ssl)
sidepost_directory(kafka USES message telemetry LINKS PkgConfig::rdkafka)
sidepost_directory(http USES base LINKS PkgConfig::microhttpd)

sidepost_directory(config USES kafka postgres LINKS PkgConfig::yaml)
sidepost_directory(envelope USES config LINKS simdjson::simdjson PkgConfig::crypto)

# migration/ also restores the initial row of relay_cursor.
sidepost_directory(migration USES config OWNS migrations relay_cursor LINKS PkgConfig::crypto)
sidepost_directory(replica USES migration OWNS replicas leases epoch)
sidepost_directory(declarations USES replica OWNS service declarations routes topics handlers)

sidepost_directory(dead_letters USES declarations OWNS dead_letters)

sidepost_directory(outbox USES dead_letters
                   OWNS outbox outbox_log outbox_delayed outbox_parked outbox_postponed
                        outbox_cancellations)

sidepost_directory(inbox USES envelope dead_letters OWNS inbox queue holds finished offsets)

sidepost_directory(relay USES outbox envelope OWNS relay_cursor relay_repair)

sidepost_directory(intake USES inbox envelope)

sidepost_directory(dispatch USES inbox OWNS lanes)

sidepost_directory(maintenance USES outbox inbox)

sidepost_directory(delivery USES dispatch protos LINKS sidepost_stubs)

sidepost_directory(operations USES outbox inbox protos)
sidepost_directory(reports USES operations)
sidepost_directory(actions USES operations OWNS replays)
sidepost_directory(operation_table USES reports actions)

sidepost_directory(adopt USES migration)
sidepost_directory(check USES intake)
sidepost_directory(dev USES config)

sidepost_directory(api USES operation_table delivery http LINKS sidepost_stubs grpc++_reflection)

sidepost_directory(console USES operation_table http LINKS PkgConfig::crypto)

sidepost_directory(runtime USES api maintenance relay intake)

sidepost_directory(cli USES runtime console adopt check dev LINKS CLI11::CLI11)

sidepost_embed(migration migration/private_functions.h sql kPrivateFunctions ${function_files})
sidepost_embed(migration migration/api_functions.h sql kApiFunctions ${api_files})
file(GLOB migrations CONFIGURE_DEPENDS migration/versions/*.sql)
foreach(migration IN LISTS migrations)
  cmake_path(GET migration STEM name)
  string(SUBSTRING ${name} 0 3 version)
  sidepost_embed(migration migration/versions/${name}.h sql kMigration${version} ${migration})
endforeach()

# "console/web.h" lists the files of console/web by their paths in a URL.
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/console/web console/web/*.*)
foreach(page IN LISTS pages)
  string(MAKE_C_IDENTIFIER ${page} name)
  sidepost_embed(console console/web/${name}.h web ${name}
                 ${CMAKE_CURRENT_SOURCE_DIR}/console/web/${page})
  string(APPEND page_includes "#include \"console/web/${name}.h\"\n")
  string(APPEND page_entries "{\"/${page}\", ${name}},")
endforeach()
file(CONFIGURE OUTPUT ${generated}/console/web.h CONTENT [[
#pragma once
${page_includes}
namespace sidepost::console::web {
inline constexpr struct { std::string_view path, content; } kFiles[] = {${page_entries}};
}
]])

add_executable(sidepost main.cc)
target_link_libraries(sidepost PRIVATE sidepost_cli)
# librdkafka allocates ten times for each record. Sanitizers bring an allocator of their own.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_link_libraries(sidepost PRIVATE mimalloc)
endif()
