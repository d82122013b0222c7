add_library(turns STATIC cleanser.c process.c rotation.c)
target_link_libraries(turns PUBLIC orders)

add_executable(hyturn main.c)
target_link_libraries(hyturn PRIVATE turns)
install(TARGETS hyturn DESTINATION ${program_folder})
