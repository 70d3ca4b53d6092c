cmake_minimum_required(VERSION 4.4)
project(first_batch LANGUAGES CXX)

if(NOT TARGET tokenmill::tokenmill)
  find_package(tokenmill 0.1 REQUIRED)
endif()
add_executable(first_batch first_batch.cpp)
target_link_libraries(first_batch PRIVATE tokenmill::tokenmill)
