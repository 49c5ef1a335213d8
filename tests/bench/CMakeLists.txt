# A project of its own around a default build of the product. tests/bench/run builds it.
cmake_minimum_required(VERSION 3.20)
project(add-gsi-bench LANGUAGES C)

get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root} product)

set(CMAKE_C_STANDARD 11)
add_compile_definitions(_GNU_SOURCE)
find_package(OpenSSL REQUIRED)

add_executable(server https.c live.c operations.c server.c shapes.c tables.c)
target_link_libraries(server PRIVATE addgsi_core OpenSSL::SSL)

add_executable(skim shapes.c skim.c)
target_link_libraries(skim PRIVATE addgsi_core)
