file(GLOB gate_sources CONFIGURE_DEPENDS *.c)
list(FILTER gate_sources EXCLUDE REGEX /main.c$)
add_library(gate STATIC ${gate_sources})
target_link_libraries(gate PUBLIC core)

add_executable(hygate main.c)
target_link_libraries(hygate PRIVATE gate)
install(TARGETS hygate DESTINATION ${program_folder})
