# The front end sees only the public headers.
find_package(Threads REQUIRED)
add_library(addgsi_layout STATIC help.c output.c page.c text.c)
target_include_directories(addgsi_layout PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(addgsi_layout PUBLIC PkgConfig::DEPS Threads::Threads m $<LINK_ONLY:addgsi_core>)

add_executable(add-gsi console.c log.c main.c prompt.c render.c render_counts.c render_forecast.c
  render_items.c render_rehearsal.c render_stack.c render_status.c repeats.c report.c result.c session.c)
target_link_libraries(add-gsi PRIVATE addgsi_layout)

add_executable(addgsi_manual completions.c manual.c)
target_compile_definitions(addgsi_manual PRIVATE GSI_VERSION="${PROJECT_VERSION}")
target_link_libraries(addgsi_manual PRIVATE addgsi_layout)
