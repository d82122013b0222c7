add_library(orders STATIC orders.c)
target_link_libraries(orders PUBLIC core)
