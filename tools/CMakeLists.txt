find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)

kiln_add_library(commands
  SOURCES
    kiln/call_line.cpp
    kiln/command_line.cpp
    kiln/commands/bench.cpp
    kiln/commands/build.cpp
    kiln/commands/check.cpp
    kiln/commands/doctor.cpp
    kiln/commands/inspect.cpp
    kiln/commands/memory.cpp
    kiln/commands/run.cpp
    kiln/commands/summary.cpp
    kiln/commands/train.cpp
    kiln/cuda_survey.cpp
    kiln/inspected_call.cpp
    kiln/model.cpp
    kiln/numerical_checks.cpp
    kiln/overwriting.cpp
    kiln/page_data.cpp
    kiln/profile.cpp
    kiln/terminal/colour.cpp
    kiln/terminal/kernel_listing.cpp
    kiln/terminal/layer_outline.cpp
    kiln/terminal/numbered_names.cpp
    kiln/terminal/output.cpp
    kiln/terminal/repeats.cpp
    kiln/terminal/training_display.cpp
  DEPENDS kiln_cache kiln_driver kiln_failure kiln_runtime Boost::program_options ${CMAKE_DL_LIBS})

add_executable(kiln kiln/main.cpp)
add_executable(Kiln::kiln ALIAS kiln)
kiln_configure_target(kiln)
target_link_libraries(kiln PRIVATE kiln_commands)
