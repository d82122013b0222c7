# The inner loops of evenwire_clustering. Python loads them with ctypes, so building them needs no
# Python headers.
add_library(evenwire_search_objects OBJECT native/anneal.c native/partition.c native/seeds.c)
set_target_properties(evenwire_search_objects PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_VISIBILITY_PRESET default POSITION_INDEPENDENT_CODE ON)
# Fused multiply-adds round differently, and would make a seed's result depend on the processor.
target_compile_options(evenwire_search_objects PRIVATE
    -ffp-contract=off)

add_library(evenwire_search MODULE $<TARGET_OBJECTS:evenwire_search_objects>)
set_target_properties(evenwire_search PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(evenwire_search PRIVATE m)
install(TARGETS evenwire_search LIBRARY DESTINATION evenwire_clustering)

if(EVENWIRE_TESTS)
  add_executable(test_search ../tests/clustering/search/test_search.c)
  target_include_directories(test_search PRIVATE native)
  target_link_libraries(test_search PRIVATE evenwire_search_objects m)
  add_test(NAME clustering_search COMMAND test_search)
endif()
