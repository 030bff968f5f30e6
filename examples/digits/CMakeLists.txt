cmake_minimum_required(VERSION 3.16)
project(digits LANGUAGES C)

find_package(slicerun 0.1 REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE slicerun::slicerun)
