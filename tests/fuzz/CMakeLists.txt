# A project of its own, because libFuzzer needs clang and instrumented code. tests/fuzz/run builds it.
cmake_minimum_required(VERSION 3.20)
project(add-gsi-fuzz LANGUAGES C)

get_filename_component(root ../.. ABSOLUTE)
set(CMAKE_C_STANDARD 11)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET libuv jansson libcrypto libdeflate libxxhash yaml-0.1)

file(GLOB_RECURSE layers CONFIGURE_DEPENDS ${root}/src/base/*.c ${root}/src/item/*.c ${root}/src/schema/*.c)
add_library(layers STATIC ${layers})
target_include_directories(layers PUBLIC ${root}/include ${root}/src)
target_link_libraries(layers PUBLIC PkgConfig::DEPS m)

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE layers)
endforeach()
