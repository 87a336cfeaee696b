cmake_minimum_required(VERSION 4.4)
project(trainer C CXX)
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)

set(WANTED 1.0 CACHE STRING "The version of gradstep to ask for")
find_package(gradstep ${WANTED} REQUIRED)
find_package(gradstep REQUIRED) # again, as a larger project's parts would

add_executable(trainer trainer.c)
target_link_libraries(trainer gradstep::gradstep)

add_executable(trainer-cpp trainer.cpp)
target_link_libraries(trainer-cpp gradstep::gradstep)

add_executable(trainer-static trainer.c)
target_link_libraries(trainer-static gradstep::gradstep_static)
