# The shared library, what `cmake --install` lays down, and the packages that CPack makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(addgsi SHARED $<TARGET_OBJECTS:addgsi_core>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(addgsi PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
target_link_options(addgsi PRIVATE LINKER:--version-script=${exports})
target_link_libraries(addgsi PRIVATE PkgConfig::DEPS m)
target_include_directories(addgsi PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Built here so that the warnings and linters cover it; users build it against the installed library.
add_executable(embed ${PROJECT_SOURCE_DIR}/docs/examples/embed.c)
set_target_properties(embed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(embed PRIVATE addgsi PkgConfig::DEPS)

set(manual ${PROJECT_BINARY_DIR}/manual)
file(MAKE_DIRECTORY ${manual})
add_custom_command(
  OUTPUT ${manual}/add-gsi.1 ${manual}/add-gsi.bash ${manual}/_add-gsi ${manual}/add-gsi.fish
    ${manual}/reference.md
  COMMAND addgsi_manual DEPENDS addgsi_manual WORKING_DIRECTORY ${manual}
  COMMENT "Writing the man page and the completions")
add_custom_target(manual ALL DEPENDS ${manual}/add-gsi.1)

# The .pc file finds its prefix from where it lies, so that a tarball works wherever it is unpacked.
foreach(folder INCLUDEDIR LIBDIR)
  file(RELATIVE_PATH PC_${folder} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
configure_file(addgsi.pc.in addgsi.pc @ONLY)
write_basic_package_version_file(addgsiConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(data ${CMAKE_INSTALL_DATADIR})
install(TARGETS add-gsi)
install(TARGETS addgsi EXPORT addgsiTargets)
install(EXPORT addgsiTargets NAMESPACE addgsi:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/addgsi)
install(FILES addgsiConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/addgsiConfigVersion.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/addgsi)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/addgsi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/addgsi TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/schemas DESTINATION ${data}/add-gsi)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES ${manual}/add-gsi.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/add-gsi.bash DESTINATION ${data}/bash-completion/completions RENAME add-gsi)
install(FILES ${manual}/add-gsi.fish DESTINATION ${data}/fish/vendor_completions.d)
# Debian's zsh looks in site-functions only under /usr/local.
install(CODE "
  set(folder site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(folder vendor-completions)
  endif()
  cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${data}\" zsh \${folder} OUTPUT_VARIABLE folder)
  file(INSTALL \"${manual}/_add-gsi\" DESTINATION \"\${folder}\")")

find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
set(CPACK_GENERATOR TGZ)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME add-gsi-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The add-gsi project")
set(CPACK_PACKAGE_DESCRIPTION
  "Adds indexes in place, or rebuilds a table under live writes, and verifies\nthe result item by item.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "awscli, libuv1-dev")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
