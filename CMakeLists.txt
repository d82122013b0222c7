cmake_minimum_required(VERSION 3.18)
project(evenwire LANGUAGES C)
add_subdirectory(clustering)
