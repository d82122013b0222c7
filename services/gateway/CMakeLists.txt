file(GLOB_RECURSE gateway_sources CONFIGURE_DEPENDS *.go)
list(FILTER gateway_sources EXCLUDE REGEX "_test\\.go$|/gateway/load/")
set(gateway ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/evenwire-gateway)

# The same Go release gives the same bytes, in any folder and on any day.
add_custom_command(
  OUTPUT ${gateway}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/go.sh build -ldflags=-s -o ${gateway} .
  COMMAND ${CMAKE_COMMAND} -E touch ${gateway}
  DEPENDS ${gateway_sources} go.mod go.sum go.sh
  COMMENT "Building evenwire-gateway"
  VERBATIM)
add_custom_target(gateway ALL DEPENDS ${gateway})
install(PROGRAMS ${gateway} DESTINATION ${program_folder})
