add_subdirectory(qemu)
add_subdirectory(orders)
add_subdirectory(blur)
add_subdirectory(turns)
