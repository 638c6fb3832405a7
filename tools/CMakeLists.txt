find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)

kiln_add_library(commands
  SOURCES
    kiln/bench.cpp
    kiln/build.cpp
    kiln/call_line.cpp
    kiln/check.cpp
    kiln/colour.cpp
    kiln/command_line.cpp
    kiln/cuda_survey.cpp
    kiln/doctor.cpp
    kiln/inspect.cpp
    kiln/inspected_call.cpp
    kiln/kernel_listing.cpp
    kiln/memory.cpp
    kiln/model.cpp
    kiln/numerical_checks.cpp
    kiln/output.cpp
    kiln/overwriting.cpp
    kiln/page_data.cpp
    kiln/run.cpp
    kiln/summary.cpp
    kiln/train.cpp
    kiln/training_display.cpp
  DEPENDS kiln_cache kiln_driver kiln_failure kiln_runtime Boost::program_options ${CMAKE_DL_LIBS})

add_executable(kiln kiln/main.cpp)
add_executable(Kiln::kiln ALIAS kiln)
kiln_configure_target(kiln)
target_link_libraries(kiln PRIVATE kiln_commands)
