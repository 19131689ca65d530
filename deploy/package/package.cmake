# The files that `cmake --install` copies, and the Debian package that `cpack` builds from them.
include(GNUInstallDirs)

install(TARGETS sidepost)
install(DIRECTORY proto/sidepost TYPE INCLUDE)
install(DIRECTORY config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/sidepost)
install(FILES deploy/systemd/sidepost@.service DESTINATION lib/systemd/system)
# The licences of librdkafka, if it is the static build of scripts/build.
install(FILES ${rdkafka_PREFIX}/share/copyright TYPE DOC RENAME copyright.librdkafka OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Sidepost authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Sends the events that a service commits in Postgres to Kafka, and delivers
those from Kafka to its gRPC handlers, in order per key and without loss.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# OpenTelemetry's libraries have no versioned soname, so dpkg-shlibdeps omits them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "ca-certificates, opentelemetry-cpp (>= ${opentelemetry-cpp_VERSION}), \
opentelemetry-cpp (<< ${opentelemetry-cpp_VERSION}.1)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS postgresql)  # For `sidepost dev`.
include(CPack)
