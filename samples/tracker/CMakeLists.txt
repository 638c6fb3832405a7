cmake_minimum_required(VERSION 3.21)
project(Tracker LANGUAGES C)

find_package(Kiln REQUIRED)
kiln_add_model(tracker SOURCE tracker.kiln STATIC)

add_executable(track main.c)
target_compile_features(track PRIVATE c_std_11)
target_link_libraries(track PRIVATE tracker m)
