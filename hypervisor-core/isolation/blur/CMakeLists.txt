add_library(blur STATIC arbiter.c)
target_link_libraries(blur PUBLIC orders)

add_executable(hyblur main.c)
target_link_libraries(hyblur PRIVATE blur)
install(TARGETS hyblur DESTINATION ${program_folder})
