find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS program_options)
find_package(nlohmann_json 3.9 REQUIRED)

kiln_add_library(commands
  SOURCES
    kiln/bench.cpp
    kiln/build.cpp
    kiln/call_line.cpp
    kiln/check.cpp
    kiln/command_line.cpp
    kiln/cuda_survey.cpp
    kiln/doctor.cpp
    kiln/inspect.cpp
    kiln/json.cpp
    kiln/memory.cpp
    kiln/model.cpp
    kiln/output.cpp
    kiln/run.cpp
    kiln/summary.cpp
    kiln/train.cpp
    kiln/training_display.cpp
  DEPENDS kiln_driver kiln_runtime Boost::program_options nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_executable(kiln kiln/main.cpp)
kiln_configure_target(kiln)
target_link_libraries(kiln PRIVATE kiln_commands)
