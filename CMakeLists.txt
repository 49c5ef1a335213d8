cmake_minimum_required(VERSION 3.20)
project(add-gsi VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Changes the indexes of a live DynamoDB table and proves the result")

option(ADDGSI_TESTS "Build the unit tests (needs cmocka)" OFF)
option(ADDGSI_WERROR "Treat warnings as errors" OFF)
option(ADDGSI_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
  -Wno-format-nonliteral -Wno-missing-field-initializers)
if(ADDGSI_WERROR)
  add_compile_options(-Werror)
endif()
if(ADDGSI_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
set(ADDGSI_LIBRARIES libuv libcurl libcrypto jansson libdeflate libxxhash yaml-0.1 inih expat)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET ${ADDGSI_LIBRARIES})

add_subdirectory(src)
if(ADDGSI_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
