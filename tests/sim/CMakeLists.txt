# These objects define all of base/clock.h, base/random.h, net/http.h and net/process.h, so the linker never takes
# the real ones from the library. If it did, each name would be defined twice and the link would fail.
file(GLOB sources CONFIGURE_DEPENDS core/*.c service/*.c seams/*.c)
add_library(sim_model OBJECT ${sources})
target_include_directories(sim_model PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_model PUBLIC addgsi_core)

file(GLOB sources CONFIGURE_DEPENDS check/*.c actors/*.c scenario.c seed.c)
add_library(sim_world OBJECT ${sources})
target_link_libraries(sim_world PUBLIC sim_model)

add_executable(sim main.c totals.c)
target_link_libraries(sim PRIVATE sim_world sim_model)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
add_executable(test_sim_service test_service.c)
set_target_properties(test_sim_service PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(test_sim_service PRIVATE sim_world sim_model PkgConfig::CMOCKA)
add_test(NAME test_sim_service COMMAND test_sim_service)

add_executable(test_sim_rehearsal test_rehearsal.c)
set_target_properties(test_sim_rehearsal PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(test_sim_rehearsal PRIVATE sim_model)
add_test(NAME test_sim_rehearsal COMMAND test_sim_rehearsal)
