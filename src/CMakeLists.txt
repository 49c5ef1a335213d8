# The library's objects. Unit tests link these, so they can reach what the installed library hides.
add_library(addgsi_core STATIC)
target_include_directories(addgsi_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(addgsi_core PRIVATE GSI_VERSION="${PROJECT_VERSION}")
target_link_libraries(addgsi_core PUBLIC PkgConfig::DEPS m)

# Lowest layer first: a folder includes only from those before it.
foreach(layer base net aws item schema table state transfer request plan migrate cli)
  add_subdirectory(${layer})
endforeach()
add_subdirectory(package)
