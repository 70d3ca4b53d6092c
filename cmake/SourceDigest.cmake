# Writes OUTPUT, a source file with a digest of the SOURCES and the PLATFORM, which decide what a compiled plan holds.

foreach(source IN LISTS SOURCES)
  file(SHA256 "${source}" digest)
  string(APPEND digests "${digest}")
endforeach()
string(SHA256 digest "${digests}${PLATFORM}")
string(SUBSTRING "${digest}" 0 16 digest)
file(WRITE "${OUTPUT}"
  "namespace tokenmill { extern const char* const kSourceDigest = \"${digest}\"; }\n")
