add_executable(bench_encode encode.cpp)
target_link_libraries(bench_encode PRIVATE tokenmill)
target_include_directories(bench_encode PRIVATE ../src)
