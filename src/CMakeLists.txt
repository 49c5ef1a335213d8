# The library's objects. Unit tests link these, so they can reach what the installed library hides.
add_library(addgsi_core STATIC)
target_include_directories(addgsi_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(addgsi_core PRIVATE GSI_VERSION="${PROJECT_VERSION}")
target_link_libraries(addgsi_core PUBLIC PkgConfig::DEPS m)

# Lowest layer first: a folder includes only from those before it.
foreach(layer base net aws item schema table state dataio stream stats load compare replicate request plan
    forecast engine rebuild rehearse commands)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.c)
  target_sources(addgsi_core PRIVATE ${sources})
endforeach()
add_subdirectory(cli)
add_subdirectory(package)
